"""Write checkpoints and find them."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import ColumnElement, bindparam, select

from teamlore.checkpoints.handoff import Draft, Handoff
from teamlore.checkpoints.models import CONTEXT_COMMIT, DISTILL, SNAPSHOT, Checkpoint
from teamlore.db.database import Tx
from teamlore.db.listing import Listing
from teamlore.evidence.models import Event, Session
from teamlore.ids import new_id
from teamlore.jobs.models import Job
from teamlore.scopes.models import ScopeIds
from teamlore.search import index
from teamlore.search.models import Source, Standing

# "Latest" is the newest event covered, not the last row written.
LATEST_FIRST = (Checkpoint.covers_to.desc(), Checkpoint.id.desc())
_LATEST_OF_SESSION = (
    select(Checkpoint)
    .where(Checkpoint.session_id == bindparam("session"))
    .order_by(Checkpoint.from_seq.desc())
    .limit(1)
)
_LATEST_ID = _LATEST_OF_SESSION.with_only_columns(Checkpoint.id).correlate(None).scalar_subquery()
_PROGRESS = (
    select(Session.distilled_seq, Checkpoint)
    .outerjoin(Checkpoint, Checkpoint.id == _LATEST_ID)
    .where(Session.id == bindparam("session"))
)


def add(
    tx: Tx, session: Session, window: Sequence[Event], draft: Draft, *, after_seq: int, job_id: str
) -> Checkpoint | None:
    """Store a window's checkpoint, and move the locked session past the window.

    Returns None, and stores nothing, if another job got there first. `after_seq` is where
    the session stood when the window was chosen. Erased turns may lie between that and the window.
    """
    first_event = window[0]
    last_event = window[-1]
    if after_seq != session.distilled_seq:
        return None

    previous = latest_of_session(tx, session.id) if session.distilled_seq else None
    covers_to = max(event.created_at for event in window)
    if previous:
        covers_to = max(covers_to, previous.covers_to)
    if session.last_event_at:
        # This is earlier only if a turn is dated in the future.
        covers_to = min(covers_to, session.last_event_at)
    checkpoint = Checkpoint(
        uuid=new_id(),
        scope_id=session.scope_id,
        session_id=session.id,
        from_seq=first_event.seq,
        through_seq=last_event.seq,
        covers_from=min(covers_to, *(event.created_at for event in window)),
        covers_to=covers_to,
        branch=last_event.branch,
        author=last_event.author,
        provider=draft.provider,
        job_id=job_id,
        summary_short=draft.summary_short,
        summary_text=draft.summary_text,
        handoff=draft.handoff.as_json(),
    )
    tx.add(checkpoint)

    session.distilled_seq = checkpoint.through_seq
    session.distilled_chars += sum(len(event.content) for event in window)
    session.distilled_at = tx.now()
    tx.flush()
    index.add(tx, session.scope_id, documents(checkpoint), session.job_options)
    return checkpoint


def documents(checkpoint: Checkpoint) -> list[index.Document]:
    """Describe a checkpoint for the search index, with one document for each paragraph."""
    if checkpoint.source != DISTILL:
        # Its sources are indexed already, so it would only add duplicate results.
        return []
    return [
        index.Document(
            source=Source.CHECKPOINT,
            source_id=checkpoint.id,
            text=paragraph,
            standing=Standing.DERIVED,
            speaker=checkpoint.author,
            at=checkpoint.covers_to,
            session_id=checkpoint.session_id,
        )
        for paragraph in checkpoint.summary_text.split("\n\n")
    ]


def latest_of_session(
    tx: Tx, session_id: int, *conditions: ColumnElement[bool]
) -> Checkpoint | None:
    """Find the session's last checkpoint, among those that meet the conditions."""
    statement = _LATEST_OF_SESSION
    if conditions:
        statement = statement.where(*conditions)
    return tx.scalar(statement, {"session": session_id})


def progress_of_session(tx: Tx, session_id: int) -> tuple[int, Checkpoint | None]:
    """Read how far a session is distilled, and its last checkpoint."""
    distilled_seq, latest = tx.execute(_PROGRESS, {"session": session_id}).one()
    return distilled_seq, latest


def result_of(tx: Tx, job: Job) -> Checkpoint | None:
    """Find the checkpoint that a distill or consolidate job produced, if any."""
    return tx.scalar(select(Checkpoint).where(Checkpoint.uuid == job.checkpoint_id))


def listing(
    scope_ids: ScopeIds, *, external_session_id: str | None, level: Literal[0, 1] | None
) -> Listing[Checkpoint]:
    """List distilled windows (level 0) and consolidations (level 1), the latest first."""
    statement = select(Checkpoint).where(
        Checkpoint.scope_id.in_(scope_ids), Checkpoint.source.not_in((SNAPSHOT, CONTEXT_COMMIT))
    )
    if external_session_id:
        statement = statement.join(Session).where(Session.external_id == external_session_id)
    if level == 0:
        statement = statement.where(Checkpoint.session_id.is_not(None))
    elif level == 1:
        statement = statement.where(Checkpoint.session_id.is_(None))
    return Listing(statement, first_by=Checkpoint.covers_to, by=Checkpoint.id, descending=True)


def handoff_of(checkpoint: Checkpoint) -> Handoff:
    return Handoff.model_validate(checkpoint.handoff)
