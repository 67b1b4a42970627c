"""Sign visitors in and out, and recognise them by their cookie."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from teamlore.access import sign_ins
from teamlore.access.keyring import Keyring, token_digest
from teamlore.access.principal import Capability, Principal
from teamlore.errors import Unauthorized
from teamlore.ids import digest
from teamlore_gateway.call import Backend
from teamlore_gateway.console.rendering import HOME
from teamlore_gateway.console.visit import Form, Visit


@dataclass(frozen=True)
class SignIns:
    backend: Backend
    keyring: Keyring
    # Returns the principal that a request's bearer token belongs to.
    identify: Callable[[Request], Principal]

    def issue_ticket(self, request: Request) -> Response:
        """Give the holder of a bearer token a single-use link that signs a browser in."""
        holder = self.identify(request)
        token_hash = token_digest(request.headers.get("authorization"))
        with self.backend.database.write() as tx:
            ticket = sign_ins.start(tx, token_hash, holder.capabilities, is_ticket=True)
        return JSONResponse({"result": {"path": f"{HOME}/enter?ticket={ticket}"}})

    def enter_with_ticket(self, request: Request, form: Form) -> Response:
        with self.backend.database.write() as tx:
            secret = sign_ins.redeem(tx, request.query_params.get("ticket", ""))
        return _redirect_with_cookie(request, secret, HOME)

    def enter_with_token(self, request: Request, form: Form) -> Response:
        token_hash = digest(form.get("token", "").strip())
        holder = self.keyring.holder_of(token_hash)
        with self.backend.database.write() as tx:
            secret = sign_ins.start(tx, token_hash, holder.capabilities, is_ticket=False)
        return _redirect_with_cookie(request, secret, wanted_page(request, form))

    def leave(self, visit: Visit) -> Response:
        with self.backend.database.write() as tx:
            sign_ins.end(tx, visit.request.cookies[_cookie_name(visit.request)])
        return RedirectResponse(HOME, 303)

    def visit(self, request: Request, form: Form) -> Visit:
        """Identify the visitor by their cookie. They get no capability they lacked at sign-in."""
        secret = request.cookies.get(_cookie_name(request), "")
        with self.backend.database.read() as tx:
            session = sign_ins.find(tx, secret)
        if session is None:
            raise Unauthorized("Your session has ended.")
        holder = self.keyring.holder_of(session.token_digest)
        signed_in_with = {Capability(name) for name in session.capabilities}
        principal = replace(holder, capabilities=holder.capabilities & signed_in_with)
        return Visit(self.backend, principal, request, form, csrf=digest(f"csrf {secret}"))


def wanted_page(request: Request, form: Form) -> str:
    """Return the page to open after signing in: the one that was asked for, or the home page."""
    page = form.get("next") or request.url.path
    if "next" not in form and request.url.query:
        page += f"?{request.url.query}"
    # Only a page of the console will do, so that a link cannot send the visitor to another site.
    is_a_page = page.startswith((f"{HOME}/", f"{HOME}?"))
    if not is_a_page or page.startswith((f"{HOME}/enter", f"{HOME}/leave")):
        return HOME
    return page


def _redirect_with_cookie(request: Request, secret: str, page: str) -> Response:
    """Redirect to a page, and set the session cookie."""
    is_https = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response = RedirectResponse(page, 303)
    response.set_cookie(
        _cookie_name(request),
        secret,
        max_age=int(sign_ins.SESSION_LIFE.total_seconds()),
        path=HOME,
        secure=is_https,
        httponly=True,
        samesite="lax",
    )
    return response


def _cookie_name(request: Request) -> str:
    """Name the cookie for this host and port, since a browser shares cookies between ports."""
    host = request.headers.get("host", "")
    return f"teamlore-{digest(host)[:8]}"
