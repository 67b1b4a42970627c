"""Send a source's records to the gateway in batches, and count what became of them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from teamlore import InvalidRequest, LimitExceeded
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.json_types import JsonObject
from teamlore_cli.client import CommandClient
from teamlore_cli.importing.report import EVENTS, MEMORIES, TURNS, Noun, Report, Scope

# Far below the gateway's limits, since each batch is one transaction and blocks other writes.
_BATCH_RECORDS = 200
_BATCH_BYTES = 512 * 1024
# The "memories.0." of "memories.0.content: It must not be empty."
_PLACE_IN_BATCH = re.compile(r"\b(?:memories|events|lines)\.0\.?")
_DIFFERENT = "teamlore has another version of it, which stays."


class Record(NamedTuple):
    """One item of an operation's list."""

    # Where a person finds it in the source, such as "line 12".
    where: str
    fields: JsonObject


class Upload:
    """One run of an import."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.client = CommandClient()

    def require_access(self, scope: Scope) -> None:
        """Raise unless the token may write to the scope."""
        self.client.call("import_memories", scope.as_arguments(), memories=[], dryRun=True)

    def add_memories(self, scope: Scope, records: Iterable[Record], noun: Noun = MEMORIES) -> None:
        def send(batch: list[Record]) -> None:
            result = self.client.call(
                "import_memories",
                scope.as_arguments(),
                memories=[record.fields for record in batch],
                dryRun=self.report.dry_run,
            )
            self.report.count(scope, noun, added=result["added"], duplicates=result["duplicates"])
            for position in result["different"]:
                self.report.add_problem(batch[position].where, _DIFFERENT)

        self.in_batches(records, send)

    def add_events(self, scope: Scope, session_id: str, records: Iterable[Record]) -> None:
        """Append turns to a conversation, or typed events to the scope's log."""
        is_log = session_id == LOG_SESSION
        noun = EVENTS if is_log else TURNS

        def send(batch: list[Record]) -> None:
            result = self.client.call(
                "append_events",
                scope.as_arguments(),
                sessionId=session_id,
                events=[record.fields for record in batch],
                # Live work shares the log, and must not move to the slow lane with it.
                bulk=not is_log,
                dryRun=self.report.dry_run,
            )
            self.report.count(scope, noun, added=result["added"], duplicates=result["duplicates"])

        self.in_batches(records, send)

    def in_batches(self, records: Iterable[Record], send: Callable[[list[Record]], None]) -> None:
        """Send all the records. One that is refused is reported, and holds up no other."""
        for batch in _batches(records):
            self._send_or_halve(batch, send)

    def _send_or_halve(self, batch: list[Record], send: Callable[[list[Record]], None]) -> None:
        try:
            send(batch)
        except (InvalidRequest, LimitExceeded) as error:
            if len(batch) == 1:
                self.report.add_problem(batch[0].where, _PLACE_IN_BATCH.sub("", error.message))
                return
            middle = len(batch) // 2
            self._send_or_halve(batch[:middle], send)
            self._send_or_halve(batch[middle:], send)


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    batch_bytes = 0
    for record in records:
        record_bytes = len(json.dumps(record.fields))
        is_full = len(batch) == _BATCH_RECORDS or batch_bytes + record_bytes > _BATCH_BYTES
        if batch and is_full:
            yield batch
            batch = []
            batch_bytes = 0
        batch.append(record)
        batch_bytes += record_bytes
    if batch:
        yield batch
