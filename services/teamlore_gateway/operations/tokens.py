"""Bearer tokens for the members of a team."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field

from teamlore.access import audit_log, tokens
from teamlore.access.models import Token
from teamlore.access.principal import Capability, Principal
from teamlore.common.shapes import Shape
from teamlore.errors import Forbidden, InvalidRequest
from teamlore_gateway.arguments import Name, Request, Until
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, ONLY_IN_ALL, operation


class TokenView(Shape):
    model_config = ConfigDict(from_attributes=True)

    id: str
    name: str
    capabilities: list[str]
    scopes: list[str]
    created_by: str
    created_at: datetime
    revoked_at: datetime | None
    expires_at: datetime | None
    last_used_at: datetime | None


class CreatedToken(TokenView):
    token: str
    warnings: list[str]


class CreateToken(Request):
    name: Name
    capabilities: Annotated[list[Capability], Field(min_length=1)]
    scopes: Annotated[list[Name], Field(min_length=1, max_length=200)]
    expires_at: Until | None = None


@operation(Capability.OPERATOR, FOR_OPERATORS)
def create_token(call: Call, request: CreateToken) -> CreatedToken:
    """Make a bearer token with some of your capabilities, for scopes such as repo:KEY, repo:*,
    shared or *:*. The token is shown only this once."""
    call.principal.require_every_scope()
    _require_no_more_than(call.principal, request.capabilities, request.expires_at)
    _require_future(call, request.expires_at)
    warnings = tokens.name_warnings(call.tx, request.name)
    token, secret = tokens.create(
        call.tx,
        request.name,
        request.capabilities,
        request.scopes,
        created_by=call.principal.name,
        expires_at=request.expires_at,
    )
    _record(call, "create_token", token)
    return CreatedToken(**dict(TokenView.model_validate(token)), token=secret, warnings=warnings)


@operation(Capability.OPERATOR, FOR_OPERATORS)
def list_tokens(call: Call, request: Request) -> list[TokenView]:
    """Every token that was made, without its secret."""
    call.principal.require_every_scope()
    return [TokenView.model_validate(token) for token in tokens.list_all(call.tx)]


class RevokeToken(Request):
    token_id: Name


@operation(Capability.OPERATOR, FOR_OPERATORS)
def revoke_token(call: Call, request: RevokeToken) -> TokenView:
    """Stop a token from working, at once and on every gateway. What it wrote stays."""
    call.principal.require_every_scope()
    token = tokens.lock(call.tx, request.token_id)
    if token.revoked_at is None:
        token.revoked_at = call.tx.now()
        _record(call, "revoke_token", token)
    return TokenView.model_validate(token)


class RotateToken(Request):
    token_id: Name | None = Field(None, description="Default: the token of this call.")
    expires_at: Until | None = Field(None, description="Default: the expiry stays as it is.")


class RotatedToken(TokenView):
    token: str
    is_own: bool = Field(description="Whether it is the token that this call was made with.")


@operation(None, ONLY_IN_ALL, may_write=True)
def rotate_token(call: Call, request: RotateToken) -> RotatedToken:
    """Replace a token's secret. Its name, rights and conversations stay. A person may replace
    their own, and an operator anyone's."""
    principal = call.principal
    principal.require_person()
    if principal.is_read_only:
        raise Forbidden("A token that only reads changes nothing. Ask an operator to replace it.")
    token_id = request.token_id or principal.token_id
    if token_id is None:
        raise InvalidRequest(
            "The admin token and the embedded gateway's are not stored, so they cannot be replaced "
            "here. Name a token by its id."
        )
    is_own = token_id == principal.token_id
    if not is_own:
        principal.require(Capability.OPERATOR)
        principal.require_every_scope()

    call.reopen_for_writing()
    token = tokens.lock(call.tx, token_id)
    expires_at = request.expires_at or token.expires_at
    _require_no_more_than(principal, map(Capability, token.capabilities), expires_at)
    _require_future(call, expires_at)
    _, secret = tokens.rotate(token, expires_at)
    _record(call, "rotate_token", token)
    return RotatedToken(**dict(TokenView.model_validate(token)), token=secret, is_own=is_own)


def _require_no_more_than(
    caller: Principal, capabilities: Iterable[Capability], expires_at: datetime | None
) -> None:
    """Refuse to show the caller a secret that can do more than their own, or for longer."""
    for capability in capabilities:
        caller.require(capability)
    if caller.expires_at and (expires_at is None or expires_at > caller.expires_at):
        raise Forbidden(
            f"Your token expires on {caller.expires_at:%Y-%m-%d at %H:%M} UTC, so it cannot hand "
            "out one that lasts longer."
        )


def _require_future(call: Call, expires_at: datetime | None) -> None:
    if expires_at and expires_at <= call.tx.now():
        raise InvalidRequest(
            f"The expiry, {expires_at:%Y-%m-%d at %H:%M} UTC, has passed. Give a later one."
        )


def _record(call: Call, action: str, token: Token) -> None:
    audit_log.record(call.tx, call.principal, action, subject=f"token {token.id} of {token.name}")


class Caller(Shape):
    name: str
    capabilities: list[Capability]
    scopes: list[str]
    expires_at: datetime | None


@operation(None, ONLY_IN_ALL)
def whoami(call: Call, request: Request) -> Caller:
    """The name that you write under, what you may do and where, and when your token expires."""
    principal = call.principal
    return Caller(
        name=principal.name,
        capabilities=[capability for capability in Capability if principal.can(capability)],
        scopes=sorted(principal.scopes),
        expires_at=principal.expires_at,
    )
