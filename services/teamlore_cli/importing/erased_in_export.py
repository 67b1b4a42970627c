"""Keep an export from carrying to a team's gateway a string that was erased from this machine."""

import contextlib
import json
from collections.abc import Iterable, Iterator

from teamlore import InvalidRequest
from teamlore.common import erased_spellings
from teamlore.local import erased_texts


def refusing_erased_text(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the lines, and stop before one that holds an erased string.

    A marker in its place would break the export's hash chains.
    """
    unknown_to_export = erased_texts.load()
    for number, line in enumerate(lines, start=1):
        if unknown_to_export:
            text = line.decode(errors="replace")
            # An export that records the erasure has the string only where an erasure leaves it.
            recorded = _erasure_in(text)
            unknown_to_export = [
                erased
                for erased in unknown_to_export
                if (erased.length, erased.checksum) != recorded
            ]
            if erased_spellings.spans_in(text, unknown_to_export):
                raise InvalidRequest(
                    f"Line {number:,} of the export holds a string that was erased from this "
                    "machine. Nothing was imported. Use an export made after the erasure, or "
                    "import this one from another machine and run `teamlore purge --text` there."
                )
        yield line


def _erasure_in(line: str) -> tuple[int, int] | None:
    """Return the length and checksum in a row of `erased_texts`. Its salt is not this machine's."""
    # The gateway says what is wrong with a damaged line.
    with contextlib.suppress(ValueError, RecursionError, KeyError, TypeError):
        record = json.loads(line)
        if record["table"] == "erased_texts":
            return record["row"]["length"], record["row"]["checksum"]
    return None
