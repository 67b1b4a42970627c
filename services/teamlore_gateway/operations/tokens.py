"""Bearer tokens for the members of a team."""

from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field
from sqlalchemy import select

from teamlore.access.grants import parse_grant
from teamlore.access.keyring import new_secret
from teamlore.access.models import Token
from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.errors import NotFound
from teamlore.ids import digest, new_id
from teamlore_gateway.arguments import Name, Request
from teamlore_gateway.call import Call
from teamlore_gateway.registry import OPERATOR, operation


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


@operation(Capability.OPERATOR, OPERATOR)
def create_token(call: Call, request: CreateToken) -> CreatedToken:
    """Make a bearer token with some of your capabilities, for scopes such as repo:KEY, repo:*,
    shared or *:*. The token is shown only this once."""
    call.principal.require_every_scope()
    for capability in request.capabilities:
        call.principal.require(capability)
    secret = new_secret()
    token = Token(
        id=new_id(),
        name=request.name.strip(),
        digest=digest(secret),
        capabilities=sorted(set(request.capabilities)),
        scopes=sorted(set(map(parse_grant, request.scopes))),
        created_by=call.principal.name,
    )
    call.tx.add(token)
    call.tx.flush()
    return CreatedToken(**vars(TokenView.model_validate(token)), token=secret)


@operation(Capability.OPERATOR, OPERATOR)
def list_tokens(call: Call, request: Request) -> list[TokenView]:
    """Every token that was made, without its secret."""
    call.principal.require_every_scope()
    return [
        TokenView.model_validate(each) for each in call.tx.scalars(select(Token).order_by(Token.id))
    ]


class RevokeToken(Request):
    token_id: Name


@operation(Capability.OPERATOR, OPERATOR)
def revoke_token(call: Call, request: RevokeToken) -> TokenView:
    """Stop a token from working, at once and on every gateway. What it wrote stays."""
    call.principal.require_every_scope()
    token = call.tx.get(Token, request.token_id)
    if token is None:
        raise NotFound("There is no token with that id.", code="token_not_found")
    token.revoked_at = token.revoked_at or call.tx.now()
    return TokenView.model_validate(token)
