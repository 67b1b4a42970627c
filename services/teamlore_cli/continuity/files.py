"""Write a repo's continuity out as the original's files. They are copies, and are not read back."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from teamlore import Client, InvalidRequest
from teamlore.common import task_text
from teamlore.common.home import home_directory, make_private_directory
from teamlore.common.scope_paths import slug
from teamlore.ids import digest
from teamlore_cli.continuity.documents import Decisions, Facts
from teamlore_cli.paging import every

# In a folder whose files may be replaced.
_MARK = ".written-by-teamlore"


def file_name(name: str) -> str:
    """Two names that differ get different files."""
    return (
        name
        if slug(name) == name and len(name) <= 48
        else f"{slug(name)[:39]}-{digest(name)[:8]}".lstrip("-")
    )


def folder_of(repo: str) -> Path:
    return home_directory() / "continuity" / file_name(repo)


def write(client: Client, place: Mapping[str, Any], folder: Path, **asked: Any) -> list[str]:
    repo = place["scopeKey"]
    task = client.call("get_task", place)
    parts = task_text.parse(task["markdown"] if task else "")
    steps = (
        step if step.startswith("[") else f"[ ] {step}" for step in (task["plan"] if task else [])
    )
    capsules = every(client, "list_memories", scopeKey=repo, category="capsule")
    texts = {
        "ACTIVE_TASK.md": task_text.render(parts, with_blanks=True),
        "planning/ACTIVE.md": "".join(["# Plan\n\n", *(f"- {step}\n" for step in steps)]),
        **{page.name: page(client, repo).text() for page in (Facts, Decisions)},
        **{
            f"task-capsules/{file_name(each['key'].removeprefix('capsule:'))}.md": each["content"]
            for each in capsules
        },
        **{
            f"snapshots/{Path(each['name']).name}.md": each["text"]
            for each in client.call("list_snapshots", scopeKey=repo)
        },
        "typed-memory.json": json.dumps(client.call("get_signals", scopeKey=repo), indent=2) + "\n",
        "rehydrated/latest.md": client.call("get_briefing", place, **asked)["text"] + "\n",
    }
    if not (folder / _MARK).exists() and (
        taken := [name for name in texts if (folder / name).exists()]
    ):
        raise InvalidRequest(f"{folder / taken[0]} is not teamlore's. Choose another folder.")
    try:
        (make_private_directory(folder) / _MARK).touch()
        if folder == folder_of(repo):
            # So that what was purged does not linger in the folder that is ours.
            for old in (*folder.glob("task-capsules/*.md"), *folder.glob("snapshots/*.md")):
                old.unlink()
        for name, text in texts.items():
            make_private_directory((folder / name).parent)
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidRequest(f"Cannot write {error.filename}: {error.strerror}.") from None
    return list(texts)
