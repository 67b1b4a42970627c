"""Let a person change a text in their editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from teamlore import InvalidRequest


def command() -> str | None:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR")


def edited(text: str) -> str:
    if not (editor := command()):
        raise InvalidRequest("Set EDITOR to your editor's command.")
    with tempfile.TemporaryDirectory() as folder:
        (draft := Path(folder, "teamlore.md")).write_text(text, encoding="utf-8")
        try:
            subprocess.run([*shlex.split(editor), draft], check=True)
            return draft.read_text(encoding="utf-8-sig")
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise InvalidRequest(f"The editor failed: {error}") from None
