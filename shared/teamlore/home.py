"""The private folder that holds teamlore's files on this machine."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from teamlore.errors import InvalidRequest

PREFIX = "TEAMLORE_"


def home_directory() -> Path:
    return Path(os.environ.get(PREFIX + "HOME") or "~/.teamlore").expanduser().absolute()


def make_private_directory(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InvalidRequest(
            f"Cannot create the folder {path}: {error.strerror}. Check {PREFIX}HOME.",
            code="invalid_setting",
        ) from None
    return path


def write_private_json(path: Path, value: object) -> None:
    """Replace the file in one step, readable by its owner alone."""
    descriptor, draft = tempfile.mkstemp(dir=make_private_directory(path.parent), suffix=".tmp")
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        json.dump(value, file)
    Path(draft).replace(path)


def read_json_object(path: Path) -> dict[str, Any] | None:
    """The file's object, or None if the file is missing or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return value if isinstance(value, dict) else None
