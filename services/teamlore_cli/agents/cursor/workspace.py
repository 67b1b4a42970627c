"""Find the folder in which a Cursor conversation ran. Only the transcript's path tells it.

That path is `~/.cursor/projects/<the folder, with dashes>/agent-transcripts/<id>/<id>.jsonl`.
"""

import re
from pathlib import Path

from teamlore.common.home import read_json_object
from teamlore_cli.capture.transcripts.records import as_text

_PUNCTUATION = re.compile(r"[^A-Za-z0-9]+")


def workspace_folder(transcript: Path) -> str | None:
    for parent in transcript.absolute().parents:
        if parent.name == "agent-transcripts":
            return _folder_of_project(parent.parent)
    return None


def _folder_of_project(project: Path) -> str | None:
    # Cursor CLI writes this when the person trusts the folder.
    marker = read_json_object(project / ".workspace-trusted") or {}
    return as_text(marker.get("workspacePath")) or _find_folder(Path("/"), project.name)


def _find_folder(parent: Path, dashed_path: str) -> str | None:
    """Search the disk, since a dash may stand for a slash or for a name's own punctuation."""
    try:
        children = sorted(parent.iterdir())
    except OSError:
        return None
    for child in children:
        name = _PUNCTUATION.sub("-", child.name).strip("-")
        if name == dashed_path and child.is_dir():
            return str(child)
        if dashed_path.startswith(f"{name}-"):
            folder = _find_folder(child, dashed_path.removeprefix(f"{name}-"))
            if folder:
                return folder
    return None
