"""Summarise a time window of checkpoints as one. It reads no turns and writes no memory.

A window is the payload of its job, `Consolidate`. It covers one session, or the whole repo.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, NamedTuple

from pydantic import BaseModel
from sqlalchemy import select

from teamlore.checkpoints import store
from teamlore.checkpoints.handoff import SHORT_SUMMARY_CHARS, Draft, Handoff, Note, OpenItem
from teamlore.checkpoints.models import DISTILL, Checkpoint
from teamlore.checkpoints.next_steps import open_work
from teamlore.checkpoints.rules import distiller
from teamlore.common.redaction import redact
from teamlore.common.text import counted, one_line, shorten, storable
from teamlore.db.database import Database, Tx
from teamlore.evidence.models import Session
from teamlore.ids import digest, new_id
from teamlore.jobs import ledger
from teamlore.jobs.models import Job, Lane
from teamlore.jobs.payloads import Consolidate
from teamlore.memories import lineage
from teamlore.providers.chat import Chat
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.search import index

MIN_CHECKPOINTS = 2
DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
# Days older than this, as from a backfill, are consolidated only on request.
_LOOK_BACK = WEEK
_MAX_NOTES = 30
_TOPIC_CHARS = 80
_SOURCE_BY_DURATION = {DAY: "daily_consolidation", WEEK: "weekly_consolidation"}
_CUSTOM_SOURCE = "topic_batch"


class Period(BaseModel):
    """A model's reply about a window."""

    summary: Annotated[str, asking_for(maxLength=1_500)]


_PROMPT = StructuredPrompt(
    "You summarise a period of a software team's work from notes on its sessions. Reply with one "
    'JSON object: {"summary": a paragraph on what was done, what was decided and what is open}. '
    "Say nothing that the notes do not.",
    Period,
)


class _Day(NamedTuple):
    """A day's work in one session or, with no session, in the whole scope."""

    scope_id: int
    day: date
    session_id: str | None

    @property
    def window(self) -> Consolidate:
        start = start_of(self.day)
        return Consolidate(session_id=self.session_id, covers_from=start, covers_to=start + DAY)


def start_of(day: date) -> datetime:
    """Return the day's first moment, in UTC."""
    return datetime.combine(day, time(), UTC)


def _source_ref_prefix(session_id: str | None) -> str:
    return f"thread:{session_id} " if session_id else "repo "


def _source_ref(window: Consolidate) -> str:
    """Name a window. A scope has at most one checkpoint of each name."""
    span = f"{window.covers_from.isoformat()}/{window.covers_to.isoformat()}"
    return _source_ref_prefix(window.session_id) + span


def existing(tx: Tx, scope_id: int, window: Consolidate) -> Checkpoint | None:
    """Find the consolidation of exactly this window."""
    statement = select(Checkpoint).filter_by(scope_id=scope_id, source_ref=_source_ref(window))
    return tx.scalar(statement)


def latest(tx: Tx, scope_id: int, session_id: str | None) -> Checkpoint | None:
    """Find the latest consolidation of a session or, if none is named, of the whole repo."""
    return tx.scalar(
        select(Checkpoint)
        .filter_by(scope_id=scope_id)
        .where(Checkpoint.source_ref.startswith(_source_ref_prefix(session_id), autoescape=True))
        .order_by(*store.LATEST_FIRST)
        .limit(1)
    )


def sources(tx: Tx, scope_id: int, window: Consolidate) -> list[Checkpoint]:
    """List the newest `max_checkpoints` checkpoints in a window, oldest first."""
    statement = (
        select(Checkpoint)
        .filter_by(scope_id=scope_id, source=DISTILL)
        .where(Checkpoint.covers_to >= window.covers_from, Checkpoint.covers_to < window.covers_to)
    )
    if window.session_id:
        statement = statement.join(Session).where(Session.external_id == window.session_id)
    statement = statement.order_by(*store.LATEST_FIRST).limit(window.max_checkpoints)
    return list(reversed(tx.scalars(statement).all()))


def submit(tx: Tx, scope_id: int, window: Consolidate, lane: Lane) -> Job:
    """Submit a job for the window. Until its checkpoints change, this gives the same job."""
    source_ids = " ".join(checkpoint.uuid for checkpoint in sources(tx, scope_id, window))
    key = digest(f"{_source_ref(window)} {source_ids}")
    options = ledger.JobOptions(lane=lane, idempotency_key=key)
    if repeat := ledger.find_repeat(tx, window.kind, options, scope_id=scope_id):
        return repeat
    return ledger.submit(tx, window, options, scope_id=scope_id)


