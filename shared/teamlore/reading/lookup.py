"""Find what a reference stands for. It looks only in the scope, and in what that inherits."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import InstrumentedAttribute

from teamlore.checkpoints.models import Checkpoint
from teamlore.common.lessons import COMMITS_SESSION, INSTRUCTIONS_SESSION
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest, NotFound
from teamlore.evidence import references
from teamlore.evidence.filters import HistoryFilter
from teamlore.evidence.models import IS_KEPT, Event, EventRole, Session
from teamlore.memories import visibility
from teamlore.memories.models import Memory, Trust
from teamlore.reading import conversations, syntax
from teamlore.reading.syntax import Reference, Turns
from teamlore.review.models import Proposal
from teamlore.scopes.reach import Reach

_MIN_PREFIX_CHARS = 4
_MAX_CHOICES = 5
_NAME_CHARS = 100
_CHOICE_CHARS = 160
_COMMIT_ID = re.compile("[0-9a-f]{7,64}")
# The fewest characters of a commit's id that git prints, and so that a tool's fact holds.
_SHORT_COMMIT_CHARS = 7


class Place(NamedTuple):
    """A session, or some of its turns."""

    session: Session
    turns: Turns | None = None


Record = Memory | Proposal | Checkpoint
Target = Place | Record


def find(tx: Tx, reach: Reach, text: str) -> Target:
    """Return the one thing that a reference means, or raise an error that says what to try."""
    finder = _Finder(tx, reach)
    # An id or a key may itself hold a `#` or a space, or end in a full stop.
    if whole := [*finder.whole_sessions(text), *finder.memories_with_key(text)]:
        return whole[0]

    reference = syntax.parse(text)
    if reference.turns and (named := finder.whole_sessions(text.rpartition("#")[0].strip())):
        return _checked(Place(named[0].session, reference.turns), reference)
    if reference.turns and not reference.name:
        raise _no_session_named(tx, reach, reference.turns)
    matches = finder.matches(reference)
    if not matches:
        raise _unknown(reference)
    if len(matches) > 1:
        raise _ambiguous(tx, reach, reference, matches)
    match = matches[0]
    if isinstance(match, Place):
        return _checked(Place(match.session, reference.turns or match.turns), reference)
    return match


class _Finder:
    def __init__(self, tx: Tx, reach: Reach) -> None:
        self._tx = tx
        self._reach = reach
        self._scope_ids = reach.own_ids

    def matches(self, reference: Reference) -> Sequence[Target]:
        """Try each kind of name in turn. Sessions lead, so a short id always opens its own."""
        if not reference.name:
            return []
        if reference.turns:
            return self.sessions(reference.name)
        steps_by_kind: dict[str | None, list[Callable[[str], Sequence[Target]]]] = {
            "conversation": [self.sessions, self.turns],
            "memory": [self.memories_with_key, self.memories],
            "proposal": [self.proposals],
            "checkpoint": [self.checkpoints],
            "commit": [self.commits],
            "instructions": [self.instruction_files],
            None: [
                self.whole_sessions,
                self.memories_with_key,
                self.sessions,
                self.records,
                self.commits,
                self.turns,
                self.instruction_files,
            ],
        }
        for step in steps_by_kind[reference.kind]:
            if matches := step(reference.name):
                return matches
        return []

    def whole_sessions(self, name: str) -> list[Place]:
        named = select(Session).filter_by(external_id=name, purged_at=None)
        # A conversation that became private midway has two parts. The later one comes first.
        named = named.where(Session.scope_id.in_(self._scope_ids)).order_by(Session.id.desc())
        return [Place(session) for session in self._tx.scalars(named)]

    def sessions(self, name: str) -> list[Target]:
        sessions = references.sessions_named(self._tx, self._scope_ids, name, _MAX_CHOICES + 1)
        return [Place(session) for session in sessions]

    def memories_with_key(self, key: str) -> list[Target]:
        """Find a key in the scope itself, or else in what it inherits."""
        with_key = select(Memory).where(Memory.key == key, self._is_readable_memory())
        own_first = with_key.order_by(
            Memory.scope_id.not_in(self._scope_ids), Memory.scope_id.desc()
        )
        return list(self._tx.scalars(own_first.limit(1)))

    def records(self, name: str) -> list[Target]:
        return [*self.memories(name), *self.proposals(name), *self.checkpoints(name)]

    def memories(self, name: str) -> list[Target]:
        is_named = _starts_with(Memory.uuid, name) | _starts_with(Memory.key, name)
        named = select(Memory).where(self._is_readable_memory(), is_named)
        return list(self._tx.scalars(named.order_by(Memory.id.desc()).limit(_MAX_CHOICES + 1)))

    def proposals(self, name: str) -> list[Target]:
        named = select(Proposal).where(Proposal.scope_id.in_(self._scope_ids))
        named = named.where(_starts_with(Proposal.uuid, name))
        return list(self._tx.scalars(named.order_by(Proposal.id.desc()).limit(_MAX_CHOICES + 1)))

    def checkpoints(self, name: str) -> list[Target]:
        is_named = _starts_with(Checkpoint.uuid, name) | _starts_with(Checkpoint.source_ref, name)
        named = select(Checkpoint).where(Checkpoint.scope_id.in_(self._scope_ids), is_named)
        return list(self._tx.scalars(named.order_by(Checkpoint.id.desc()).limit(_MAX_CHOICES + 1)))

    def commits(self, name: str) -> list[Target]:
        """Find a commit in what `ingest --git` read, or else the turn in which an agent made it."""
        is_ingested = Session.external_id == COMMITS_SESSION
        ingested = self._turns_where(is_ingested, _starts_with(Event.external_id, name))
        if places := self._places(ingested.limit(_MAX_CHOICES + 1)):
            return places
        if not _COMMIT_ID.fullmatch(name):
            return []
        is_its_fact = _starts_with(Event.content, f"Committed {name[:_SHORT_COMMIT_CHARS]}")
        return self._places(self._turns_where(Event.role == EventRole.TOOL, is_its_fact).limit(1))

    def turns(self, event_id: str) -> list[Target]:
        return self._places(
            self._turns_where(Event.external_id == event_id).limit(_MAX_CHOICES + 1)
        )

    def instruction_files(self, path: str) -> list[Target]:
        """Find the newest version of a file such as AGENTS.md."""
        versions = self._tx.scalars(self._turns_where(Session.external_id == INSTRUCTIONS_SESSION))
        for event in versions.all():
            if (event.details or {}).get("path") == path:
                return [self._place_of(event)]
        return []

    def _turns_where(self, *conditions: ColumnElement[bool]) -> Select[Event]:
        turns = select(Event).join(Session).where(Session.scope_id.in_(self._scope_ids), IS_KEPT)
        return turns.where(*conditions).order_by(Event.id.desc())

    def _places(self, turns: Select[Event]) -> list[Target]:
        return [self._place_of(event) for event in self._tx.scalars(turns).all()]

    def _place_of(self, event: Event) -> Place:
        return Place(self._tx.get_one(Session, event.session_id), Turns(event.seq, event.seq))

    def _is_readable_memory(self) -> ColumnElement[bool]:
        """Match the scope's memories, and those that its briefing takes from its ancestors."""
        ancestor_ids = [scope.id for scope in self._reach.ancestors]
        is_inherited = Memory.scope_id.in_(ancestor_ids) & (Memory.trust == Trust.REVIEWED)
        is_inherited &= visibility.recallable(self._tx.now())
        return Memory.scope_id.in_(self._scope_ids) | is_inherited


