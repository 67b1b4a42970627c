"""Make, list and revoke the bearer tokens of a team's members."""

import secrets
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from teamlore.access.grants import parse_grant
from teamlore.access.models import Token
from teamlore.access.principal import Capability
from teamlore.db.database import Tx
from teamlore.errors import NotFound
from teamlore.ids import digest, new_id

# The prefix lets redaction recognise a token that is pasted into a conversation.
TOKEN_PREFIX = "tlore_"
_SECRET_BYTES = 32


class NewToken(NamedTuple):
    token: Token
    # Only its digest is stored, so this is the one chance to see it.
    secret: str


def new_secret() -> str:
    return TOKEN_PREFIX + secrets.token_urlsafe(_SECRET_BYTES)


def create(
    tx: Tx,
    name: str,
    capabilities: Iterable[Capability],
    grants: Iterable[str],
    *,
    created_by: str,
) -> NewToken:
    secret = new_secret()
    token = Token(
        id=new_id(),
        name=name.strip(),
        digest=digest(secret),
        capabilities=sorted(set(capabilities)),
        scopes=sorted({parse_grant(grant) for grant in grants}),
        created_by=created_by,
    )
    tx.add(token)
    tx.flush()
    return NewToken(token, secret)


def list_all(tx: Tx) -> Sequence[Token]:
    """List every token that was made, oldest first. Revoked ones are included."""
    return tx.scalars(select(Token).order_by(Token.id)).all()


def find_valid(tx: Tx, token_digest: str) -> Token | None:
    """Find the token whose secret has this digest, unless it is revoked."""
    return tx.scalar(select(Token).filter_by(digest=token_digest, revoked_at=None))


def revoke(tx: Tx, token_id: str) -> Token:
    """Stop a token from working. Revoking it again does not change `revoked_at`."""
    token = tx.get(Token, token_id)
    if token is None:
        raise NotFound("There is no token with that id.", code="token_not_found")
    if token.revoked_at is None:
        token.revoked_at = tx.now()
    return token
