"""Append evidence to sessions and read it back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from sqlalchemy import Executable, bindparam, insert, select

from teamlore.common import erased_spellings, facts, leaked_text
from teamlore.common.json_types import JsonObject
from teamlore.common.limits import IDENTIFIER_CHARS
from teamlore.db.database import Tx, upsert
from teamlore.db.listing import Listing
from teamlore.errors import Conflict, NotFound
from teamlore.evidence import chain, edits, erased_texts, feeds, forgotten, typed
from teamlore.evidence.models import IS_KEPT, BranchTip, Event, EventColumns, EventRole, Session
from teamlore.ids import new_id
from teamlore.jobs.models import Lane
from teamlore.search import index
from teamlore.search.models import Source, Standing

_STANDING_BY_ROLE: dict[str, Standing] = {
    EventRole.USER: Standing.PERSON,
    EventRole.ASSISTANT: Standing.ASSISTANT,
    EventRole.TOOL: Standing.TOOL,
}

# A clock that is off by less than this may only be in the wrong time zone.
_CLOCK_ERROR = timedelta(days=1)

# These statements are built once, because every append or distill runs them.
_BY_EXTERNAL_ID = select(Session).filter_by(
    scope_id=bindparam("scope_id"), external_id=bindparam("external_id")
)
# `key_share=True` gives FOR NO KEY UPDATE, which does not block inserts that refer to the session.
_LOCK_BY_EXTERNAL_ID = _BY_EXTERNAL_ID.with_for_update(key_share=True).execution_options(
    populate_existing=True
)
_INSERT_EVENTS = insert(Event).returning(Event.id)
_STORED_IDS = select(Event.external_id).where(
    Event.session_id == bindparam("session"), Event.external_id.in_(bindparam("ids"))
)
_WINDOW = (
    select(Event)
    .where(Event.session_id == bindparam("session"))
    .where(Event.seq > bindparam("after"), Event.seq <= bindparam("through"), IS_KEPT)
    .order_by(Event.seq)
)


@cache
def _insert_session_statement(on_sqlite: bool) -> Executable:
    return upsert(Session, on_sqlite).on_conflict_do_nothing()


@cache
def _move_tip_statement(on_sqlite: bool) -> Executable:
    statement = upsert(BranchTip, on_sqlite)
    return statement.on_conflict_do_update(
        index_elements=["session_id", "branch"],
        set_={"seq": statement.excluded.seq, "at": statement.excluded.at},
    )


@dataclass(frozen=True)
class NewEvent:
    """An event to append. Its id, time and kind are filled in if they are left out."""

    role: EventRole
    content: str
    external_id: str | None = None
    created_at: datetime | None = None
    details: JsonObject | None = None
    kind: str | None = None

    @classmethod
    def copy_of(cls, event: Event) -> "NewEvent":
        return cls(
            role=EventRole(event.role),
            content=event.content,
            external_id=event.external_id,
            created_at=event.created_at,
            details=event.details,
            kind=event.kind,
        )


def find(tx: Tx, scope_id: int, external_id: str) -> Session | None:
    return tx.scalar(_BY_EXTERNAL_ID, {"scope_id": scope_id, "external_id": external_id})


def unknown_session(external_id: str) -> NotFound:
    return NotFound(f"This scope has no session {external_id!r}.", code="session_not_found")


def lock(tx: Tx, session_id: int) -> Session:
    """Lock a session's row, and reload it."""
    # The reload would overwrite changes that are not flushed yet.
    tx.flush()
    return tx.get_one(
        Session, session_id, with_for_update={"key_share": True}, populate_existing=True
    )


def lock_or_create(tx: Tx, scope_id: int, external_id: str, author: str) -> Session:
    """Lock a session's row, and create it first if there is none. Two callers get the same one.

    A conversation that was forgotten is created as purged.
    """
    identity = {"scope_id": scope_id, "external_id": external_id}
    if session := tx.scalar(_LOCK_BY_EXTERNAL_ID, identity):
        return session
    is_forgotten = forgotten.is_barred(tx, author, external_id, scope_id)
    tx.execute_and_count(
        _insert_session_statement(tx.on_sqlite),
        scope_id=scope_id,
        external_id=external_id,
        author=author,
        lane=Lane.LIVE,
        purged_at=tx.now() if is_forgotten else None,
    )
    return tx.scalars(_LOCK_BY_EXTERNAL_ID, identity).one()


def unseen(tx: Tx, session: Session, events: Sequence[NewEvent]) -> list[NewEvent]:
    """Drop the events whose id is in the session, or earlier in the list.

    If the session is purged, drop all of them.
    """
    if session.purged_at:
        return []
    ids = [event.external_id for event in events if event.external_id]
    seen: set[str] = set()
    if ids and session.last_seq:
        seen.update(tx.connection().scalars(_STORED_IDS, {"session": session.id, "ids": ids}))

    fresh = []
    for event in events:
        if event.external_id not in seen:
            fresh.append(event)
        if event.external_id:
            seen.add(event.external_id)
    return fresh


