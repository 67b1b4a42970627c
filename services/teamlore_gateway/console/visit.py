"""One request of a signed-in visitor, with the helpers that all pages use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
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
# A page counts no further, so that it takes no longer in a huge repo.
MAX_COUNTED = 10_000
_EXPORT_PAGE_SIZE = 500
_MAX_OFFSET_DIGITS = 9
# The message to show after a form, by the value of `?done=`.
_NOTICES = {
    "approved": "Approved.",
    "rejected": "Rejected.",
    "saved": "Saved as a new version.",
    "unchanged": "Nothing changed, because the text is the same.",
    "reactivated": "Saved as a new version. The memory is active again.",
    "deactivated": "The memory is deactivated.",
    "restored": "The earlier version is restored.",
    "proposed": "The memory is reviewed, so your change waits for a reviewer.",
    "retried": "The job is queued again.",
    "shared": "The team can now read this conversation.",
    "cancelled": "The job is cancelled.",
    "raised": "The batch's cap is raised.",
    "cap_moved": "The batch's cap was changed already, so no more was added.",
}


class Rows(NamedTuple):
    """One page of a list, with the URLs of the next page and the first."""

    rows: list[Any]
    next: str | None = None
    first: str | None = None


@dataclass(frozen=True)
class Visit:
    backend: Backend
    principal: Principal
    request: Request
    form: Form
    # The CSRF token, which every form of this session must send back.
    csrf: str

    def parameter(self, name: str) -> str | None:
        """Return a query parameter, or None if it is absent or blank."""
        return self.request.query_params.get(name, "").strip() or None

    def offset(self) -> int:
        """Return `?offset=` as a number, or 0 if it is absent or invalid."""
        text = self.parameter("offset") or ""
        if text.isdecimal() and len(text) <= _MAX_OFFSET_DIGITS:
            return int(text)
        return 0

    @property
    def scope(self) -> JsonObject:
        """The scope arguments that `?scope=repo:KEY` stands for. Empty means every scope."""
        scope_type, _, key = (self.parameter("scope") or "").partition(":")
        return {"scope": scope_type, "scopeKey": key} if scope_type else {}

    @property
    def notice(self) -> str | None:
        """The message that `?done=` stands for. `approved:3` also says how many were approved."""
        name, _, count = (self.parameter("done") or "").partition(":")
        if name in ("approved", "rejected") and count.isdecimal():
            return f"{count} {name}."
        return _NOTICES.get(name)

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
        """Call a listing operation, and return the page at the cursor in the URL."""
        cursor = self.parameter(cursor_parameter)
        result = self.call(operation, **arguments, page=True, limit=size, cursor=cursor)
        if cursor and not result["items"]:
            # The last page has emptied, as when all of its proposals were decided.
            cursor = None
            result = self.call(operation, **arguments, page=True, limit=size)
        next_cursor = result["page"]["nextCursor"]
        return Rows(
            result["items"],
            next=self.here(**{cursor_parameter: next_cursor}) if next_cursor else None,
            first=self.here(**{cursor_parameter: None}) if cursor else None,
        )

    def slice_page(self, rows: list[Any]) -> Rows:
        """Return the page at `?offset=` of a list that is already loaded in full."""
        start = self.offset()
        if start >= len(rows):
            # The last page has emptied, as when its only lesson was deactivated.
            start = 0
        end = start + PAGE_SIZE
        return Rows(
            rows[start:end],
            next=self.here(offset=end) if len(rows) > end else None,
            first=self.here(offset=None) if start else None,
        )

    def all_rows(self, operation: str, /, **arguments: Any) -> Iterator[JsonObject]:
        """Iterate over the rows of all pages of a listing operation.

        The first page is fetched at once, so that an error is raised before streaming starts.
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
        """Return this page's URL with some parameters changed. None removes one."""
        page = self.request.url.path.removeprefix(HOME).lstrip("/")
        # `done` is dropped, so that a notice shows only once.
        parameters = {**self.request.query_params, "done": None, **changes}
        return link(page, **parameters)

    def without(self, parameter: str) -> "Visit":
        """Return this visit as if its URL lacked a query parameter."""
        query = self.request.url.remove_query_params(parameter).query
        return replace(
            self, request=Request({**self.request.scope, "query_string": query.encode()})
        )

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return render(template, status, visit=self, **values)

    def done(self, notice: str, count: int = 1) -> Response:
        """Redirect from a posted form back to its page, which then shows the notice."""
        if count > 1:
            notice = f"{notice}:{count}"
        return RedirectResponse(self.here(done=notice), 303)
