"""Find sessions by the name that callers know them by, in whatever scope."""

from sqlalchemy import Select, select

from teamlore.evidence.models import Session


def ids_of_sessions_named(name: str) -> Select[int]:
    """Select the ids of the sessions with this name in any scope. The caller limits the scopes."""
    return select(Session.id).where(Session.external_id == name)
