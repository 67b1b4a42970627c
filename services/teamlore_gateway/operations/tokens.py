"""Bearer tokens for the members of a team."""

from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field

from teamlore.access import tokens
from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore_gateway.arguments import Name, Request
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


class CreatedToken(TokenView):
    token: str


class CreateToken(Request):
    name: Name
    capabilities: Annotated[list[Capability], Field(min_length=1)]
    scopes: Annotated[list[Name], Field(min_length=1, max_length=200)]


@operation(Capability.OPERATOR, FOR_OPERATORS)
def create_token(call: Call, request: CreateToken) -> CreatedToken:
    """Make a bearer token with some of your capabilities, for scopes such as repo:KEY, repo:*,
    shared or *:*. The token is shown only this once."""
    call.principal.require_every_scope()
    for capability in request.capabilities:
        call.principal.require(capability)
    token, secret = tokens.create(
        call.tx, request.name, request.capabilities, request.scopes, created_by=call.principal.name
    )
    return CreatedToken(
        id=token.id,
        name=token.name,
        capabilities=token.capabilities,
        scopes=token.scopes,
        created_by=token.created_by,
        created_at=token.created_at,
        revoked_at=token.revoked_at,
        token=secret,
    )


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
    return TokenView.model_validate(tokens.revoke(call.tx, request.token_id))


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
