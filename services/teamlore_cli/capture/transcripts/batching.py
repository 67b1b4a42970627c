"""Group turns into requests that stay inside the gateway's limits."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypedDict

from teamlore.common import limits, line_digests
from teamlore.common.json_types import JsonObject
from teamlore.common.line_digests import Written
from teamlore.common.redaction import CUT_NOTE, redact_edges
from teamlore_cli.capture.control.marks import session_arguments
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.turns import Skip, Turn

# Far below the gateway's limit: each batch is one write transaction, and blocks other writes.
_BATCH_BYTES = 512 * 1024
# A shorter text needs no size check: it fits at 4 bytes a character, even if redaction makes it
# 4 times as long.
_SURELY_SHORT_CHARS = limits.TEXT_BYTES // 16
# What is kept of each end of a text that is too long. It leaves room for the note between them.
_KEPT_EDGE_BYTES = limits.TEXT_BYTES // 2 - 1_024


class Event(TypedDict):
    """A turn as `append_events` takes it."""

    id: str
    role: str
    content: str
    createdAt: str | None
    metadata: JsonObject


@dataclass
class Batch:
    """Consecutive events of one repo, session and branch."""

    repo: str
    session_id: str
    branch: str | None
    events: list[Event] = field(default_factory=list)
    # By the id of its turn: the lines that each edit added.
    written: dict[str, Written] = field(default_factory=dict)
    size: int = 0

    def line_arguments(self) -> JsonObject:
        """Return the arguments of `record_lines`, which must follow the events."""
        salt = line_digests.salt_of(self.repo)
        edits = [
            {"id": turn_id, **written.with_salt(salt).as_json()}
            for turn_id, written in self.written.items()
        ]
        return session_arguments(self.repo, self.session_id) | {"salt": salt, "edits": edits}

    def can_take(self, turn: Turn, event_size: int) -> bool:
        if (turn.repo, turn.session_id, turn.branch) != (self.repo, self.session_id, self.branch):
            return False
        return len(self.events) < limits.BATCH_EVENTS and self.size + event_size <= _BATCH_BYTES


def batches(turns: Iterable[Turn], skipped: Counter[str]) -> Iterator[Batch]:
    """Yield the turns in batches, in order. Texts that had to be shortened count in `skipped`."""
    batch: Batch | None = None
    try:
        for turn in turns:
            event = event_of(turn, skipped)
            event_size = len(json.dumps(event))
            if turn.written:
                event_size += len(turn.written.model_dump_json())
            if batch and not batch.can_take(turn, event_size):
                yield batch
                batch = None
            if batch is None:
                batch = Batch(turn.repo, turn.session_id, turn.branch)
            batch.events.append(event)
            if turn.written:
                batch.written[turn.id] = turn.written
            batch.size += event_size
    except READ_ERRORS:
        # The turns that were read before the error are good, so they are still uploaded.
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def event_of(turn: Turn, skipped: Counter[str]) -> Event:
    return Event(
        id=turn.id,
        role=turn.role,
        content=_within_limit(turn.content, skipped),
        createdAt=turn.created_at,
        metadata=turn.metadata,
    )


def _within_limit(text: str, skipped: Counter[str]) -> str:
    if len(text) < _SURELY_SHORT_CHARS:
        return text
    redacted = redact_edges(text, _KEPT_EDGE_BYTES)
    data = redacted.encode()
    if len(data) <= limits.TEXT_BYTES:
        if CUT_NOTE in redacted and CUT_NOTE not in text:
            skipped[Skip.SHORTENED_TEXT] += 1
        return redacted
    skipped[Skip.SHORTENED_TEXT] += 1
    start = data[:_KEPT_EDGE_BYTES].decode(errors="ignore")
    end = data[-_KEPT_EDGE_BYTES:].decode(errors="ignore")
    return start + CUT_NOTE + end
