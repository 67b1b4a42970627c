"""How other programs start teamlore."""

import shutil
import sys


def program() -> list[str]:
    """Return the command to write into a hook or a configuration file.

    It is the bare name if possible, since teammates share these files and keep teamlore elsewhere.
    """
    if is_on_path():
        return ["teamlore"]
    return [sys.executable, "-m", "teamlore_cli"]


def is_on_path() -> bool:
    return shutil.which("teamlore") is not None
