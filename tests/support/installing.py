"""Build and install teamlore outside the checkout, with borrowed dependencies and no index."""

import importlib.metadata
import shutil
import subprocess
import sys
import venv

from packaging.requirements import Requirement

from tests.support.transcripts import ROOT


def run_python(*arguments):
    process = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


def copy_sources(destination):
    """Copy what a build needs from the repository."""
    for name in ("shared", "services", "workers", "packaging"):
        shutil.copytree(ROOT / name, destination / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, destination)
    return destination


def build_wheel(project, output):
    """Build a source distribution, and a wheel from that."""
    run_python("-m", "build", "--no-isolation", "--outdir", output, project)
    (wheel,) = output.glob("*.whl")
    return wheel


def install(requirement, target):
    """Install into a folder, without dependencies."""
    options = ("--no-deps", "--no-build-isolation", "--no-index", "--target", target)
    run_python("-m", "pip", "install", *options, requirement)


def new_interpreter(environment, *folders):
    """Make a Python that imports from these folders, and from nothing else that is installed."""
    venv.create(environment, symlinks=True)
    (site_packages,) = environment.glob("lib/*/site-packages")
    # A folder named in a .pth file has its own .pth files ignored, the checkout's link included.
    (site_packages / "borrowed.pth").write_text("".join(f"{folder}\n" for folder in folders))
    return environment / "bin" / "python"


def link_dependencies(requirements, folder):
    """Link into a folder the installed packages that pip would install for the requirements."""
    folder.mkdir()
    for name in _closure(requirements):
        distribution = importlib.metadata.distribution(name)
        top_level_names = {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}
        for top_level in top_level_names:
            link = folder / top_level
            if not link.exists():
                link.symlink_to(distribution.locate_file(top_level))
    return folder


def _closure(requirements):
    """Name the distributions that are required, directly or by one another."""
    pending = [Requirement(text) for text in requirements]
    seen = set()
    while pending:
        requirement = pending.pop()
        if requirement in seen:
            continue
        seen.add(requirement)
        for text in importlib.metadata.requires(requirement.name) or []:
            dependency = Requirement(text)
            if _applies(dependency, requirement.extras):
                pending.append(dependency)
    return {requirement.name for requirement in seen}


def _applies(dependency, extras):
    if dependency.marker is None:
        return True
    return any(dependency.marker.evaluate({"extra": extra}) for extra in ("", *extras))
