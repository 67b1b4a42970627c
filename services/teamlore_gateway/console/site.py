"""Sign visitors in, guard each request, and hand it to its page."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response

from teamlore.access import sign_ins
from teamlore.access.keyring import Keyring, token_digest
from teamlore.access.principal import Capability, Principal
from teamlore.errors import Forbidden, NotFound, TeamloreError, Unauthorized
from teamlore.ids import digest
from teamlore_gateway.call import Backend
from teamlore_gateway.console import jobs, memory, overview, repos, review
from teamlore_gateway.console.rendering import HOME, render
from teamlore_gateway.console.visit import Visit
from teamlore_gateway.origins import OriginCheck

_OF_A_REPO: dict[str, Callable[[Visit], Response]] = {
    "GET memories.csv": memory.export,
    "GET memory": memory.show,
    "POST memory": memory.change,
    "GET briefing": repos.briefing,
    "GET timeline": repos.timeline,
    "GET session": repos.session,
    "GET sleep": repos.sleep,
    "GET graph": repos.graph,
}
_PAGES = {
    "GET ": overview.show,
    "GET spend.csv": overview.export,
    "GET review": review.show,
    "POST review": review.decide,
    "GET memories": memory.search,
    **_OF_A_REPO,
    "GET repos": repos.index,
    "GET jobs": jobs.show,
    "POST jobs": jobs.change,
}
_FILES = {f"GET {each.name}": each for each in Path(__file__).with_name("static").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # With no referrer at all, a browser would send a form's origin as null.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
Form = ImmutableMultiDict[str, str]


@dataclass(frozen=True)
class Site:
    backend: Backend
    keyring: Keyring
    check_origin: OriginCheck
    identify: Callable[[Request], Principal]

    def answer(self, request: Request, body: bytes) -> Response:
        route = f"{request.method.replace('HEAD', 'GET')} {request.path_params.get('page', '')}"
        if route == "POST tickets":
            return self._ticket(request)
        # Browsers send each line end of a text area as CRLF.
        fields = parse_qsl(body.decode(errors="replace"))
        form, visit = Form([(name, value.replace("\r\n", "\n")) for name, value in fields]), None
        try:
            self.check_origin(request.headers)
            if route in _FILES:
                response: Response = FileResponse(
                    _FILES[route], headers={"Cache-Control": "no-cache"}
                )
            elif route in ("GET enter", "POST enter"):
                response = self._enter(request, form)
            else:
                response = self._serve(route, visit := self._visit(request, form))
        except Unauthorized as refusal:
            reason = refusal.message if route.endswith("enter") or form else None
            response = render("sign_in.html", 401, reason=reason, unsaved=form.get("content"))
        except TeamloreError as error:
            response = render(
                "refused.html",
                error.status,
                visit=visit,
                reasons=[error.message],
                unsaved=form.get("content"),
            )
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _serve(self, route: str, visit: Visit) -> Response:
        is_theirs = hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode())
        if route.startswith("POST") and not is_theirs:
            raise Forbidden("This form is not from your session. Reload the page.")
        if route == "POST leave":
            with self.backend.database.write() as tx:
                sign_ins.end(tx, visit.request.cookies[_cookie(visit.request)])
            return RedirectResponse(HOME, 303)
        if route not in _PAGES:
            raise NotFound("There is no such page.")
        if route in _OF_A_REPO and not visit.scope:
            return RedirectResponse(f"{HOME}/repos", 303)
        return _PAGES[route](visit)

    def _visit(self, request: Request, form: Form) -> Visit:
        secret = request.cookies.get(_cookie(request), "")
        with self.backend.database.read() as tx:
            if (session := sign_ins.find(tx, secret)) is None:
                raise Unauthorized("Your session has ended.")
        holder = self.keyring.holder_of(session.token_digest)
        allowed = holder.capabilities & set(map(Capability, session.capabilities))
        return Visit(
            self.backend,
            replace(holder, capabilities=allowed),
            request,
            form,
            digest(f"csrf {secret}"),
        )

    def _ticket(self, request: Request) -> Response:
        holder, token = self.identify(request), token_digest(request.headers.get("authorization"))
        with self.backend.database.write() as tx:
            ticket = sign_ins.start(tx, token, holder.capabilities, is_ticket=True)
        return JSONResponse({"result": {"path": f"{HOME}/enter?ticket={ticket}"}})

    def _enter(self, request: Request, form: Form) -> Response:
        if request.method == "POST":
            holder = self.keyring.holder_of(token := digest(form.get("token", "").strip()))
            with self.backend.database.write() as tx:
                secret = sign_ins.start(tx, token, holder.capabilities, is_ticket=False)
        else:
            with self.backend.database.write() as tx:
                secret = sign_ins.redeem(tx, request.query_params.get("ticket", ""))
        response = RedirectResponse(HOME, 303)
        response.set_cookie(
            _cookie(request),
            secret,
            max_age=int(sign_ins.SESSION_LIFE.total_seconds()),
            path=HOME,
            secure="https" in (request.url.scheme, request.headers.get("x-forwarded-proto")),
            httponly=True,
            samesite="lax",
        )
        return response


def _cookie(request: Request) -> str:
    """A browser shares its cookies between the ports of one host."""
    return f"teamlore-{digest(request.headers.get('host', ''))[:8]}"
