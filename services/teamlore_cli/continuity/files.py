"""Write a repo's task, facts, decisions and briefing as files. They are never read back."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from teamlore import Client, InvalidRequest
from teamlore.common.home import home_directory, make_private_directory
from teamlore.common.scope_paths import slug
from teamlore.ids import digest
from teamlore.local import checked_briefing
from teamlore_cli.continuity.documents import Decisions, Facts
from teamlore_cli.continuity.task_documents import (
    CAPSULE_KEY_PREFIX,
    fetch_task,
    render_with_all_headings,
)
from teamlore_cli.options import RepoBranch
from teamlore_cli.paging import every
from teamlore_cli.replies import Memory, Snapshot

# This file marks a folder whose files may be replaced.
_MARKER_FILE = ".written-by-teamlore"
_CAPSULES_FOLDER = "task-capsules"
_SNAPSHOTS_FOLDER = "snapshots"
_MAX_NAME_CHARS = 48
_DIGEST_CHARS = 8
_MAX_SLUG_CHARS = _MAX_NAME_CHARS - len("-") - _DIGEST_CHARS


def safe_file_name(name: str) -> str:
    """Turn any name into a short file name. Two names that differ get different ones."""
    if slug(name) == name and len(name) <= _MAX_NAME_CHARS:
        return name
    short_slug = slug(name)[:_MAX_SLUG_CHARS]
    short_digest = digest(name)[:_DIGEST_CHARS]
    # The slug may be empty, and a leading "-" would look like an option.
    return f"{short_slug}-{short_digest}".lstrip("-")


def default_folder(repo: str) -> Path:
    """Return the folder in teamlore's home that a repo's files go to."""
    return home_directory() / "continuity" / safe_file_name(repo)


def write_files(
    client: Client,
    repo_branch: RepoBranch,
    folder: Path,
    *,
    budget: int | None = None,
    query: str | None = None,
) -> list[str]:
    """Write the files, and return their paths relative to the folder.

    `budget` and `query` apply to the briefing.
    """
    texts = _fetch_texts(client, repo_branch, budget, query)
    _refuse_to_overwrite(folder, texts)
    try:
        make_private_directory(folder)
        (folder / _MARKER_FILE).touch()
        # Delete old pages, whose records may have been purged, but never in a user's own folder.
        if folder == default_folder(repo_branch.repo):
            _delete_pages(folder / _CAPSULES_FOLDER)
            _delete_pages(folder / _SNAPSHOTS_FOLDER)
        for name, text in texts.items():
            file = folder / name
            make_private_directory(file.parent)
            file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidRequest(f"Cannot write {error.filename}: {error.strerror}.") from None
    return list(texts)


def _fetch_texts(
    client: Client, repo_branch: RepoBranch, budget: int | None, query: str | None
) -> dict[str, str]:
    """Return each file's text, by its path relative to the folder."""
    repo = repo_branch.repo
    task = fetch_task(client, repo_branch)
    texts = {
        "ACTIVE_TASK.md": render_with_all_headings(task),
        "planning/ACTIVE.md": _plan_as_checklist(task["plan"]),
        Facts.file_name: Facts(client, repo).text(),
        Decisions.file_name: Decisions(client, repo).text(),
    }

    capsules: Iterable[Memory] = every(client, "list_memories", scopeKey=repo, category="capsule")
    for capsule in capsules:
        name = safe_file_name(capsule["key"].removeprefix(CAPSULE_KEY_PREFIX))
        texts[f"{_CAPSULES_FOLDER}/{name}.md"] = capsule["content"]

    snapshots: list[Snapshot] = client.call("list_snapshots", scopeKey=repo)
    for snapshot in snapshots:
        # Keep only the last component, so that a name such as "../x" cannot escape the folder.
        name = Path(snapshot["name"]).name
        texts[f"{_SNAPSHOTS_FOLDER}/{name}.md"] = snapshot["text"]

    signals = client.call("get_signals", scopeKey=repo)
    texts["typed-memory.json"] = json.dumps(signals, indent=2) + "\n"
    ask = partial(
        client.call, "get_briefing", **repo_branch.as_arguments(), budgetTokens=budget, query=query
    )
    # The files are about the whole repo, so no package leads.
    briefing = checked_briefing.fetch(ask, repo_branch.root, folder=".")
    texts["rehydrated/latest.md"] = briefing["text"] + "\n"
    return texts


def _plan_as_checklist(steps: list[str]) -> str:
    lines = ["# Plan", ""]
    for step in steps:
        has_checkbox = step.startswith("[")
        lines.append(f"- {step}" if has_checkbox else f"- [ ] {step}")
    return "\n".join(lines) + "\n"


def _refuse_to_overwrite(folder: Path, names: Iterable[str]) -> None:
    """Raise if one of the files is there already, and teamlore did not write it."""
    if (folder / _MARKER_FILE).exists():
        return
    for name in names:
        if (folder / name).exists():
            raise InvalidRequest(f"{folder / name} is not teamlore's. Choose another folder.")


def _delete_pages(folder: Path) -> None:
    for page in list(folder.glob("*.md")):
        page.unlink()
