"""Summarise a time window of checkpoints as one. It reads no turns and writes no memory."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated

from pydantic import BaseModel
from sqlalchemy import select

from teamlore.checkpoints import store
from teamlore.checkpoints.handoff import Draft, Handoff, Note, OpenItem
from teamlore.checkpoints.models import DISTILL, Checkpoint
from teamlore.checkpoints.next_steps import open_work
from teamlore.checkpoints.rules.distiller import PROVIDER
from teamlore.common.redaction import redact
from teamlore.common.text import counted, one_line, shorten, storable
from teamlore.db.database import Database, Tx
from teamlore.evidence.models import Session
from teamlore.ids import digest, new_id
from teamlore.jobs import ledger
from teamlore.jobs.kinds import Consolidate
from teamlore.jobs.models import Job, Lane
from teamlore.memories import lineage
from teamlore.providers.chat import Chat
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.search import index

LEAST_CHECKPOINTS = 2
# A backfill of older days is not worth consolidating unasked.
_DAYS_BACK = 7
_NOTES_KEPT = 30
_DAY = timedelta(days=1)
_SOURCES = {_DAY: "daily_consolidation", 7 * _DAY: "weekly_consolidation"}


class Period(BaseModel):
    summary: Annotated[str, asking_for(maxLength=1_500)]


QUESTION = StructuredPrompt(
    "You summarise a period of a software team's work from notes on its sessions. Reply with one "
    'JSON object: {"summary": a paragraph on what was done, what was decided and what is open}. '
    "Say nothing that the notes do not.",
    Period,
)


def day_window(day: date, session_id: str | None = None) -> Consolidate:
    start = datetime.combine(day, time(), UTC)
    return Consolidate(session_id=session_id, covers_from=start, covers_to=start + _DAY)


def prefix(session_id: str | None) -> str:
    return f"thread:{session_id} " if session_id else "repo "


def reference(window: Consolidate) -> str:
    span = f"{window.covers_from.isoformat()}/{window.covers_to.isoformat()}"
    return prefix(window.session_id) + span


def existing(tx: Tx, scope_id: int, window: Consolidate) -> Checkpoint | None:
    return tx.scalar(select(Checkpoint).filter_by(scope_id=scope_id, source_ref=reference(window)))


def latest(tx: Tx, scope_id: int, session_id: str | None) -> Checkpoint | None:
    of_target = Checkpoint.source_ref.startswith(prefix(session_id), autoescape=True)
    found = select(Checkpoint).filter_by(scope_id=scope_id).where(of_target)
    return tx.scalar(found.order_by(*store.LATEST_FIRST).limit(1))


def sources(tx: Tx, scope_id: int, window: Consolidate) -> list[Checkpoint]:
    """Oldest first. Of too many, the newest."""
    found = select(Checkpoint).filter_by(scope_id=scope_id, source=DISTILL)
    found = found.where(Checkpoint.covers_to >= window.covers_from)
    found = found.where(Checkpoint.covers_to < window.covers_to)
    if window.session_id:
        found = found.join(Session).where(Session.external_id == window.session_id)
    newest = found.order_by(*store.LATEST_FIRST).limit(window.max_checkpoints)
    return list(tx.scalars(newest))[::-1]


def submit(tx: Tx, scope_id: int, window: Consolidate, lane: Lane) -> Job:
    """One job for a window, until its checkpoints change."""
    covered = " ".join(each.uuid for each in sources(tx, scope_id, window))
    options = ledger.JobOptions(lane=lane, idempotency_key=digest(f"{reference(window)} {covered}"))
    repeat = ledger.find_repeat(tx, window.kind, options, scope_id=scope_id)
    return repeat or ledger.submit(tx, window, options, scope_id=scope_id)


def submit_finished_days(database: Database) -> None:
    with database.read() as tx:
        today = day_window(tx.now().date()).covers_from
        recent = tx.execute(
            select(Checkpoint.scope_id, Checkpoint.covers_to, Session.external_id)
            .join(Session)
            .where(Checkpoint.covers_to >= today - _DAYS_BACK * _DAY, Checkpoint.covers_to < today)
        )
        counts = Counter(
            (scope_id, at.date(), target)
            for scope_id, at, session_id in recent
            for target in (None, session_id)
        )
        windows = [
            (scope_id, window)
            for (scope_id, day, target), count in counts.items()
            if count >= LEAST_CHECKPOINTS
            and not existing(tx, scope_id, window := day_window(day, target))
        ]
    for scope_id, window in windows:
        with database.write() as tx:
            submit(tx, scope_id, window, Lane.BULK)


def summarise(covered: Sequence[Checkpoint], max_chars: int, chat: Chat | None) -> Draft:
    # A session's last handoff carries its earlier ones forward.
    last = {each.session_id: each for each in covered}.values()
    handoffs = [store.handoff_of(each) for each in last]
    decisions = dict.fromkeys(note.text for each in handoffs for note in each.decisions)
    todos = dict.fromkeys(note.text for each in handoffs for note in open_work(each))
    share = max_chars // len(covered)
    text = "\n\n".join(shorten(f"{each.author}: {each.summary_text}", share) for each in covered)
    topics = "; ".join(dict.fromkeys(one_line(each.summary_short, 80) for each in last))
    if chat:
        text = redact(storable(QUESTION.ask(chat, text).summary)) or text
    return Draft(
        provider=chat.model.name if chat else PROVIDER,
        summary_short=one_line(f"{counted(len(last), 'session')}: {topics}", 200),
        summary_text=shorten(text, max_chars),
        handoff=Handoff(
            decisions=[Note(text=each, seq=0) for each in decisions][-_NOTES_KEPT:],
            todos=[OpenItem(text=each, seq=0) for each in todos][-_NOTES_KEPT:],
        ),
        suggestions=[],
    )


def add(
    tx: Tx, window: Consolidate, covered: Sequence[Checkpoint], draft: Draft, job_id: str
) -> Checkpoint:
    scope_id, source_ids = covered[0].scope_id, [each.uuid for each in covered]
    index.lock_scope(tx, scope_id)
    if earlier := existing(tx, scope_id, window):
        return earlier
    checkpoint = Checkpoint(
        uuid=new_id(),
        scope_id=scope_id,
        source=_SOURCES.get(window.covers_to - window.covers_from, "topic_batch"),
        source_ref=reference(window),
        details={"sessionId": window.session_id, "sourceCheckpointIds": source_ids},
        from_seq=0,
        through_seq=0,
        covers_from=window.covers_from,
        covers_to=window.covers_to,
        author="consolidation",
        job_id=job_id,
        handoff=draft.handoff.as_json(),
        **draft.model_dump(include={"provider", "summary_short", "summary_text"}, by_alias=False),
    )
    tx.add(checkpoint)
    tx.flush()
    lineage.record(tx, checkpoint.uuid, source_ids)
    return checkpoint
