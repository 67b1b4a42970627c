"""Render HTML pages and CSV files. Stored text is escaped, so it is never markup or a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader
from starlette.responses import HTMLResponse, Response, StreamingResponse

from teamlore.common import snippets, speakers, text
from teamlore.common.json_types import JsonObject
from teamlore.common.money import dollars
from teamlore.db.base import utc_now
from teamlore.db.database import in_batches
from teamlore.evidence.models import FEED_SESSIONS
from teamlore_gateway.console import prose

HOME = "/console"

# Tells a spreadsheet that the file is UTF-8.
_BYTE_ORDER_MARK = "\ufeff"
# A spreadsheet treats a cell that starts with one of these as a formula.
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")
_ROWS_PER_BLOCK = 500


def link(page: str, /, **parameters: Any) -> str:
    """Return the URL of a page. Empty parameters are left out."""
    path = f"{HOME}/{page}" if page else HOME
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


def scope_of(record: JsonObject) -> str:
    """Name a record's scope as `?scope=` takes it, such as `repo:github.com/acme/api`."""
    return f"{record['scopeType']}:{record['scopeKey']}"


def _printable(value: object) -> object:
    """Prepare a value for display. Control characters could hide or reorder parts of a text."""
    if value is None:
        return ""
    # Not `isinstance`: a macro's output is `Markup`, a subclass of `str`, and must stay as it is.
    if type(value) is str:
        return text.printable(value)
    return value


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    finalize=_printable,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    counted=text.counted,
    is_feed=lambda session_id: session_id in FEED_SESSIONS,
    link=link,
    scope_of=scope_of,
    speaker_of=speakers.speaker_of,
    with_code=prose.with_code,
)
_TEMPLATES.filters.update(
    ago=lambda moment: text.ago(datetime.fromisoformat(moment), utc_now()),
    around_match=snippets.around_match,
    dollars=dollars,
    duration=text.duration,
    line=text.one_line,
    number="{:,}".format,
    prose=prose.as_html,
    running_text=prose.as_running_text,
    shorten=text.shorten,
)


def render(template: str, status: int, /, **values: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status)


def as_csv(name: str, columns: Sequence[str], rows: Iterable[JsonObject]) -> Response:
    """Stream the rows as a CSV file for download."""

    def blocks() -> Iterator[str]:
        yield _BYTE_ORDER_MARK + _csv_text([columns])
        for batch in in_batches(rows, _ROWS_PER_BLOCK):
            yield _csv_text(_cells(row, columns) for row in batch)

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(blocks(), media_type="text/csv", headers=headers)


def _csv_text(rows: Iterable[Sequence[object]]) -> str:
    output = io.StringIO()
    csv.writer(output, quoting=csv.QUOTE_ALL).writerows(rows)
    return output.getvalue()


def _cells(row: JsonObject, columns: Sequence[str]) -> list[object]:
    return [_cell(row[column]) for column in columns]


def _cell(value: object) -> object:
    """Prepare a value for a spreadsheet, which must not take it for a formula."""
    if isinstance(value, list):
        value = ", ".join(value)
    value = _printable(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS):
        return f"'{value}"
    return value
