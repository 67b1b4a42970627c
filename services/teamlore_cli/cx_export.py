"""Read a file that Context Matters' `cx_export` wrote."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from teamlore import Client, InvalidRequest, TeamloreError
from teamlore.common import limits

_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:entries|scopes|exported_at|count)"')


def is_one(first_block: bytes) -> bool:
    return bool(_OPENING.match(first_block))


def send(blocks: Iterable[bytes]) -> dict[str, int]:
    try:
        entries = json.loads(b"".join(blocks)).get("entries")
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The export is not JSON: {error}.", code="invalid_export") from None
    if not isinstance(entries, list):
        raise InvalidRequest("The export has no list of entries.", code="invalid_export")
    client, counts = Client(), Counter[str]()
    # All of it is checked first, so that a damaged file adds nothing.
    for dry_run in (True, False):
        counts = Counter(added=0, skipped=0)
        for first, batch in _batches(entries):
            try:
                counts.update(client.call("cx_import", entries=batch, dry_run=dry_run))
            except TeamloreError as error:
                where = f"Counting from entry {first:,}: " if first else ""
                raise type(error)(where + error.message, code=error.code) from None
    return dict(counts)


def _batches(entries: list[Any]) -> Iterator[tuple[int, list[Any]]]:
    first = size = 0
    for place, entry in enumerate(entries):
        own = len(json.dumps(entry))
        if place > first and (size + own > limits.BODY_BYTES // 2 or place - first == 200):
            yield first, entries[first:place]
            first, size = place, 0
        size += own
    yield first, entries[first:]
