"""Filters on sessions, for callers that build no SQL themselves."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, select

from teamlore.db.database import Tx
from teamlore.evidence.edits import sessions_that_edited
from teamlore.evidence.models import FEED_SESSIONS, IS_KEPT, BranchTip, Event, Session
from teamlore.scopes.models import ScopeIds

_WORD = re.compile(r"[^\W_]+")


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


@dataclass(frozen=True)
class HistoryFilter:
    """What a person narrows a repo's history by. A session must match every field that is given."""

    person: str | None = None
    # A file that it edited, as `edits.sessions_that_edited` reads it.
    file: str | None = None
    # A branch that any of its turns was on.
    branch: str | None = None
    # It has a turn in this period.
    since: datetime | None = None
    until: datetime | None = None


def sessions_passing(tx: Tx, scope_ids: ScopeIds, wanted: HistoryFilter) -> set[int] | None:
    """Return the ids of the scopes' sessions that pass, or None if the filter is empty.

    A feed has no person, file or branch of its own, so it passes only a filter on time.
    """
    conditions = history_conditions(tx, scope_ids, wanted)
    if not conditions:
        return None
    return set(tx.scalars(select(Session.id).where(Session.scope_id.in_(scope_ids), *conditions)))


def history_conditions(
    tx: Tx, scope_ids: ScopeIds, wanted: HistoryFilter
) -> list[ColumnElement[bool]]:
    """Express the filter as conditions on the scopes' sessions."""
    conditions: list[ColumnElement[bool]] = []
    if wanted.person:
        authors = select(Session.author).where(Session.scope_id.in_(scope_ids)).distinct()
        people = people_named(wanted.person, tx.scalars(authors).all())
        conditions.append(Session.author.in_(people))
        conditions.append(Session.external_id.not_in(FEED_SESSIONS))
    if wanted.file:
        edits = sessions_that_edited(tx, scope_ids, wanted.file)
        conditions.append(Session.id.in_([edit.session_id for edit in edits]))
    if wanted.branch:
        on_branch = select(BranchTip.session_id).where(
            BranchTip.scope_id.in_(scope_ids), BranchTip.branch == wanted.branch
        )
        conditions.append(Session.id.in_(on_branch))
    if wanted.since or wanted.until:
        conditions.append(_has_turn_between(wanted.since, wanted.until))
    return conditions


def people_named(name: str, authors: Collection[str]) -> list[str]:
    """List the authors that a name means, in any case: `ana` means `ana.ruiz@acme.example`.

    If it is an author's whole name, it means no other.
    """
    wanted = _folded(name.strip())
    if exact := [author for author in authors if _folded(author) == wanted]:
        return exact
    words = set(_WORD.findall(wanted))
    return [author for author in authors if words and words <= _words_of_name(author)]


def _words_of_name(author: str) -> set[str]:
    name, _, _domain = author.partition("@")
    return set(_WORD.findall(_folded(name)))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _has_turn_between(since: datetime | None, until: datetime | None) -> ColumnElement[bool]:
    turns = select(Event.id).where(Event.session_id == Session.id, IS_KEPT)
    if until:
        turns = turns.where(Event.created_at <= until)
    if since is None:
        return turns.exists()
    # The session's own time rules most sessions out, and their turns are then not read.
    return (Session.last_event_at >= since) & turns.where(Event.created_at >= since).exists()
