"""Decide when the judge runs, and which paragraphs it reads.

A backfill's paragraphs are judged apart from the others, on its batch's account.
"""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, bindparam, exists, func, select, tuple_, update

from teamlore.checkpoints.scheduling import IDLE_SECONDS
from teamlore.common.lessons import COMMITS_SESSION
from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx, in_batches
from teamlore.evidence.models import Event, Session
from teamlore.jobs import ledger
from teamlore.jobs.models import UNFINISHED, Job, JobStatus, Lane
from teamlore.jobs.payloads import Distill, Judge, Learn
from teamlore.lessons.filtering import Kept
from teamlore.lessons.models import IS_UNJUDGED, KeptParagraph
from teamlore.lessons.paragraphs import Voice
from teamlore.memories import store as memories
from teamlore.scopes.models import ScopeIds
from teamlore.spend import batches

# No batch has more paragraphs than this, however short they are.
_MAX_PARAGRAPHS = 800
# After a job has failed, no other is submitted by itself for this long.
_PAUSE_SECONDS = 86_400
# An upload that has been silent for this long is taken to be complete.
_UPLOAD_GAP_SECONDS = 2
# A conversation that goes on may still take back what it has said.
_IS_AT_REST = (
    (Session.flush_seq >= KeptParagraph.seq)
    | (Session.appended_at < db_now(-IDLE_SECONDS))
    | (Session.external_id == COMMITS_SESSION)
)
_KEY = tuple_(KeptParagraph.session_id, KeptParagraph.seq, KeptParagraph.position)
_HAS_FAILED = (Job.status == JobStatus.FAILED) & (Job.finished_at > db_now(-_PAUSE_SECONDS))
_JOB_IS_IN_THE_WAY = select(
    exists().where(
        Job.scope_id == bindparam("scope"),
        Job.kind == Judge.kind,
        Job.batch_id.is_not_distinct_from(bindparam("batch", type_=Job.batch_id.type)),
        Job.status.in_(UNFINISHED) | _HAS_FAILED,
    )
)


def schedule(tx: Tx, scope_id: int, options: ledger.JobOptions, job: Judge | None = None) -> None:
    """Submit a job for a locked scope, if paragraphs are due and no job is under way."""
    batch_id = options.batch_id
    # The cheap question comes first, since a busy scope nearly always has a job under way.
    if tx.scalar(_JOB_IS_IN_THE_WAY, {"scope": scope_id, "batch": batch_id}):
        return
    if not tx.scalar(select(_due(scope_id, batch_id).exists())):
        return
    if batches.is_cancelled(tx, batch_id):
        return
    # Jobs with one work key never run together, so each sees what the one before has written.
    work_key = f"{Judge.kind}:{scope_id}"
    ledger.submit(tx, job or Judge(), options, scope_id=scope_id, work_key=work_key)


def schedule_backlog(database: Database) -> None:
    """Submit the jobs that are missing, as when a model has just been set."""
    waiting = select(KeptParagraph.scope_id, Session.batch_id).join(Session).where(IS_UNJUDGED)
    with database.read() as tx:
        owners = tx.execute(waiting.where(_IS_AT_REST).distinct()).all()
    for scope_id, batch_id in owners:
        with database.write() as tx:
            memories.lock_scope(tx, scope_id)
            schedule(tx, scope_id, ledger.JobOptions(lane=Lane.BULK, batch_id=batch_id))


def next_paragraphs(tx: Tx, scope_id: int, batch_id: str | None, max_chars: int) -> list[Kept]:
    """Read the oldest due paragraphs that fit."""
    is_its_turn = (Event.session_id == KeptParagraph.session_id) & (Event.seq == KeptParagraph.seq)
    rows = tx.execute(
        _due(scope_id, batch_id)
        .add_columns(Event)
        .join_from(KeptParagraph, Event, is_its_turn)
        .order_by(Session.last_event_at, Session.id, KeptParagraph.seq, KeptParagraph.position)
        .limit(_MAX_PARAGRAPHS)
    ).all()
    paragraphs: list[Kept] = []
    room = max_chars
    for row, turn in rows:
        room -= len(row.text) + len(row.context)
        if room < 0 and paragraphs:
            break
        voice = Voice(row.voice)
        paragraphs.append(Kept(turn, row.position, voice, row.text, row.context, row.score))
    return paragraphs


def more_is_coming(tx: Tx, scope_id: int, batch_id: str | None) -> bool:
    """Say whether a backfill is still being uploaded or read."""
    if batch_id is None:
        return False
    is_working = _jobs_of(scope_id, batch_id, Distill.kind, Learn.kind) & Job.status.in_(
        (JobStatus.QUEUED, JobStatus.RUNNING)
    )
    is_uploading = (Session.batch_id == batch_id) & (
        Session.appended_at > db_now(-_UPLOAD_GAP_SECONDS)
    )
    return bool(tx.scalar(select(exists().where(is_working) | exists().where(is_uploading))))


def mark_judged(tx: Tx, paragraphs: Sequence[Kept]) -> bool:
    """Mark paragraphs as judged. Return False if any has been erased since it was read."""
    keys = [(kept.turn.session_id, kept.turn.seq, kept.position) for kept in paragraphs]
    marked = 0
    for some_keys in in_batches(keys):
        marking = update(KeptParagraph).where(_KEY.in_(some_keys)).values(judged_at=db_now())
        marked += tx.execute_and_count(marking)
    return marked == len(keys)


def count_unjudged(tx: Tx, scope_ids: ScopeIds) -> int:
    unjudged = select(func.count()).where(KeptParagraph.scope_id.in_(scope_ids), IS_UNJUDGED)
    return tx.execute(unjudged).scalar_one()


def _due(scope_id: int, batch_id: str | None) -> Select[KeptParagraph]:
    # A cancelled job holds back the conversations that it would have read, until they go on.
    was_cancelled = exists().where(
        _jobs_of(scope_id, batch_id, Judge.kind),
        Job.status == JobStatus.CANCELLED,
        Job.finished_at >= Session.appended_at,
    )
    return (
        select(KeptParagraph)
        .join_from(KeptParagraph, Session)
        .where(KeptParagraph.scope_id == scope_id, IS_UNJUDGED)
        .where(Session.batch_id == batch_id, _IS_AT_REST, ~was_cancelled)
    )


def _jobs_of(scope_id: int, batch_id: str | None, *kinds: str) -> ColumnElement[bool]:
    return (Job.scope_id == scope_id) & (Job.batch_id == batch_id) & Job.kind.in_(kinds)
