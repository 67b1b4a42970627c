"""Bring the edits and commands of a conversation's subagents into it.

Each subagent has a rollout of its own. Its turns go among its parent's by time, so that a check
which the parent runs later counts as the later one.
"""

import contextlib
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from teamlore_cli.agents.codex.call_reader import CallReader
from teamlore_cli.agents.codex.rollout import Entry, entry_of
from teamlore_cli.agents.codex.state import CodexState, Subagent
from teamlore_cli.capture.transcripts.lines import READ_ERRORS, open_lines
from teamlore_cli.capture.transcripts.records import (
    Record,
    as_id,
    as_object,
    decode_line,
    text_blocks,
)
from teamlore_cli.capture.transcripts.turns import Turn

_THREAD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# What `spawn_agent` returns in versions that log no event for it.
_SPAWNED = re.compile(r'\{"agent_id": ?"([\w-]{1,100})"')


class _Waiting(NamedTuple):
    turn: Turn
    subagent: Subagent


class Subagents:
    """The subagents' turns for one reading of their parent, which must take all of them."""

    def __init__(self, parent_path: Path, state: CodexState) -> None:
        self._parent_path = parent_path
        self._state = state
        self._read_ids: set[str] = set()
        # Oldest first.
        self._waiting: deque[_Waiting] = deque()

    def note(self, entry: Entry) -> None:
        """Remember the subagent that a record names, if it names one."""
        if entry.kind in ("SubAgentActivity", "sub_agent_activity"):
            self._state.add_subagent(as_id(entry.fields.get("agent_thread_id")))
        elif entry.is_output:
            for text in text_blocks(entry.fields.get("output")):
                if spawned := _SPAWNED.match(text):
                    self._state.add_subagent(spawned[1])

    def take_turns(self, until: str | None) -> Iterator[Turn]:
        """Yield the new turns up to this time, or all of them if it is None."""
        self._read_new_subagents()
        while self._waiting and (until is None or _time_of(self._waiting[0]) <= until):
            turn, subagent = self._waiting.popleft()
            if not subagent.is_ignored:
                # A subagent works in its parent's checkout.
                yield replace(turn, branch=self._state.branch)

    def _read_new_subagents(self) -> None:
        # Reading one subagent can name others, which it started.
        while unread_ids := self._state.subagents.keys() - self._read_ids:
            thread_id = min(unread_ids)
            self._read_ids.add(thread_id)
            if path := self._paths.get(thread_id):
                # `ingest` reports a file that cannot be read when it comes to that file.
                with contextlib.suppress(*READ_ERRORS):
                    self._queue_new_turns(path, self._state.subagents[thread_id])

    def _queue_new_turns(self, path: Path, progress: Subagent) -> None:
        file_size = path.stat().st_size
        if file_size == progress.file_size:
            return
        turns = list(self._read_work(path))
        new = [_Waiting(turn, progress) for turn in turns[progress.turns :]]
        self._waiting = deque(sorted([*self._waiting, *new], key=_time_of))
        progress.turns = len(turns)
        progress.file_size = file_size

    def _read_work(self, path: Path) -> Iterator[Turn]:
        meta = _meta_of(path)
        if not self._is_started_here(meta):
            return
        parent = self._state
        state = CodexState(agent=parent.agent, session_id=parent.session_id, cwd=parent.cwd)
        reader = CallReader(path, state, skipped=Counter())
        for record in _records(path):
            if _is_inherited(record, meta):
                continue
            entry = entry_of(record)
            state.folder = entry.folder or state.folder
            reader.note_time(record.get("timestamp"))
            self.note(entry)
            for turn in reader.read(entry):
                if _is_work(turn):
                    yield turn

    def _is_started_here(self, meta: Record) -> bool:
        """False for the subagents of another conversation, which a fork of it names too."""
        subagent = as_object(as_object(meta.get("source")).get("subagent"))
        spawn = as_object(subagent.get("thread_spawn"))
        parent_id = as_id(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
        return parent_id == self._state.session_id or parent_id in self._state.subagents

    @cached_property
    def _paths(self) -> dict[str, Path]:
        """The rollouts that may be subagents', by thread id."""
        paths = {}
        for path in _rollouts_near(self._parent_path):
            if thread_id := _THREAD_ID.search(path.name):
                paths[thread_id[0]] = path
            elif path.is_file():
                # The file was renamed.
                with contextlib.suppress(*READ_ERRORS):
                    paths[as_id(_meta_of(path).get("id"))] = path
        return paths


def _rollouts_near(path: Path) -> Iterator[Path]:
    """Yield the files beside this one, and all rollouts if it lies in Codex's own folder."""
    path = path.absolute()
    for folder in path.parents:
        if folder.name in ("sessions", "archived_sessions"):
            yield from folder.parent.glob("sessions/*/*/*/rollout-*")
            yield from folder.parent.glob("archived_sessions/rollout-*")
            break
    yield from path.parent.glob("*.jsonl*")


def _records(path: Path) -> Iterator[Record]:
    with open_lines(path) as lines:
        for line in lines:
            if line.data:
                yield from decode_line(line.data).records


def _meta_of(path: Path) -> Record:
    return entry_of(next(_records(path), {})).fields


def _is_inherited(record: Record, meta: Record) -> bool:
    """Say whether a record was copied from the parent, as the subagent's context."""
    ordinal = record.get("ordinal")
    first_own = meta.get("subagent_history_start_ordinal")
    return isinstance(ordinal, int) and isinstance(first_own, int) and ordinal < first_own


def _is_work(turn: Turn) -> bool:
    """A subagent's to-do list is its own, and a typed command was copied from its parent."""
    return turn.metadata["fact"]["type"] != "plan" and not turn.metadata.get("typed")


def _time_of(waiting: _Waiting) -> str:
    return waiting.turn.created_at or ""
