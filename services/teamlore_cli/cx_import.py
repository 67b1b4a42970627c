"""Import a file that Context Matters' `cx_export` wrote."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypedDict

from teamlore import Client, InvalidRequest, TeamloreError
from teamlore.common import limits
from teamlore_cli.client import CommandClient

# An optional byte order mark, and then an object that opens with one of the export's keys.
_EXPORT_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:entries|scopes|exported_at|count)"')
_MAX_BATCH_ENTRIES = 200
# Half of the request limit, to leave room for the JSON around the entries.
_MAX_BATCH_BYTES = limits.BODY_BYTES // 2


class ImportCounts(TypedDict):
    added: int
    skipped: int


class _Batch(NamedTuple):
    # The index of its first entry in the file.
    start: int
    entries: list[object]


def is_cx_export(first_block: bytes) -> bool:
    return _EXPORT_START.match(first_block) is not None


def import_entries(blocks: Iterable[bytes]) -> ImportCounts:
    """Send the file's entries to the gateway, and count those added and those skipped."""
    entries = _read_entries(blocks)
    batches = list(_split_into_batches(entries))
    client = CommandClient()
    # A dry run of every batch comes first, so that a damaged file adds nothing.
    for batch in batches:
        _send(client, batch, dry_run=True)
    total = ImportCounts(added=0, skipped=0)
    for batch in batches:
        counts = _send(client, batch, dry_run=False)
        total["added"] += counts["added"]
        total["skipped"] += counts["skipped"]
    return total


def _read_entries(blocks: Iterable[bytes]) -> list[object]:
    try:
        export = json.loads(b"".join(blocks))
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The export is not JSON: {error}.", code="invalid_export") from None
    entries = export.get("entries")
    if not isinstance(entries, list):
        raise InvalidRequest("The export has no list of entries.", code="invalid_export")
    return entries


def _split_into_batches(entries: list[object]) -> Iterator[_Batch]:
    batch = _Batch(start=0, entries=[])
    batch_bytes = 0
    for index, entry in enumerate(entries):
        entry_bytes = len(json.dumps(entry))
        is_full = len(batch.entries) == _MAX_BATCH_ENTRIES
        would_be_too_large = batch_bytes + entry_bytes > _MAX_BATCH_BYTES
        if batch.entries and (is_full or would_be_too_large):
            yield batch
            batch = _Batch(start=index, entries=[])
            batch_bytes = 0
        batch.entries.append(entry)
        batch_bytes += entry_bytes
    yield batch


def _send(client: Client, batch: _Batch, *, dry_run: bool) -> ImportCounts:
    try:
        counts: ImportCounts = client.call("cx_import", entries=batch.entries, dry_run=dry_run)
    except TeamloreError as error:
        if batch.start == 0:
            raise
        # The gateway numbers the entries from the start of the batch.
        message = f"Counting from entry {batch.start:,}: {error.message}"
        # Raise the same class of error, with the longer message.
        error_class = type(error)
        raise error_class(message, code=error.code) from None
    return counts
