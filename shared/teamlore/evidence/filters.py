"""A filter on sessions, for callers that build no SQL themselves."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement

from teamlore.evidence.models import Session
from teamlore.scopes.models import ScopeIds


@dataclass(frozen=True)
class SessionFilter:
    """The sessions that match every field that is given."""

    ids: Collection[int] | None = None
    scope_ids: ScopeIds | None = None
    # The author of the session's last event.
    author: str | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = []
        if self.ids is not None:
            conditions.append(Session.id.in_(self.ids))
        if self.scope_ids is not None:
            conditions.append(Session.scope_id.in_(self.scope_ids))
        if self.author is not None:
            conditions.append(Session.author == self.author)
        return conditions


EVERY_SESSION = SessionFilter()
