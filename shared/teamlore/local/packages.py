"""Find the package of a monorepo that a folder belongs to.

Hooks import this, so it loads only `os` and never runs git.
"""

# ruff: noqa: PTH113, PTH118, PTH206

import os

_MANIFESTS = (
    "package.json",
    "deno.json",
    "pyproject.toml",
    "setup.py",
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "Gemfile",
    "composer.json",
    "mix.exs",
    "pubspec.yaml",
    "Package.swift",
)
_CONTAINERS = frozenset({"packages", "apps", "services", "libs", "crates"})
# What is installed in these has manifests too, and is not the repo's own.
_DEPENDENCY_FOLDERS = frozenset({"node_modules", "vendor", ".venv", "venv"})


def package_of(folder: str, root: str) -> str | None:
    """Return the package around a folder, as a POSIX path from the checkout's root.

    That is the nearest folder below the root with a manifest, or else the child of a usual
    container, such as `packages/web`. A relative `folder` counts from the root.
    """
    names = _names_below(folder, root)
    for depth in range(len(names), 0, -1):
        if _has_manifest(os.path.join(root, *names[:depth])):
            return "/".join(names[:depth])
    return _package_by_name("/".join(names))


def _package_by_name(folder: str) -> str | None:
    """Return the package that a POSIX path from the root is in, judging by its names alone."""
    names = folder.split("/")
    if len(names) < 2 or names[0] not in _CONTAINERS:
        return None
    if names[1].startswith("@") and len(names) > 2:
        return "/".join(names[:3])
    return "/".join(names[:2])


def _names_below(folder: str, root: str) -> list[str]:
    """Return the folders that lead from the root to `folder`, or none if it lies outside."""
    real_root = os.path.join(os.path.realpath(root), "")
    real_folder = os.path.realpath(os.path.join(root, folder))
    if not real_folder.startswith(real_root):
        return []
    names = []
    for name in real_folder.removeprefix(real_root).split(os.sep):
        if name in _DEPENDENCY_FOLDERS:
            break
        names.append(name)
    return names


def _has_manifest(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in _MANIFESTS)
