"""The console's routes. Each request is guarded here, and then handed to its page."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route

from teamlore.errors import Forbidden, NotFound, TeamloreError, Unauthorized
from teamlore_gateway.bodies import read_body
from teamlore_gateway.console import jobs, memory, overview, repos, review
from teamlore_gateway.console.rendering import HOME, render
from teamlore_gateway.console.signing_in import SignIns
from teamlore_gateway.console.visit import Form, Visit
from teamlore_gateway.origins import OriginCheck

Page = Callable[[Visit], Response]
# Answers a request for which nobody need be signed in.
Endpoint = Callable[[Request, Form], Response]

_STATIC = Path(__file__).with_name("static")
_ENTER = f"{HOME}/enter"
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # With no referrer at all, a browser would send a form's origin as null.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Site:
    sign_ins: SignIns
    check_origin: OriginCheck

    def routes(self) -> list[Route]:
        return [
            # `teamlore console` calls this one, with a bearer token.
            Route(f"{HOME}/tickets", self.sign_ins.issue_ticket, methods=["POST"]),
            self._open("GET", "/enter", self.sign_ins.enter_with_ticket),
            self._open("POST", "/enter", self.sign_ins.enter_with_token),
            *[self._open("GET", f"/{file.name}", _static(file)) for file in _STATIC.iterdir()],
            self._page("POST", "/leave", self.sign_ins.leave),
            self._page("GET", "", overview.show),
            self._page("GET", "/", overview.show),
            self._page("GET", "/spend.csv", overview.export),
            self._page("GET", "/review", review.show),
            self._page("POST", "/review", review.decide),
            self._page("GET", "/jobs", jobs.show),
            self._page("POST", "/jobs", jobs.change),
            self._page("GET", "/memories", memory.search),
            self._page("GET", "/memories.csv", _of_a_repo(memory.export)),
            self._page("GET", "/memory", _of_a_repo(memory.show)),
            self._page("POST", "/memory", _of_a_repo(memory.change)),
            self._page("GET", "/repos", repos.index),
            self._page("GET", "/briefing", _of_a_repo(repos.briefing)),
            self._page("GET", "/timeline", _of_a_repo(repos.timeline)),
            self._page("GET", "/session", _of_a_repo(repos.session)),
            self._page("GET", "/sleep", _of_a_repo(repos.sleep)),
            self._page("GET", "/graph", _of_a_repo(repos.graph)),
            self._page("GET", "/{unknown:path}", _no_such_page),
            self._page("POST", "/{unknown:path}", _no_such_page),
            self._page("POST", "", _no_such_page),
        ]

    def _open(self, method: str, path: str, endpoint: Endpoint) -> Route:
        """Make a route that anyone may use."""

        async def answer(request: Request) -> Response:
            form = _parse_form(await read_body(request))
            return await run_in_threadpool(self._answer, endpoint, request, form)

        return Route(HOME + path, answer, methods=[method])

    def _page(self, method: str, path: str, page: Page) -> Route:
        """Make a route for visitors who are signed in."""
        return self._open(method, path, partial(self._serve, page))

    def _answer(self, endpoint: Endpoint, request: Request, form: Form) -> Response:
        try:
            self.check_origin(request.headers)
            response = endpoint(request, form)
        except Unauthorized as refusal:
            response = _sign_in_page(request, form, refusal)
        except TeamloreError as error:
            response = _refusal_page(error, form)
        for name, value in _SECURITY_HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _serve(self, page: Page, request: Request, form: Form) -> Response:
        visit = self.sign_ins.visit(request, form)
        try:
            if request.method == "POST":
                _require_own_form(visit)
            return page(visit)
        except TeamloreError as error:
            return _refusal_page(error, form, visit)


def _parse_form(body: bytes) -> Form:
    fields = parse_qsl(body.decode(errors="replace"))
    # Browsers send each line end of a text area as CRLF.
    return Form([(name, value.replace("\r\n", "\n")) for name, value in fields])


def _require_own_form(visit: Visit) -> None:
    if not hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode()):
        raise Forbidden("This form is not from your session. Reload the page.")


def _static(file: Path) -> Endpoint:
    def send(request: Request, form: Form) -> Response:
        return FileResponse(file, headers={"Cache-Control": "no-cache"})

    return send


def _of_a_repo(page: Page) -> Page:
    """Wrap a page that needs `?scope=`, so that a visitor who gives none gets to choose one."""

    def show(visit: Visit) -> Response:
        if not visit.scope:
            return RedirectResponse(f"{HOME}/repos", 303)
        return page(visit)

    return show


def _no_such_page(visit: Visit) -> Response:
    raise NotFound("There is no such page.")


def _sign_in_page(request: Request, form: Form, refusal: Unauthorized) -> Response:
    # Someone who has only just arrived needs no reason.
    needs_a_reason = request.url.path == _ENTER or len(form) > 0
    reason = refusal.message if needs_a_reason else None
    return render("sign_in.html", 401, reason=reason, unsaved=form.get("content"))


def _refusal_page(error: TeamloreError, form: Form, visit: Visit | None = None) -> Response:
    unsaved = form.get("content")
    return render(
        "refused.html", error.status, visit=visit, reasons=[error.message], unsaved=unsaved
    )
