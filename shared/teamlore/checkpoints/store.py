"""Write checkpoints and find them."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, bindparam, select

from teamlore.checkpoints.handoff import Draft, Handoff
from teamlore.checkpoints.models import DISTILL, Checkpoint
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, Session
from teamlore.ids import new_id
from teamlore.search import index
from teamlore.search.models import Source, Standing

# "Latest" is the newest event covered, not the last row written.
LATEST_FIRST = (Checkpoint.covers_to.desc(), Checkpoint.id.desc())
_LATEST = (
    select(Checkpoint)
    .where(Checkpoint.session_id == bindparam("session"))
    .order_by(Checkpoint.from_seq.desc())
    .limit(1)
)


def add(
    tx: Tx, session: Session, window: Sequence[Event], draft: Draft, *, job_id: str
) -> Checkpoint | None:
    """Advance the locked session over the window. None if another job got there first."""
    if session.distilled_seq != window[0].seq - 1:
        return None
    previous = latest_of_session(tx, session.id) if session.distilled_seq else None
    times = [event.created_at for event in window]
    checkpoint = Checkpoint(
        uuid=new_id(),
        scope_id=session.scope_id,
        session_id=session.id,
        from_seq=window[0].seq,
        through_seq=window[-1].seq,
        covers_from=min(times),
        covers_to=max([*times, previous.covers_to] if previous else times),
        branch=window[-1].branch,
        author=window[-1].author,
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
    if checkpoint.source != DISTILL:
        # Its sources are found, and it would only repeat them.
        return []
    about = Standing.DERIVED, checkpoint.author, checkpoint.covers_to, checkpoint.session_id
    paragraphs = checkpoint.summary_text.split("\n\n")
    return [index.Document(Source.CHECKPOINT, checkpoint.id, text, *about) for text in paragraphs]


def latest_of_session(
    tx: Tx, session_id: int, *conditions: ColumnElement[bool]
) -> Checkpoint | None:
    statement = _LATEST.where(*conditions) if conditions else _LATEST
    return tx.scalar(statement, {"session": session_id})


def handoff_of(checkpoint: Checkpoint) -> Handoff:
    return Handoff.model_validate(checkpoint.handoff)
