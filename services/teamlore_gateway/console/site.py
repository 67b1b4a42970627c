"""The console's routes. Origin, sign-in and CSRF token are checked here, before a page runs."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route

from teamlore.errors import (
    Forbidden,
    NotFound,
    RateLimited,
    TeamloreError,
    Unauthorized,
    Unavailable,
)
from teamlore_gateway import outages, slots
from teamlore_gateway.bodies import read_body
from teamlore_gateway.console import (
    conversation,
    graph,
    jobs,
    memory,
    memory_changes,
    operations,
    ownership,
    repos,
    review,
    sleep,
    timeline,
)
from teamlore_gateway.console.rendering import HOME, render
from teamlore_gateway.console.signing_in import SignIns, wanted_page
from teamlore_gateway.console.visit import Form, Visit
from teamlore_gateway.origins import OriginCheck

Page = Callable[[Visit], Response]
# A handler that needs no sign-in.
Endpoint = Callable[[Request, Form], Response]

_STATIC_FOLDER = Path(__file__).with_name("static")
_ENTER = f"{HOME}/enter"
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # With "no-referrer", a browser would post forms with `Origin: null`, which is refused.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Site:
    sign_ins: SignIns
    check_origin: OriginCheck

    def routes(self) -> list[Route]:
        static_routes = [
            self._public_route("GET", f"/{file.name}", _static_endpoint(file))
            for file in _STATIC_FOLDER.iterdir()
        ]
        return [
            # `teamlore console` calls this one, with a bearer token.
            Route(f"{HOME}/tickets", self.sign_ins.issue_ticket, methods=["POST"]),
            self._public_route("GET", "/enter", self.sign_ins.enter_with_ticket),
            self._public_route("POST", "/enter", self.sign_ins.enter_with_token),
            *static_routes,
            self._signed_in_route("POST", "/leave", self.sign_ins.leave),
            self._signed_in_route("GET", "", repos.front),
            self._signed_in_route("GET", "/", repos.front),
            self._signed_in_route("GET", "/operations", operations.show),
            self._signed_in_route("POST", "/operations", operations.top_up),
            self._signed_in_route("GET", "/spend.csv", operations.export),
            self._signed_in_route("GET", "/review", review.show),
            self._signed_in_route("POST", "/review", review.decide),
            self._signed_in_route("GET", "/jobs", jobs.show),
            self._signed_in_route("POST", "/jobs", jobs.change),
            self._signed_in_route("GET", "/memories", memory.search),
            self._signed_in_route("GET", "/memories.csv", _needs_scope(memory.export)),
            self._signed_in_route("GET", "/memory", _needs_scope(memory.show)),
            self._signed_in_route("POST", "/memory", _needs_scope(memory_changes.change)),
            self._signed_in_route("GET", "/repos", repos.index),
            self._signed_in_route("GET", "/briefing", _needs_scope(repos.briefing)),
            self._signed_in_route("GET", "/repo", _needs_scope(repos.home)),
            self._signed_in_route("GET", "/ask", _needs_scope(repos.ask)),
            self._signed_in_route("GET", "/lessons", _needs_scope(repos.lessons)),
            self._signed_in_route("GET", "/file", _needs_scope(repos.file)),
            self._signed_in_route("GET", "/impact", _needs_scope(repos.impact)),
            self._signed_in_route("GET", "/timeline", _needs_scope(timeline.show)),
            self._signed_in_route("GET", "/yours", _needs_scope(timeline.own)),
            self._signed_in_route("GET", "/session", _needs_scope(conversation.show)),
            self._signed_in_route("GET", "/open", _needs_scope(conversation.open_reference)),
            self._signed_in_route("GET", "/share", _needs_scope(ownership.confirm_sharing)),
            self._signed_in_route("POST", "/share", _needs_scope(ownership.share)),
            self._signed_in_route("GET", "/forget", _needs_scope(ownership.confirm_forgetting)),
            self._signed_in_route("POST", "/forget", _needs_scope(ownership.forget)),
            self._signed_in_route("GET", "/sleep", _needs_scope(sleep.show)),
            self._signed_in_route("GET", "/graph", _needs_scope(graph.show)),
            self._signed_in_route("GET", "/{unknown:path}", _no_such_page),
            self._signed_in_route("POST", "/{unknown:path}", _no_such_page),
            self._signed_in_route("POST", "", _no_such_page),
        ]

    def _public_route(self, method: str, path: str, endpoint: Endpoint) -> Route:
        """Make a route that anyone may use."""

        async def answer(request: Request) -> Response:
            form = _parse_form(await read_body(request))
            try:
                response = await slots.admit(partial(self._answer, endpoint, request, form))
            except RateLimited as refusal:
                response = _refusal_page(refusal, form)
            for name, value in _SECURITY_HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return Route(HOME + path, answer, methods=[method])

    def _signed_in_route(self, method: str, path: str, page: Page) -> Route:
        """Make a route for visitors who are signed in."""
        return self._public_route(method, path, partial(self._serve_page, page))

    def _answer(self, endpoint: Endpoint, request: Request, form: Form) -> Response:
        try:
            self.check_origin(request.headers)
            response = endpoint(request, form)
        except Unauthorized as refusal:
            response = _sign_in_page(request, form, refusal)
        except TeamloreError as error:
            response = _refusal_page(error, form)
        except SQLAlchemyError as error:
            # Sign-ins are read outside any operation.
            outage = outages.report(error)
            if outage is None:
                raise
            response = _refusal_page(outage, form)
        return response

    def _serve_page(self, page: Page, request: Request, form: Form) -> Response:
        visit = self.sign_ins.visit(request, form)
        try:
            if request.method == "POST":
                _check_csrf_token(visit)
            return page(visit)
        except TeamloreError as error:
            return _refusal_page(error, form, visit)


def _parse_form(body: bytes) -> Form:
    fields = parse_qsl(body.decode(errors="replace"))
    # Browsers send each line end of a text area as CRLF.
    return Form([(name, value.replace("\r\n", "\n")) for name, value in fields])


def _check_csrf_token(visit: Visit) -> None:
    if not hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode()):
        raise Forbidden("This form is not from your session. Reload the page.")


def _static_endpoint(file: Path) -> Endpoint:
    def send(request: Request, form: Form) -> Response:
        return FileResponse(file, headers={"Cache-Control": "no-cache"})

    return send


def _needs_scope(page: Page) -> Page:
    """Wrap a page that needs `?scope=`, and redirect to the list of repos if it is missing."""

    def show(visit: Visit) -> Response:
        if not visit.scope:
            return RedirectResponse(f"{HOME}/repos", 303)
        return page(visit)

    return show


def _no_such_page(visit: Visit) -> Response:
    raise NotFound("There is no such page.")


def _sign_in_page(request: Request, form: Form, refusal: Unauthorized) -> Response:
    # Show the error only after a failed sign-in or a posted form, and not on a first visit.
    needs_a_reason = request.url.path == _ENTER or len(form) > 0
    reason = refusal.message if needs_a_reason else None
    next_page = wanted_page(request, form)
    return render("sign_in.html", 401, reason=reason, next=next_page, unsaved=form.get("content"))


def _refusal_page(error: TeamloreError, form: Form, visit: Visit | None = None) -> Response:
    # The page shows the text that the visitor typed, so that it is not lost.
    unsaved = form.get("content")
    template = "unavailable.html" if isinstance(error, Unavailable) else "refused.html"
    page = render(template, error.status, visit=visit, reasons=[error.message], unsaved=unsaved)
    page.headers.update(slots.retry_headers(error))
    return page
