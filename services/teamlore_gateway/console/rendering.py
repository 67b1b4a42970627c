"""Turn values into pages and tables. Stored text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader
from starlette.responses import HTMLResponse, Response, StreamingResponse

from teamlore.common import text
from teamlore.common.json_types import JsonObject
from teamlore.common.money import dollars
from teamlore.db.base import utc_now
from teamlore.db.database import in_batches

HOME = "/console"

# It tells a spreadsheet that the file is UTF-8.
_BYTE_ORDER_MARK = "\ufeff"
# A spreadsheet runs a cell that starts with one of these.
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")
_ROWS_IN_A_BLOCK = 500


def link(page: str, /, **parameters: Any) -> str:
    """Return the address of a page. Empty parameters are left out."""
    path = f"{HOME}/{page}" if page else HOME
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


def scope_of(record: JsonObject) -> str:
    return f"{record['scopeType']}:{record['scopeKey']}"


def _plain(value: object) -> object:
    """Prepare a value for showing. Control characters could make a text read otherwise."""
    if value is None:
        return ""
    # Not `isinstance`: a macro's output is a kind of string too, and is markup already.
    if type(value) is str:
        return text.printable(value)
    return value


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    finalize=_plain,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(link=link, scope_of=scope_of, counted=text.counted)
_TEMPLATES.filters.update(
    ago=lambda moment: text.ago(datetime.fromisoformat(moment), utc_now()),
    dollars=dollars,
    duration=text.duration,
    line=text.one_line,
    number="{:,}".format,
    shorten=text.shorten,
)


def render(template: str, status: int, /, **values: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status)


def as_csv(name: str, columns: Sequence[str], rows: Iterable[JsonObject]) -> Response:
    """Stream the rows as a CSV file for download."""

    def blocks() -> Iterator[str]:
        yield _BYTE_ORDER_MARK + _csv_text([columns])
        for batch in in_batches(rows, _ROWS_IN_A_BLOCK):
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
    value = _plain(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_SIGNS):
        return f"'{value}"
    return value