def without_erased_text(tx: Tx, events: Sequence[NewEvent]) -> list[NewEvent]:
    """Put a marker in the place of each string that an operator has erased."""
    if not erased_texts.load(tx):
        return list(events)
    return [
        replace(event, content=_erased(tx, event.content), details=_erased(tx, event.details))
        for event in events
    ]


def _erased(tx: Tx, value: Any) -> Any:
    erase = partial(erased_spellings.erase_from, known=erased_texts.load(tx))
    return leaked_text.in_every_string(value, erase)


def append(
    tx: Tx, session: Session, fresh: Sequence[NewEvent], *, author: str, branch: str | None
) -> None:
    """Store and index one or more events in a locked session. Pass them through `unseen` first."""
    now = tx.now()
    session.author = author
    session.branch = _erased(tx, branch) or session.branch
    session.appended_at = now
    rows = [_extend_chain(session, event, now) for event in without_erased_text(tx, fresh)]
    # RETURNING has no guaranteed order, but ids rise in the order of the rows.
    event_ids = sorted(tx.connection().scalars(_INSERT_EVENTS, rows))

    if session.is_feed:
        feeds.track(tx, session, rows)
    else:
        edits.track(tx, session, rows)
        if session.branch:
            _move_branch_tip(tx, session)

    documents = [
        document({**row, "id": event_id}) for row, event_id in zip(rows, event_ids, strict=True)
    ]
    index.add(tx, session.scope_id, documents, session.job_options)


def _extend_chain(session: Session, event: NewEvent, now: datetime) -> EventColumns:
    """Make the event the session's last, and return the row to insert for it."""
    uuid = new_id()
    created_at = event.created_at or now
    default_kind = "fact" if event.role is EventRole.TOOL else "message"
    columns = {
        "uuid": uuid,
        "session_id": session.id,
        "seq": session.last_seq + 1,
        "external_id": event.external_id or uuid,
        "kind": event.kind or default_kind,
        "role": event.role,
        "content": event.content,
        "details": event.details or None,
        "author": session.author,
        "branch": session.branch,
        "created_at": created_at,
    }
    row = chain.seal(columns, session.chain_head)

    session.last_seq = row["seq"]
    session.chain_head = row["hash"]
    session.chars += len(event.content)
    happened_at = _believable_time(session, created_at, now)
    if session.last_event_at is None or happened_at > session.last_event_at:
        session.last_event_at = happened_at
    _note_if_one_shot(session, event)
    return row


def _believable_time(session: Session, created_at: datetime, now: datetime) -> datetime:
    """Correct a time in the future, or one wrong clock would keep its session the newest."""
    if session.lane == Lane.BULK and created_at > now + _CLOCK_ERROR:
        # A backfilled turn is of unknown age, and must not hide today's work.
        return now - _CLOCK_ERROR
    return min(created_at, now)


def _note_if_one_shot(session: Session, event: NewEvent) -> None:
    if event.role is EventRole.USER:
        is_first_prompt = session.is_one_shot is None
        details = event.details or {}
        session.is_one_shot = is_first_prompt and details.get("scripted") is True
    elif session.is_one_shot and isinstance(facts.fact_in(event.details), facts.FileChanged):
        session.is_one_shot = False


def _move_branch_tip(tx: Tx, session: Session) -> None:
    tx.execute_and_count(
        _move_tip_statement(tx.on_sqlite),
        session_id=session.id,
        branch=session.branch,
        scope_id=session.scope_id,
        seq=session.last_seq,
        at=session.last_event_at,
    )


def document(event: EventColumns) -> index.Document:
    """Describe an event for the search index. One with a `speaker` ranks as a person's."""
    details = event["details"] or {}
    speaker = details.get("speaker")
    if isinstance(speaker, str) and speaker.strip():
        standing = Standing.PERSON
    else:
        speaker = event["author"]
        standing = _STANDING_BY_ROLE[event["role"]]
    return index.Document(
        source=Source.EVIDENCE,
        source_id=event["id"],
        text=typed.searchable_text(event),
        standing=standing,
        speaker=speaker[:IDENTIFIER_CHARS],
        at=event["created_at"],
        session_id=event["session_id"],
    )


def window(tx: Tx, session_id: int, after_seq: int, through_seq: int) -> list[Event]:
    """Read the events with `after_seq` < seq <= `through_seq`, in order, without erased ones."""
    bounds = {"session": session_id, "after": after_seq, "through": through_seq}
    return list(tx.scalars(_WINDOW, bounds))


def event_listing(session: Session | None, from_seq: int) -> Listing[Event]:
    """List a session's events in order, without erased ones. With no session, the list is empty."""
    session_ids = [session.id] if session else []
    events = select(Event).where(Event.session_id.in_(session_ids), Event.seq >= from_seq, IS_KEPT)
    return Listing(events, by=Event.seq)


def update_working_context(tx: Tx, session: Session, changes: JsonObject) -> None:
    """Set these keys in a locked session's working context. The others stay."""
    if session.purged_at:
        raise Conflict("This session was purged.", code="session_purged")
    earlier = session.working_context or {}
    changes = _erased(tx, changes)
    session.working_context = {**earlier, **changes, "updatedAt": tx.now().isoformat()}
