"""Read what became of a failed command after its agent was given a hint."""

from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import bindparam, select

from teamlore.common import facts
from teamlore.common.facts import CommandError, CommandRun
from teamlore.common.shapes import Shape
from teamlore.common.signatures import digest_of
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import IS_KEPT, Event, EventRole, Session
from teamlore.lessons.fixes import finding
from teamlore.lessons.models import Use

# A turn may bear the time at which its command began, or be written a little after the hook ran.
_LONGEST_RUN = timedelta(minutes=30)
_LONGEST_DELAY = timedelta(minutes=1)
_TEXT_CHARS = 200
# Built once, since it runs for every hint.
_TOOL_TURNS_BETWEEN = (
    select(Event)
    .join(Session)
    .where(Session.scope_id == bindparam("scope"), Session.external_id == bindparam("session"))
    .where(Event.role == EventRole.TOOL, IS_KEPT)
    .where(Event.created_at.between(bindparam("start"), bindparam("end")))
    .order_by(Event.seq)
)


class HintOutcome(Shape):
    at: datetime
    session_id: str
    # "unknown" if the command was not run again, or if its turns are not stored.
    outcome: Literal["passed", "failed_again", "unknown"] = "unknown"
    # The run that failed, if it is stored.
    seq: int | None = None
    command: str | None = None
    error: str | None = None


def of(tx: Tx, hint: Use) -> HintOutcome:
    """Follow the command for as many turns as a fix is looked for."""
    result = HintOutcome(at=hint.at, session_id=hint.conversation)
    failed = _failed_turn(tx, hint)
    if failed is None:
        return result
    run = facts.fact_in(failed.details)
    error = _error_in(failed, hint)
    assert isinstance(run, CommandRun) and error
    result.seq = failed.seq
    result.command = one_line(run.command, _TEXT_CHARS)
    result.error = one_line(error.text, _TEXT_CHARS)

    later = sessions.window(tx, failed.session_id, failed.seq, failed.seq + finding.SPAN)
    if finding.turn_that_passed(error, [failed, *later]):
        result.outcome = "passed"
    elif any(_error_in(turn, hint) for turn in later):
        result.outcome = "failed_again"
    return result


def _failed_turn(tx: Tx, hint: Use) -> Event | None:
    """Find the run that a hint answered. A hook does not know its number, but only its time."""
    bounds = {
        "scope": hint.scope_id,
        "session": hint.conversation,
        "start": hint.at - _LONGEST_RUN,
        "end": hint.at + _LONGEST_DELAY,
    }
    nearby = tx.scalars(_TOOL_TURNS_BETWEEN, bounds)
    failures = [turn for turn in nearby if _error_in(turn, hint)]
    # The agent's next try may follow within seconds, so a run before the hint comes first.
    before = [turn for turn in failures if turn.created_at <= hint.at]
    if before:
        return before[-1]
    return failures[0] if failures else None


def _error_in(turn: Event, hint: Use) -> CommandError | None:
    run = facts.fact_in(turn.details)
    if not isinstance(run, CommandRun):
        return None
    for error in run.errors:
        if digest_of(error.signature) == hint.signature_digest:
            return error
    return None
