"""How other programs start teamlore.

Teammates share the files that hold these commands, so a command names no path of one machine.
An agent that is started from a desktop has a bare PATH. It finds the launcher instead: a script
at a fixed place in the person's home, which knows where teamlore is installed.
"""

import shlex
import sys
from pathlib import Path

# It does not follow TEAMLORE_HOME, which a desktop does not set.
_LAUNCHER_FOLDER = ".teamlore/bin"
# Goes before a shell command, to make it search the launcher's folder too.
EXTEND_PATH = f'PATH="$PATH:$HOME/{_LAUNCHER_FOLDER}"'


def launcher() -> Path:
    return Path.home() / _LAUNCHER_FOLDER / "teamlore"


def install_launcher() -> None:
    """Point the launcher at this installation. Raises `OSError`."""
    path = launcher()
    # The folder above is also the default TEAMLORE_HOME, which must be private.
    path.parent.parent.mkdir(mode=0o700, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    # `-P` keeps the working directory off the import path.
    path.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m teamlore_cli "$@"\n')
    path.chmod(0o755)
