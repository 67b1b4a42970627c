"""Start and end console sessions. A browser holds a secret of its own, and never the token."""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from sqlalchemy import delete, select

from teamlore.access.models import SignIn
from teamlore.db.database import Tx
from teamlore.errors import Unauthorized
from teamlore.ids import digest

SESSION_LIFE = timedelta(hours=12)
_TICKET_LIFETIME = timedelta(minutes=2)
_SECRET_BYTES = 32


def start(tx: Tx, token_digest: str, capabilities: Iterable[str], *, is_ticket: bool) -> str:
    """Start a session, or make a ticket for one, and return its secret."""
    now = tx.now()
    tx.execute_and_count(delete(SignIn).where(SignIn.expires_at < now))
    secret = secrets.token_urlsafe(_SECRET_BYTES)
    lifetime = _TICKET_LIFETIME if is_ticket else SESSION_LIFE
    sign_in = SignIn(
        digest=digest(secret),
        is_ticket=is_ticket,
        token_digest=token_digest,
        capabilities=sorted(capabilities),
        expires_at=now + lifetime,
    )
    tx.add(sign_in)
    return secret


def redeem(tx: Tx, ticket: str) -> str:
    """Exchange a ticket for a session, and return the session's secret.

    A ticket works once, because its URL stays in the browser's history.
    """
    delete_ticket = (
        delete(SignIn)
        .filter_by(digest=digest(ticket), is_ticket=True)
        .where(SignIn.expires_at > tx.now())
        .returning(SignIn.token_digest, SignIn.capabilities)
    )
    used = tx.connection().execute(delete_ticket).first()
    if used is None:
        raise Unauthorized("This link was used or has expired.")
    return start(tx, used.token_digest, used.capabilities, is_ticket=False)


def find(tx: Tx, secret: str) -> SignIn | None:
    """Find the session with this secret, unless it has expired."""
    session = select(SignIn).filter_by(digest=digest(secret), is_ticket=False)
    return tx.scalar(session.where(SignIn.expires_at > tx.now()))


def end(tx: Tx, secret: str) -> None:
    tx.execute_and_count(delete(SignIn).filter_by(digest=digest(secret)))