def submit_finished_days(database: Database) -> None:
    """Submit the recent days that are over and not consolidated, each in its own transaction."""
    with database.read() as tx:
        due_days = [
            day
            for day, count in _count_recent_checkpoints(tx).items()
            if count >= MIN_CHECKPOINTS and not existing(tx, day.scope_id, day.window)
        ]
    for day in due_days:
        with database.write() as tx:
            submit(tx, day.scope_id, day.window, Lane.BULK)


def _count_recent_checkpoints(tx: Tx) -> Counter[_Day]:
    """Count the checkpoints of the days before today, for each scope and for each session."""
    today = start_of(tx.now().date())
    recent = (
        select(Checkpoint.scope_id, Checkpoint.covers_to, Session.external_id)
        .join(Session)
        .where(Checkpoint.covers_to >= today - _LOOK_BACK, Checkpoint.covers_to < today)
    )
    counts: Counter[_Day] = Counter()
    for scope_id, covers_to, session_id in tx.execute(recent):
        # Once for the whole scope, and once for the session.
        counts[_Day(scope_id, covers_to.date(), None)] += 1
        counts[_Day(scope_id, covers_to.date(), session_id)] += 1
    return counts


def summarise(covered: Sequence[Checkpoint], max_chars: int, chat: Chat | None) -> Draft:
    """Draft the summary of checkpoints, given oldest first. With no model, join their summaries."""
    chars_each = max_chars // len(covered)
    text = "\n\n".join(
        shorten(f"{checkpoint.author}: {checkpoint.summary_text}", chars_each)
        for checkpoint in covered
    )
    if chat:
        reply = _PROMPT.ask(chat, text)
        text = redact(storable(reply.summary)) or text

    # A handoff is cumulative, so only the last checkpoint of each session is needed.
    last_by_session = {checkpoint.session_id: checkpoint for checkpoint in covered}
    last_checkpoints = list(last_by_session.values())
    return Draft(
        provider=chat.model.name if chat else distiller.PROVIDER,
        summary_short=_list_topics(last_checkpoints),
        summary_text=shorten(text, max_chars),
        handoff=_join_handoffs(last_checkpoints),
        suggestions=[],
    )


def _list_topics(checkpoints: Sequence[Checkpoint]) -> str:
    """Say in a line what sessions were about, given one checkpoint of each."""
    topics = [one_line(checkpoint.summary_short, _TOPIC_CHARS) for checkpoint in checkpoints]
    distinct_topics = "; ".join(dict.fromkeys(topics))
    session_count = counted(len(checkpoints), "session")
    return one_line(f"{session_count}: {distinct_topics}", SHORT_SUMMARY_CHARS)


def _join_handoffs(checkpoints: Sequence[Checkpoint]) -> Handoff:
    """Gather decisions and open work. They come from several sessions, so each `seq` is 0."""
    decisions: list[Note] = []
    todos: list[Note] = []
    for checkpoint in checkpoints:
        handoff = store.handoff_of(checkpoint)
        decisions += handoff.decisions
        todos += open_work(handoff)
    return Handoff(
        decisions=[Note(text=text, seq=0) for text in _last_distinct_texts(decisions)],
        todos=[OpenItem(text=text, seq=0) for text in _last_distinct_texts(todos)],
    )


def _last_distinct_texts(notes: Sequence[Note]) -> list[str]:
    texts = list(dict.fromkeys(note.text for note in notes))
    return texts[-_MAX_NOTES:]


def add(
    tx: Tx, window: Consolidate, covered: Sequence[Checkpoint], draft: Draft, job_id: str
) -> Checkpoint:
    """Store a window's consolidation. If another job got there first, return that one."""
    scope_id = covered[0].scope_id
    index.lock_scope(tx, scope_id)
    if earlier := existing(tx, scope_id, window):
        return earlier

    source_ids = [checkpoint.uuid for checkpoint in covered]
    checkpoint = Checkpoint(
        uuid=new_id(),
        scope_id=scope_id,
        source=_SOURCE_BY_DURATION.get(window.covers_to - window.covers_from, _CUSTOM_SOURCE),
        source_ref=_source_ref(window),
        details={"sessionId": window.session_id, "sourceCheckpointIds": source_ids},
        from_seq=0,
        through_seq=0,
        covers_from=window.covers_from,
        covers_to=window.covers_to,
        author="consolidation",
        provider=draft.provider,
        job_id=job_id,
        summary_short=draft.summary_short,
        summary_text=draft.summary_text,
        handoff=draft.handoff.as_json(),
    )
    tx.add(checkpoint)
    tx.flush()
    lineage.record(tx, checkpoint.uuid, source_ids)
    return checkpoint
