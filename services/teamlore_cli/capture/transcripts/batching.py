"""Group turns into requests that stay inside the gateway's limits."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from teamlore.common import limits
from teamlore.common.redaction import redact
from teamlore_cli.capture.transcripts.lines import READ_ERRORS
from teamlore_cli.capture.transcripts.reader import Turn

# Far below the limit: each batch is one write transaction, which live work has to wait for.
_BATCH_BYTES = 512 * 1024
_CUT_NOTE = "\n[… shortened by teamlore …]\n"


def batches(
    turns: Iterable[Turn], skipped: Counter[str]
) -> Iterator[tuple[Turn, list[dict[str, Any]]]]:
    """Runs of events that share the session and branch of the given turn."""
    first: Turn | None = None
    events: list[dict[str, Any]] = []
    size = 0
    try:
        for turn in turns:
            event = {
                "id": turn.id,
                "role": turn.role,
                "content": _within_limit(turn.content, skipped),
                "createdAt": turn.created_at,
                "metadata": turn.metadata,
            }
            event_size = len(json.dumps(event))
            if first and (
                (turn.session_id, turn.branch) != (first.session_id, first.branch)
                or len(events) == limits.BATCH_EVENTS
                or size + event_size > _BATCH_BYTES
            ):
                yield first, events
                first, events, size = None, [], 0
            first = first or turn
            events.append(event)
            size += event_size
    except READ_ERRORS:
        # What was read before an archive broke off is good.
        if first:
            yield first, events
        raise
    if first:
        yield first, events


def _within_limit(text: str, skipped: Counter[str]) -> str:
    # Redaction can lengthen a text, at worst a few times over.
    if len(text) < limits.TEXT_BYTES // 16:
        return text
    data = redact(text).encode()
    if len(data) <= limits.TEXT_BYTES:
        return text
    skipped["shortened_texts"] += 1
    edge = limits.TEXT_BYTES // 2 - 1_024
    return data[:edge].decode(errors="ignore") + _CUT_NOTE + data[-edge:].decode(errors="ignore")
