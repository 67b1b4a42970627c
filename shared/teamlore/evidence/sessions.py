"""Append evidence to sessions and read it back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import Executable, bindparam, insert, select

from teamlore.common.event_log import LOG_SESSION
from teamlore.common.json_types import JsonObject
from teamlore.common.limits import IDENTIFIER_CHARS
from teamlore.db.database import Tx, upsert
from teamlore.errors import NotFound
from teamlore.evidence import chain, typed
from teamlore.evidence.models import (
    HOT_SESSION,
    IS_KEPT,
    STANDING_SESSIONS,
    BranchTip,
    Event,
    EventRole,
    HotRow,
    Session,
)
from teamlore.ids import digest, new_id
from teamlore.jobs.models import Lane
from teamlore.search import index
from teamlore.search.models import Source, Standing

_STANDINGS: dict[str, Standing] = {
    EventRole.USER: Standing.PERSON,
    EventRole.ASSISTANT: Standing.ASSISTANT,
    EventRole.TOOL: Standing.TOOL,
}
_LOCK_BY_NAME = (
    select(Session)
    .filter_by(scope_id=bindparam("scope_id"), external_id=bindparam("external_id"))
    .with_for_update(key_share=True)
    .execution_options(populate_existing=True)
)
_INSERT_EVENTS = insert(Event).returning(Event.id)
_SEEN = select(Event.external_id).where(
    Event.session_id == bindparam("session"), Event.external_id.in_(bindparam("ids"))
)
_WINDOW = (
    select(Event)
    .where(Event.session_id == bindparam("session"))
    .where(Event.seq > bindparam("after"), Event.seq <= bindparam("through"), IS_KEPT)
    .order_by(Event.seq)
)


@dataclass(frozen=True)
class NewEvent:
    role: EventRole
    content: str
    external_id: str | None = None
    created_at: datetime | None = None
    details: JsonObject | None = None
    kind: str | None = None


def find(tx: Tx, scope_id: int, external_id: str) -> Session | None:
    return tx.scalar(select(Session).filter_by(scope_id=scope_id, external_id=external_id))


def unknown_session(external_id: str) -> NotFound:
    return NotFound(f"This scope has no session {external_id!r}.", code="session_not_found")


def lock(tx: Tx, session_id: int) -> Session:
    tx.flush()
    return tx.get_one(
        Session, session_id, with_for_update={"key_share": True}, populate_existing=True
    )


def lock_or_create(tx: Tx, scope_id: int, external_id: str, author: str) -> Session:
    identity = {"scope_id": scope_id, "external_id": external_id}
    if session := tx.scalar(_LOCK_BY_NAME, identity):
        return session
    tx.rows_changed(_creating(tx.on_sqlite), **identity, author=author, lane=Lane.LIVE)
    return tx.scalars(_LOCK_BY_NAME, identity).one()


@cache
def _creating(on_sqlite: bool) -> Executable:
    return upsert(Session, on_sqlite).on_conflict_do_nothing()


@cache
def _moving_tip(on_sqlite: bool) -> Executable:
    new = upsert(BranchTip, on_sqlite)
    return new.on_conflict_do_update(
        index_elements=["session_id", "branch"],
        set_={"seq": new.excluded.seq, "at": new.excluded.at},
    )


def append(
    tx: Tx, session: Session, fresh: Sequence[NewEvent], *, author: str, branch: str | None
) -> None:
    """Add to the locked session what `unseen` has let through."""
    now = tx.now()
    session.author, session.branch, session.appended_at = author, branch or session.branch, now
    rows = [_chain_on(session, event, now) for event in fresh]
    session.chars += sum(len(event.content) for event in fresh)
    newest = max(row["created_at"] for row in rows)
    session.last_event_at = max(newest, session.last_event_at or newest)

    if session.external_id in STANDING_SESSIONS:
        session.distilled_seq, session.distilled_chars = session.last_seq, session.chars
    elif session.branch:
        tip = {"seq": session.last_seq, "at": session.last_event_at, "scope_id": session.scope_id}
        tx.rows_changed(
            _moving_tip(tx.on_sqlite), session_id=session.id, branch=session.branch, **tip
        )
    ids = sorted(tx.connection().scalars(_INSERT_EVENTS, rows))
    documents = [document(row | {"id": id_}) for row, id_ in zip(rows, ids, strict=True)]
    if session.external_id == LOG_SESSION:
        typed.track_risks(tx, session.id, rows)
    elif session.external_id == HOT_SESSION:
        hot = [{"seq": row["seq"], "content_hash": digest(row["content"])} for row in rows]
        tx.connection().execute(insert(HotRow).values(session_id=session.id, seen_at=now), hot)
    index.add(tx, session.scope_id, documents, session.job_options)


def document(event: Mapping[str, Any]) -> index.Document:
    """From an event's columns."""
    speaker, standing = (event["details"] or {}).get("speaker"), _STANDINGS[event["role"]]
    if isinstance(speaker, str) and speaker.strip():
        standing = Standing.PERSON
    else:
        speaker = event["author"]
    about = standing, speaker[:IDENTIFIER_CHARS], event["created_at"], event["session_id"]
    return index.Document(Source.EVIDENCE, event["id"], typed.searchable(event), *about)


def window(tx: Tx, session_id: int, after_seq: int, through_seq: int) -> list[Event]:
    bounds = {"session": session_id, "after": after_seq, "through": through_seq}
    return list(tx.scalars(_WINDOW, bounds))


def unseen(tx: Tx, session: Session, events: Sequence[NewEvent]) -> list[NewEvent]:
    if session.purged_at:
        return []
    given = [event.external_id for event in events if event.external_id]
    seen = set()
    if given and session.last_seq:
        seen = set(tx.connection().scalars(_SEEN, {"session": session.id, "ids": given}))
    fresh = []
    for event in events:
        if event.external_id not in seen:
            fresh.append(event)
        if event.external_id:
            seen.add(event.external_id)
    return fresh


def _chain_on(session: Session, event: NewEvent, now: datetime) -> dict[str, Any]:
    uuid = new_id()
    session.last_seq += 1
    row = chain.seal(
        {
            "uuid": uuid,
            "session_id": session.id,
            "seq": session.last_seq,
            "external_id": event.external_id or uuid,
            "kind": event.kind or ("fact" if event.role is EventRole.TOOL else "message"),
            "role": event.role,
            "content": event.content,
            "details": event.details or None,
            "author": session.author,
            "branch": session.branch,
            "created_at": event.created_at or now,
        },
        session.chain_head,
    )
    session.chain_head = row["hash"]
    return row
