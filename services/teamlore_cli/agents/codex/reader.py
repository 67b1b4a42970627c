"""Read Codex's transcripts, which it calls rollouts.

A rollout logs most things twice: as a `response_item`, which is what the model saw, and as an
`event_msg`, which is what the person saw. Either may be missing.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from teamlore.common.text import storable
from teamlore.local import checkout
from teamlore_cli.agents.codex import rollout
from teamlore_cli.agents.codex.call_reader import CallReader
from teamlore_cli.agents.codex.markup import MARKUP
from teamlore_cli.agents.codex.message_reader import MessageReader
from teamlore_cli.agents.codex.rollout import Entry
from teamlore_cli.agents.codex.state import CodexState
from teamlore_cli.agents.codex.subagents import Subagents
from teamlore_cli.capture.control.periods import Period
from teamlore_cli.capture.transcripts.reader import LineReader, time_in
from teamlore_cli.capture.transcripts.records import Record, as_branch, as_id, as_object, as_text
from teamlore_cli.capture.transcripts.turns import Skip, Turn

_FORKED_FROM = re.compile(rb'"forked_from_id": ?"')
_MAX_PARENTS = 100
_COPYING_GAP_SECONDS = 1


class CodexReader(LineReader):
    state_type = CodexState
    markup = MARKUP
    # Codex records the branch only once, at the start.
    knows_current_branch = False
    state: CodexState

    def __init__(self, path: Path, state: CodexState, skipped: Counter[str]) -> None:
        super().__init__(path, state, skipped)
        self._messages = MessageReader(path, state, skipped)
        self._calls = CallReader(path, state, skipped)
        self._subagents = Subagents(path, state)
        # A reply that no event has shown. It is a summary if a compaction follows it.
        self._held_reply: list[Turn] = []

    @staticmethod
    def recognises(record: Record) -> bool:
        if as_text(record.get("type")) in rollout.RECORD_TYPES:
            return isinstance(record.get("payload"), dict)
        return rollout.is_early_header(record)

    @staticmethod
    def explain_lookalike(record: Record) -> str | None:
        if record.get("type") == "thread.started":
            return "it is the output of `codex exec --json`; use the rollout in ~/.codex/sessions"
        return None

    @staticmethod
    def is_fork(head: bytes) -> bool:
        # A fork has a second `session_meta` record, copied from its parent.
        return bool(_FORKED_FROM.search(head)) or head.count(b'"session_meta"') > 1

    def read(self, record: Record) -> Iterator[Turn]:
        entry = rollout.entry_of(record)
        previous_time = self.state.time
        self.note_time(record.get("timestamp"))
        self._note_end_of_copying(previous_time)
        if entry.record_type == "session_meta":
            self._read_meta(entry)
            self.state.is_early_format = rollout.is_early_header(record)
            return
        if self.state.is_subagent or _is_marked_as_summary(record) or _is_usage(entry):
            return
        if not entry.is_known:
            self.skipped[Skip.UNKNOWN_RECORD] += 1
            return

        if entry.record_type == "compacted":
            self._held_reply = []
        yield from self._release_reply()
        yield from self._subagents.take_turns(until=self.state.time)

        self._subagents.note(entry)
        self._note_folder(entry)
        self._note_trigger(entry)
        for turn in self._messages.read(entry):
            if turn.role == "assistant" and not entry.is_event:
                self._held_reply.append(turn)
            else:
                yield turn
        yield from self._calls.read(entry)

    def read_end(self) -> Iterator[Turn]:
        yield from self._release_reply()
        yield from self._subagents.take_turns(until=None)

    def period_of(self, time: str | None) -> Period:
        period = super().period_of(time)
        if self.state.copying_since is None:
            return period
        # A copy may have been made at any time in its parent's life.
        return Period(self.state.copying_since, period.end)

    def _note_end_of_copying(self, previous_time: str | None) -> None:
        """A fork writes its copies in one go, so the first gap in time ends them."""
        if self.state.copying_since is None:
            return
        gap = super().period_of(self.state.time).start - super().period_of(previous_time).start
        if gap >= _COPYING_GAP_SECONDS:
            self.state.copying_since = None

    def _note_start_of_copying(self, parent_meta: Record) -> None:
        # The last `session_meta` that is copied is that of the oldest ancestor.
        began = time_in(parent_meta.get("timestamp"))
        self.state.copying_since = began.timestamp() if began else 0

    def _release_reply(self) -> list[Turn]:
        turns = self._held_reply
        self._held_reply = []
        return turns

    def _read_meta(self, entry: Entry) -> None:
        state = self.state
        meta = entry.fields
        if state.has_meta:
            # Only the first `session_meta` describes this file. Later ones are copied from parents.
            self._add_parent(meta.get("id"))
            self._add_parent(meta.get("forked_from_id"))
            self._note_start_of_copying(meta)
            return

        self._add_parent(meta.get("forked_from_id"))
        git = as_object(meta.get("git"))
        source = as_object(meta.get("source"))
        state.has_meta = True
        state.session_id = as_id(meta.get("id")) or state.session_id
        # An internal thread does Codex's own chores, such as tidying its memory.
        state.is_subagent = "subagent" in source or "internal" in source
        state.is_scripted = meta.get("source") == "exec"
        state.remote = checkout.key_of_remote(storable(as_text(git.get("repository_url"))))
        state.branch = as_branch(git.get("branch"))
        state.commit = as_id(git.get("commit_hash")) or None
        self._note_folder(entry)

    def _add_parent(self, value: object) -> None:
        state = self.state
        parent_id = as_id(value)
        if not parent_id or parent_id == state.session_id:
            return
        parent = f"{state.agent}:{parent_id}"
        if parent not in state.parents and len(state.parents) < _MAX_PARENTS:
            state.parents = [*state.parents, parent]

    def _note_folder(self, entry: Entry) -> None:
        folder = entry.folder
        if folder is None:
            return
        state = self.state
        state.cwd = state.cwd or folder
        if state.folder and not _are_nested(state.folder, folder):
            # This may be another checkout, whose branch the rollout does not give.
            state.branch = None
        state.folder = folder

    def _note_trigger(self, entry: Entry) -> None:
        """A person can resume what `codex exec` began, and the other way round."""
        trigger = as_object(entry.fields.get("turn_attribution")).get("turn_trigger")
        if trigger in ("user", "exec"):
            self.state.is_scripted = trigger == "exec"


def _are_nested(first: str, second: str) -> bool:
    return Path(first).is_relative_to(second) or Path(second).is_relative_to(first)


def _is_marked_as_summary(record: Record) -> bool:
    return as_object(record.get("metadata")).get("compaction_output") is True


def _is_usage(entry: Entry) -> bool:
    return entry.record_type == "token_usage_record" or entry.kind == "token_count"
