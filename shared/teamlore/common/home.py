"""The private folder that holds teamlore's files on this machine."""

import json
import os
from pathlib import Path
from typing import Any

from teamlore.errors import InvalidRequest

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


def home_directory() -> Path:
    home = os.environ.get(PREFIX + "HOME") or "~/.teamlore"
    return Path(home).expanduser().absolute()


def make_private_directory(path: Path) -> Path:
    try:
        # `mkdir(parents=True)` would not apply the mode to the parent folders.
        for folder in (*reversed(path.parents), path):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InvalidRequest(
            f"Cannot create the folder {path}: {error.strerror}. Check {PREFIX}HOME.",
            code="invalid_setting",
        ) from None
    return path


def write_private_json(path: Path, value: object) -> None:
    """Replace the file atomically, readable only by its owner."""
    # `tempfile` is too slow to import in a hook.
    temporary = make_private_directory(path.parent) / f"{os.urandom(8).hex()}.tmp"
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(json.dumps(value))
    temporary.replace(path)


def read_json_object(path: Path) -> dict[str, Any] | None:
    """Return the file's JSON object, or None if the file is missing or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return value if isinstance(value, dict) else None
