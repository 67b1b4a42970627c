"""How other programs start teamlore."""

import shutil
import sys


def program() -> list[str]:
    """Return the command to write into a hook or a configuration file.

    Prefer plain `teamlore` to a full path: teammates share these files, and their paths differ.
    """
    if is_on_path():
        return ["teamlore"]
    return [sys.executable, "-m", "teamlore_cli"]


def is_on_path() -> bool:
    return shutil.which("teamlore") is not None
