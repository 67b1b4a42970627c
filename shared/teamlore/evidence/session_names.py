"""Find sessions by the name that callers know them by, in whatever scope."""

from sqlalchemy import Select, select

from teamlore.evidence.models import Session


def ids_of_sessions_named(name: str) -> Select[int]:
    """Select their ids, for a filter that also limits the scopes. Names repeat across scopes."""
    return select(Session.id).where(Session.external_id == name)
