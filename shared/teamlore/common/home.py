"""The private folder that holds teamlore's files on this machine.

Every hook uses this module, and has no time to import `pathlib` or `typing`.
"""
# ruff: noqa: PTH103, PTH105, PTH108, PTH111, PTH112, PTH118, PTH120, PTH123

from __future__ import annotations

import json
import os
import zlib

from teamlore.errors import InvalidRequest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any, TypeVar

    _AnyPath = TypeVar("_AnyPath", str, Path)

PREFIX = "TEAMLORE_"
# These settings are also read with the prefix CONTEXTFORGE_.
_CONTEXTFORGE_SETTINGS = ("AUTO_PROMOTE_ENABLED", "MCP_PROFILE", "MCP_TOOLS", "SCOPE_ALIASES")


def settings_in_environment() -> dict[str, str]:
    """Return the settings by lower-case name. TEAMLORE_X wins over CONTEXTFORGE_X."""
    settings = {}
    for variable, value in os.environ.items():
        if variable.startswith(PREFIX):
            settings[variable.removeprefix(PREFIX)] = value
    for name in _CONTEXTFORGE_SETTINGS:
        fallback = os.environ.get(f"CONTEXTFORGE_{name}")
        if fallback and not settings.get(name):
            settings[name] = fallback
    return {name.lower(): value for name, value in settings.items()}


def home_path() -> str:
    return os.path.expanduser(os.environ.get(PREFIX + "HOME") or "~/.teamlore")


def home_directory() -> Path:
    from pathlib import Path

    return Path(home_path()).absolute()


def erased_texts_path() -> str:
    """Name the file that recognises erased strings. It exists only once one has been erased."""
    return os.path.join(home_path(), "erased.json")


def file_name_for(key: str) -> str:
    """Make 16 hex digits from a key: its CRC-32, and the CRC-32 of its bytes reversed."""
    data = key.encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def make_private_directory(path: _AnyPath) -> _AnyPath:
    try:
        _make_with_parents(os.fspath(path))
    except OSError as error:
        raise InvalidRequest(
            f"Cannot create the folder {path}: {error.strerror}. Check {PREFIX}HOME.",
            code="invalid_setting",
        ) from None
    return path


def _make_with_parents(folder: str) -> None:
    if folder and not os.path.isdir(folder):
        # `makedirs` alone would not apply the mode to the parent folders.
        _make_with_parents(os.path.dirname(folder))
        os.makedirs(folder, mode=0o700, exist_ok=True)


def write_private_json(path: str | Path, value: object) -> None:
    """Replace the file atomically, readable only by its owner."""
    folder = make_private_directory(os.path.dirname(path))
    # `tempfile` is too slow to import in a hook.
    temporary = os.path.join(folder, f"{os.urandom(8).hex()}.tmp")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(json.dumps(value))
    except OSError:
        # Otherwise each try on a full disk would leave a file behind.
        os.unlink(temporary)
        raise
    os.replace(temporary, path)


def read_json_object(path: str | Path) -> dict[str, Any] | None:
    """Return the file's JSON object, or None if the file is missing or damaged."""
    try:
        with open(path, "rb") as file:
            value = json.load(file)
    except (OSError, ValueError):
        return None
    return value if isinstance(value, dict) else None
