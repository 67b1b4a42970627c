"""`teamlore stale`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, NamedTuple, NotRequired, TypedDict

import typer

from teamlore import Client, InvalidRequest, NotFound
from teamlore.common.cited_files import CHANGED, GONE, UNCHANGED
from teamlore.common.text import counted, one_line
from teamlore.local import checkout, freshness, removed_files
from teamlore.local.freshness import Cites, FileStates
from teamlore_cli import output
from teamlore_cli.client import CommandClient
from teamlore_cli.options import AsJson
from teamlore_cli.paging import pages
from teamlore_cli.replies import Checkpoint, Memory, Proposal

_MAX_CHECKPOINTS = 50
_MAX_SESSIONS = 5
_MAX_KEY_CHARS = 60
_MAX_LESSONS = 10_000
_MAX_RETIRED_AT_ONCE = 1_000


class _CitingRecord(NamedTuple):
    """A memory or a checkpoint that cites files."""

    type: str
    id: str
    # A memory's key, or a checkpoint's session.
    key: str
    cites: Cites


class StaleRecord(TypedDict):
    """A memory or a checkpoint whose cited files have changed, as `--json` prints it."""

    type: str
    id: str
    key: str
    state: str
    files: FileStates
    proposalId: NotRequired[str]
    # For a lesson that was retired: the sleep cycle to undo, to bring it back.
    retiredInCycle: NotRequired[int]


class _Lesson(TypedDict):
    id: str
    key: str
    trust: str
    files: list[str]


class _OrphanedLesson(NamedTuple):
    """A lesson all of whose files were removed from the default branch."""

    record: StaleRecord
    gone_since: datetime
    is_derived: bool


def stale(
    propose: Annotated[
        bool,
        typer.Option(
            "--propose",
            help="Ask a reviewer about each stale memory, and retire derived lessons whose files "
            "are gone.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the memories and recent handoffs whose files have changed in this checkout."""
    root = checkout.top_level(str(Path.cwd()))
    if root is None:
        raise InvalidRequest("Run this inside a git checkout: it compares memory with the files.")
    client = CommandClient()
    repo = checkout.repo_key(root)

    orphans = _orphaned_lessons(client, root, repo)
    memories_by_key = {memory["key"]: memory for memory in _stale_memories(client, root, repo)}
    for orphan in orphans:
        memories_by_key[orphan.record["key"]] = orphan.record
    memories = list(memories_by_key.values())
    if propose:
        _retire(client, repo, [orphan for orphan in orphans if orphan.is_derived])
        for memory in memories:
            if "retiredInCycle" not in memory:
                memory["proposalId"] = _flag_for_review(client, root, repo, memory)
    handoffs = list(_find_stale(root, _recent_handoffs(client, repo)))
    records = memories + handoffs

    if as_json:
        output.print_json(records)
        return
    if not records:
        output.say("No memory or recent handoff cites a file that has changed.")
        return
    output.table(("Type", "Key or session", "Files"), [_row(record) for record in records])
    if propose:
        _say_what_was_done(memories)
    elif memories:
        stale_ones = counted(len(memories), "memory", "memories")
        output.say(f"`teamlore stale --propose` files for review, or retires: {stale_ones}.")


def _say_what_was_done(memories: list[StaleRecord]) -> None:
    cycle_ids = [memory["retiredInCycle"] for memory in memories if "retiredInCycle" in memory]
    if filed := len(memories) - len(cycle_ids):
        output.say(f"Filed for review: {counted(filed, 'memory', 'memories')}.")
    if cycle_ids:
        output.say(
            f"Retired {counted(len(cycle_ids), 'derived lesson')} whose files are all gone. "
            f"`teamlore sleep --undo {cycle_ids[0]}` takes that back."
        )