def _starts_with(column: InstrumentedAttribute[str | None], start: str) -> ColumnElement[bool]:
    if len(start) < _MIN_PREFIX_CHARS:
        return column == start
    # Not LIKE, which ignores case on SQLite alone.
    return func.substr(column, 1, len(start)) == start


def _checked(place: Place, reference: Reference) -> Place:
    name = one_line(reference.name, _NAME_CHARS)
    last_seq = place.session.last_seq
    if place.session.purged_at:
        raise NotFound(f"The session {name} was purged.", code="session_purged")
    if place.turns and not 1 <= place.turns.first <= last_seq:
        message = f"{name} has no turn #{place.turns.first}. Its turns are #1 to #{last_seq}."
        raise NotFound(message, code="turn_not_found")
    return place


def _unknown(reference: Reference) -> NotFound:
    name = one_line(reference.name, _NAME_CHARS)
    if reference.turns:
        kinds = "session"
    else:
        kinds = reference.kind or "session, memory, proposal, checkpoint or commit"
    return NotFound(
        f"This repo has no {kinds} whose id is or starts with {name!r}. "
        "A reference looks like 7b0e5c1a#12, and `teamlore sessions` lists the conversations.",
        code="reference_not_found",
    )


def _no_session_named(tx: Tx, reach: Reach, turns: Turns) -> InvalidRequest:
    message = f"Put the session's id before {turns}. A briefing names it above its citations."
    newest = conversations.newest_first(tx, reach, HistoryFilter()).rows(tx, limit=1)
    for conversation in conversations.describe(tx, reach, newest):
        message += f" For the newest conversation, it is {conversation.short_id}{turns}."
    return InvalidRequest(message, code="ambiguous_reference")


def _ambiguous(
    tx: Tx, reach: Reach, reference: Reference, matches: Sequence[Target]
) -> InvalidRequest:
    lines = [f"{one_line(reference.name, _NAME_CHARS)!r} could mean any of these:"]
    for match in matches[:_MAX_CHOICES]:
        lines.append(f"  {one_line(_choice(tx, reach, match), _CHOICE_CHARS)}")
    if len(matches) > _MAX_CHOICES:
        lines.append("  and more")
    lines.append("Give more of the id.")
    return InvalidRequest("\n".join(lines), code="ambiguous_reference")


def _choice(tx: Tx, reach: Reach, match: Target) -> str:
    if isinstance(match, Memory):
        return f"memory {match.key}: {match.content}"
    if isinstance(match, Proposal):
        return f"proposal {match.uuid}: {match.content}"
    if isinstance(match, Checkpoint):
        return f"checkpoint {match.uuid}: {match.summary_short}"
    [conversation] = conversations.describe(tx, reach, [match.session])
    return f"{conversation.short_id}{match.turns or ''} {conversation.author}: {conversation.title}"
