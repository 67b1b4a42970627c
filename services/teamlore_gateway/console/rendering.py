"""Turn values into pages and tables. Stored text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader
from starlette.responses import HTMLResponse, Response, StreamingResponse

from teamlore.common import text
from teamlore.common.money import dollars
from teamlore.db.base import utc_now
from teamlore.db.database import in_batches

HOME = "/console"


def link(page: str, /, **parameters: Any) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{HOME}/{page}".rstrip("/") + f"?{query}" * bool(query)


def scope_of(record: dict[str, Any]) -> str:
    return f"{record['scopeType']}:{record['scopeKey']}"


def _plain(value: object) -> object:
    """Control characters could make a text read otherwise than it is stored."""
    return "" if value is None else text.printable(value) if type(value) is str else value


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


def as_csv(name: str, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> Response:
    def blocks() -> Iterator[str]:
        # The mark tells a spreadsheet that it is UTF-8.
        yield "\ufeff"
        for batch in in_batches(
            chain([columns], ([row[each] for each in columns] for row in rows)), 500
        ):
            csv.writer(block := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(
                map(_cell, row) for row in batch
            )
            yield block.getvalue()

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(blocks(), media_type="text/csv", headers=headers)


def _cell(value: object) -> object:
    value = _plain(", ".join(value) if isinstance(value, list) else value)
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{value}" if is_formula else value