def _orphaned_lessons(client: Client, root: str, repo: str) -> list[_OrphanedLesson]:
    lessons = _lessons(client, repo)
    names = [name for lesson in lessons for name in lesson["files"]]
    removed_at = removed_files.removal_times(root, names)

    orphans = []
    for lesson in lessons:
        files = lesson["files"]
        if files and all(name in removed_at for name in files):
            states = dict.fromkeys(files, GONE)
            record = StaleRecord(
                type="memory", id=lesson["id"], key=lesson["key"], state=GONE, files=states
            )
            gone_since = max(removed_at[name] for name in files)
            orphans.append(_OrphanedLesson(record, gone_since, lesson["trust"] == "derived"))
    return orphans


def _lessons(client: Client, repo: str) -> list[_Lesson]:
    try:
        listed = client.call("list_lessons", scopeKey=repo, limit=_MAX_LESSONS)
    except NotFound:
        # An older gateway has no such operation, and no lessons.
        return []
    lessons: list[_Lesson] = listed["lessons"]
    return lessons


def _retire(client: Client, repo: str, orphans: list[_OrphanedLesson]) -> None:
    """Ask the gateway to retire these lessons, and mark the records of those that it did."""
    if not orphans:
        return
    gone_since = {
        orphan.record["key"]: orphan.gone_since.isoformat()
        for orphan in orphans[:_MAX_RETIRED_AT_ONCE]
    }
    retired = client.call("retire_lessons", scopeKey=repo, goneSince=gone_since)
    for orphan in orphans:
        if orphan.record["key"] in retired["keys"]:
            orphan.record["retiredInCycle"] = retired["cycleId"]


def _stale_memories(client: Client, root: str, repo: str) -> Iterator[StaleRecord]:
    page: list[Memory]
    for page in pages(client, "list_memories", scopeKey=repo, citingFiles=True):
        records = [
            _CitingRecord("memory", memory["id"], memory["key"], memory["cites"])
            for memory in page
            if memory["cites"]
        ]
        yield from _find_stale(root, records)


def _recent_handoffs(client: Client, repo: str) -> list[_CitingRecord]:
    """Return the newest checkpoint of each of the last few sessions, if it cites files."""
    newest_first: list[Checkpoint] = client.call(
        "list_checkpoints", scopeKey=repo, limit=_MAX_CHECKPOINTS
    )
    newest_by_session: dict[str, Checkpoint] = {}
    for checkpoint in newest_first:
        newest_by_session.setdefault(checkpoint["sessionId"], checkpoint)
    recent = list(newest_by_session.values())[:_MAX_SESSIONS]
    return [
        _CitingRecord("checkpoint", checkpoint["id"], checkpoint["sessionId"], checkpoint["cites"])
        for checkpoint in recent
        if checkpoint["cites"]
    ]


def _find_stale(root: str, records: list[_CitingRecord]) -> Iterator[StaleRecord]:
    all_states = freshness.file_states(root, [record.cites for record in records])
    for record, states in zip(records, all_states, strict=True):
        state = freshness.worst_state(states)
        if state and state in (CHANGED, GONE):
            yield StaleRecord(
                type=record.type, id=record.id, key=record.key, state=state, files=states
            )


def _flag_for_review(client: Client, root: str, repo: str, memory: StaleRecord) -> str:
    """Propose the memory again with its files as they are now, and return the proposal's id."""
    cites = Cites(
        commit=checkout.head_commit(root), files=freshness.blob_ids(root, memory["files"])
    )
    reason = f"Since it was written: {_describe_changes(memory['files'])}."
    proposal: Proposal = client.call(
        "flag_memory", scopeKey=repo, key=memory["key"], reason=reason, cites=cites
    )
    return proposal["id"]


def _row(record: StaleRecord) -> list[str]:
    return [
        record["type"],
        one_line(record["key"], _MAX_KEY_CHARS),
        _describe_changes(record["files"]),
    ]


def _describe_changes(states: FileStates) -> str:
    return ", ".join(f"{path} {state}" for path, state in states.items() if state != UNCHANGED)
