"""Let a person change a text in their editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from teamlore import InvalidRequest


def configured_command() -> str | None:
    """Return the command of the person's editor, if they have set one."""
    return os.environ.get("VISUAL") or os.environ.get("EDITOR")


def edit(text: str) -> str:
    """Open the text in the editor, and return it as it was saved."""
    command = configured_command()
    if not command:
        raise InvalidRequest("Set EDITOR to your editor's command.")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "teamlore.md")
        draft.write_text(text, encoding="utf-8")
        try:
            subprocess.run([*shlex.split(command), draft], check=True)
            return draft.read_text(encoding="utf-8-sig")
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise InvalidRequest(f"The editor failed: {error}") from None
