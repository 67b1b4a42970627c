"""Make, list, replace and revoke the bearer tokens of a team's members."""

import secrets
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from teamlore.access.grants import parse_grant
from teamlore.access.models import Token
from teamlore.access.principal import ADMIN_NAME, Capability
from teamlore.db.database import Tx
from teamlore.errors import Conflict, NotFound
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
    expires_at: datetime | None = None,
) -> NewToken:
    secret = new_secret()
    token = Token(
        id=new_id(),
        name=name.strip(),
        digest=digest(secret),
        capabilities=sorted(set(capabilities)),
        scopes=sorted({parse_grant(grant) for grant in grants}),
        created_by=created_by,
        expires_at=expires_at,
    )
    tx.add(token)
    tx.flush()
    return NewToken(token, secret)


def name_warnings(tx: Tx, name: str) -> list[str]:
    """Say whose conversations a new token of this name would get, or would seem to get."""
    name = name.strip()
    used_names = set(tx.scalars(select(Token.name)))
    warnings = []
    if name == ADMIN_NAME:
        warnings.append(
            f"TEAMLORE_ADMIN_TOKEN has the name {name!r} too. Whoever holds it can read this "
            "token's private conversations and local memory."
        )
    elif name in used_names:
        warnings.append(
            f"An earlier token has the name {name!r}. The two count as one person, with the same "
            "private conversations and local memory."
        )
    for other in sorted((used_names | {ADMIN_NAME}) - {name}):
        if _folded(other) == _folded(name):
            warnings.append(
                f"The name {name!r} is not spelt like {other!r}, so it counts as another person, "
                "with conversations of their own."
            )
    return warnings


def _folded(name: str) -> str:
    """Drop the differences that a reader overlooks: case, spaces, and how an accent is encoded."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def list_all(tx: Tx) -> Sequence[Token]:
    """List every token that was made, oldest first. Revoked ones are included."""
    return tx.scalars(select(Token).order_by(Token.id)).all()


def find_unrevoked(tx: Tx, token_digest: str) -> Token | None:
    """Find the token whose secret has this digest, unless it is revoked."""
    return tx.scalar(select(Token).filter_by(digest=token_digest, revoked_at=None))


def lock(tx: Tx, token_id: str) -> Token:
    token = tx.get(Token, token_id, with_for_update=True)
    if token is None:
        raise NotFound("There is no token with that id.", code="token_not_found")
    return token


def rotate(token: Token, expires_at: datetime | None) -> NewToken:
    """Give a locked token a new secret. The old one stops working, and so do its console sessions.

    The id stays, so that whoever stole a token cannot escape its revocation by rotating it.
    """
    if token.revoked_at:
        raise Conflict("That token is revoked. Create a new one.", code="token_revoked")
    secret = new_secret()
    token.digest = digest(secret)
    token.expires_at = expires_at
    return NewToken(token, secret)
