"""How other programs start teamlore.

Teammates share the files that hold these commands, so a command names no path of one machine.
An agent that is started from a desktop has a bare PATH. It finds the launcher instead: a script
at a fixed place in the person's home, which knows where teamlore is installed.
"""

import os
import shlex
import sys
from pathlib import Path

from teamlore_cli import output

# It does not follow TEAMLORE_HOME, which a desktop does not set.
_LAUNCHER_FOLDER = ".teamlore/bin"
# Goes before a shell command, to make it search the launcher's folder too.
EXTEND_PATH = f'PATH="$PATH:$HOME/{_LAUNCHER_FOLDER}"'


def launcher() -> Path:
    return Path.home() / _LAUNCHER_FOLDER / "teamlore"


def install_launcher() -> None:
    """Point the launcher at this installation. Only warn on failure, since the PATH may do."""
    path = launcher()
    try:
        # The folder above is also the default TEAMLORE_HOME, which must be private.
        path.parent.parent.mkdir(mode=0o700, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(_launcher_script())
        path.chmod(0o755)
    except OSError as error:
        output.warn(f"Cannot write {path}: {error.strerror}. Hooks need teamlore on the PATH.")


def has_launcher() -> bool:
    """Say whether the launcher is there, and starts this installation."""
    return os.access(launcher(), os.X_OK) and launcher().read_bytes() == _launcher_script()


def _launcher_script() -> bytes:
    # `-P` keeps the working directory off the import path.
    return os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m teamlore_cli "$@"\n')
