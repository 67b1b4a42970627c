"""One signed-in request."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from teamlore.access.principal import Principal
from teamlore_gateway.call import Backend
from teamlore_gateway.console.rendering import link, render
from teamlore_gateway.invoke import invoke

Json = dict[str, Any]
PAGE_SIZE = 25
_NOTICES = {
    "approved": "Approved.",
    "rejected": "Rejected.",
    "saved": "Saved as a new version.",
    "proposed": "The memory is reviewed, so your change waits for a reviewer.",
    "retried": "The job is queued again.",
    "cancelled": "The job is cancelled.",
}


@dataclass(frozen=True)
class Visit:
    backend: Backend
    principal: Principal
    request: Request
    form: ImmutableMultiDict[str, str]
    csrf: str

    def asked(self, name: str) -> str | None:
        return self.request.query_params.get(name, "").strip() or None

    def offset(self) -> int:
        given = self.asked("offset") or ""
        return int(given) if given.isdecimal() and len(given) < 10 else 0

    @property
    def scope(self) -> Json:
        """From `?scope=repo:KEY`. Empty for every scope."""
        kind, _, key = (self.asked("scope") or "").partition(":")
        return {"scope": kind, "scopeKey": key} if kind else {}

    @property
    def notice(self) -> str | None:
        return _NOTICES.get(self.asked("done") or "")

    def can(self, capability: str) -> bool:
        return capability in self.principal.capabilities

    def call(self, operation: str, /, **arguments: Any) -> Any:
        return invoke(self.backend, self.principal, operation, arguments, via="console")

    def page(
        self, operation: str, size: int = PAGE_SIZE, by: str = "cursor", /, **arguments: Any
    ) -> Json:
        """The rows at the cursor in the parameter `by`, and the address of the next ones."""
        found = self.call(operation, **arguments, page=True, limit=size, cursor=self.asked(by))
        cursor = found["page"]["nextCursor"]
        return {
            "rows": found["items"],
            "next": cursor and self.here(**{by: cursor}),
            "first": self.asked(by) and self.here(**{by: None}),
        }

    def part(self, rows: list[Any]) -> Json:
        """A page of a list that is at hand whole."""
        start = self.offset()
        has_more = len(rows) > start + PAGE_SIZE
        return {
            "rows": rows[start : start + PAGE_SIZE],
            "next": has_more and self.here(offset=start + PAGE_SIZE),
            "first": start and self.here(offset=None),
        }

    def every(self, operation: str, /, **arguments: Any) -> Iterator[Json]:
        """The first page is fetched at once, so that a refusal comes before any answer does."""

        def rest(page: Json) -> Iterator[Json]:
            yield from page["items"]
            while cursor := page["page"]["nextCursor"]:
                yield from (page := self.call(operation, **arguments, limit=500, cursor=cursor))[
                    "items"
                ]

        return rest(self.call(operation, **arguments, limit=500, page=True))

    def here(self, **changes: Any) -> str:
        kept = dict(self.request.query_params) | {"done": None} | changes
        return link(self.request.path_params.get("page", ""), **kept)

    def show(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return render(template, status, visit=self, **values)

    def done(self, notice: str) -> Response:
        return RedirectResponse(self.here(done=notice), 303)
