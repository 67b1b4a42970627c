"""Console sessions. A browser holds a secret of its own, and never the token."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import delete, select

from teamlore.access.models import SignIn
from teamlore.db.database import Tx
from teamlore.errors import Unauthorized
from teamlore.ids import digest

SESSION_LIFE, _TICKET_LIFE = timedelta(hours=12), timedelta(minutes=2)


def start(tx: Tx, token_digest: str, capabilities: Iterable[str], *, is_ticket: bool) -> str:
    secret, now = secrets.token_urlsafe(32), tx.now()
    tx.rows_changed(delete(SignIn).where(SignIn.expires_at < now))
    ends = now + (_TICKET_LIFE if is_ticket else SESSION_LIFE)
    tx.add(
        SignIn(
            digest=digest(secret),
            is_ticket=is_ticket,
            token_digest=token_digest,
            capabilities=sorted(capabilities),
            expires_at=ends,
        )
    )
    return secret


def redeem(tx: Tx, ticket: str) -> str:
    """A ticket works once, because its address stays in the browser's history."""
    used = (
        delete(SignIn)
        .filter_by(digest=digest(ticket), is_ticket=True)
        .where(SignIn.expires_at > tx.now())
    )
    if (
        row := tx.connection()
        .execute(used.returning(SignIn.token_digest, SignIn.capabilities))
        .first()
    ) is None:
        raise Unauthorized("This link was used or has expired.")
    return start(tx, *row, is_ticket=False)


def find(tx: Tx, secret: str) -> SignIn | None:
    own = select(SignIn).filter_by(digest=digest(secret), is_ticket=False)
    return tx.scalar(own.where(SignIn.expires_at > tx.now()))


def end(tx: Tx, secret: str) -> None:
    tx.rows_changed(delete(SignIn).filter_by(digest=digest(secret)))
