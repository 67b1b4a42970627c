"""The private folder that holds teamlore's files on this machine."""

import json
import os
from pathlib import Path
from typing import Any

from teamlore.errors import InvalidRequest

PREFIX = "TEAMLORE_"
_ALSO_AS_CONTEXTFORGE = ("AUTO_PROMOTE_ENABLED", "MCP_PROFILE", "MCP_TOOLS", "SCOPE_ALIASES")


def settings_in_environment() -> dict[str, str]:
    """By their lower-case names. Our own name for a setting wins over ContextForge's."""
    theirs = {name: os.environ.get(f"CONTEXTFORGE_{name}") for name in _ALSO_AS_CONTEXTFORGE}
    ours = {name[len(PREFIX) :]: os.environ[name] for name in os.environ if name.startswith(PREFIX)}
    given = ours | {name: value for name, value in theirs.items() if value and not ours.get(name)}
    return {name.lower(): value for name, value in given.items()}


def home_directory() -> Path:
    return Path(os.environ.get(PREFIX + "HOME") or "~/.teamlore").expanduser().absolute()


def make_private_directory(path: Path) -> Path:
    try:
        # `parents=True` would leave the folders above it open to others.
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
    """Replace the file in one step, readable by its owner alone."""
    # Not `tempfile`, which a hook has no time to import.
    draft = make_private_directory(path.parent) / f"{os.urandom(8).hex()}.tmp"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(json.dumps(value))
    draft.replace(path)


def read_json_object(path: Path) -> dict[str, Any] | None:
    """The file's object, or None if the file is missing or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return value if isinstance(value, dict) else None
