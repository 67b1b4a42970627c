"""One request of a signed-in visitor, and what every page does with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from teamlore.access.principal import Principal
from teamlore.common.json_types import JsonObject
from teamlore_gateway.call import Backend
from teamlore_gateway.console.rendering import HOME, link, render
from teamlore_gateway.invoke import invoke

Form = ImmutableMultiDict[str, str]

PAGE_SIZE = 25
_EXPORT_PAGE_SIZE = 500
_MOST_OFFSET_DIGITS = 9
_NOTICES = {
    "approved": "Approved.",
    "rejected": "Rejected.",
    "saved": "Saved as a new version.",
    "proposed": "The memory is reviewed, so your change waits for a reviewer.",
    "retried": "The job is queued again.",
    "cancelled": "The job is cancelled.",
}


class Rows(NamedTuple):
    """One page of a list, with the addresses of the next page and the first."""

    rows: list[Any]
    next: str | None = None
    first: str | None = None


@dataclass(frozen=True)
class Visit:
    backend: Backend
    principal: Principal
    request: Request
    form: Form
    # Every form of this session must send it back.
    csrf: str

    def parameter(self, name: str) -> str | None:
        """Return a parameter of the address, or None if it is absent or blank."""
        return self.request.query_params.get(name, "").strip() or None

    def offset(self) -> int:
        text = self.parameter("offset") or ""
        if text.isdecimal() and len(text) <= _MOST_OFFSET_DIGITS:
            return int(text)
        return 0

    @property
    def scope(self) -> JsonObject:
        """The scope arguments that `?scope=repo:KEY` stands for. Empty means every scope."""
        scope_type, _, key = (self.parameter("scope") or "").partition(":")
        return {"scope": scope_type, "scopeKey": key} if scope_type else {}

    @property
    def notice(self) -> str | None:
        return _NOTICES.get(self.parameter("done") or "")

    def can(self, capability: str) -> bool:
        return capability in self.principal.capabilities

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Run an operation as the visitor, and return its result."""
        return invoke(self.backend, self.principal, operation, arguments, via="console")

    def page(
        self,
        operation: str,
        size: int = PAGE_SIZE,
        cursor_parameter: str = "cursor",
        /,
        **arguments: Any,
    ) -> Rows:
        """Fetch the page of an operation's list that the address asks for."""
        cursor = self.parameter(cursor_parameter)
        result = self.call(operation, **arguments, page=True, limit=size, cursor=cursor)
        next_cursor = result["page"]["nextCursor"]
        return Rows(
            result["items"],
            next=self.here(**{cursor_parameter: next_cursor}) if next_cursor else None,
            first=self.here(**{cursor_parameter: None}) if cursor else None,
        )

    def page_of(self, rows: list[Any]) -> Rows:
        """Cut the page that the address asks for out of a list that is at hand whole."""
        start = self.offset()
        end = start + PAGE_SIZE
        return Rows(
            rows[start:end],
            next=self.here(offset=end) if len(rows) > end else None,
            first=self.here(offset=None) if start else None,
        )

    def all_rows(self, operation: str, /, **arguments: Any) -> Iterator[JsonObject]:
        """Go through every page of an operation's list.

        The first page is fetched at once, so that a refusal comes before any answer does.
        """

        def fetch(cursor: str | None) -> Any:
            size = _EXPORT_PAGE_SIZE
            return self.call(operation, **arguments, page=True, limit=size, cursor=cursor)

        def rows_from(result: JsonObject) -> Iterator[JsonObject]:
            yield from result["items"]
            while cursor := result["page"]["nextCursor"]:
                result = fetch(cursor)
                yield from result["items"]

        return rows_from(fetch(None))

    def here(self, **changes: Any) -> str:
        """Return this page's address with some parameters changed. None removes one."""
        page = self.request.url.path.removeprefix(HOME).lstrip("/")
        parameters = {**self.request.query_params, "done": None, **changes}
        return link(page, **parameters)

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return render(template, status, visit=self, **values)

    def done(self, notice: str) -> Response:
        """Answer a form by going back to its page, which then shows the notice."""
        return RedirectResponse(self.here(done=notice), 303)
