"""Sum up a repo's log of typed events: what the work is about, and what is at risk."""

from teamlore.common.shapes import Shape
from teamlore.continuity import log
from teamlore.continuity.log import Logged, Tally
from teamlore.db.database import Tx
from teamlore.evidence.models import Session

_EVENTS_READ = 500
_EVENTS_LISTED = 12


class SignalCounts(Shape):
    events: int
    open_risks: int


class Signals(Shape):
    top_tasks: list[Tally]
    top_paths: list[Tally]
    top_symbols: list[Tally]
    top_commands: list[Tally]
    recent_decisions: list[Logged]
    open_risks: list[Logged]
    recent_successes: list[Logged]
    counts: SignalCounts
    latest_event: Logged | None


def read_signals(tx: Tx, session: Session | None) -> Signals:
    """Sum up the newest events of the log's session. A risk stays open however old it is."""
    events = log.newest(tx, session, _EVENTS_READ)
    risks = log.open_risks(tx, session, _EVENTS_LISTED)
    decisions = [event for event in events if _is_a_decision(event)]
    successes = [event for event in events if event.status == "success"]
    return Signals(
        top_tasks=log.commonest(event.task for event in events if event.task),
        top_paths=log.commonest(path for event in events for path in event.paths),
        top_symbols=log.commonest(symbol for event in events for symbol in event.symbols),
        top_commands=log.commonest(command for event in events for command in event.commands),
        recent_decisions=decisions[:_EVENTS_LISTED],
        open_risks=risks.events,
        recent_successes=successes[:_EVENTS_LISTED],
        counts=SignalCounts(events=session.last_seq if session else 0, open_risks=risks.total),
        latest_event=events[0] if events else None,
    )


def _is_a_decision(event: Logged) -> bool:
    return event.kind in log.DECISION_KINDS or "decision" in event.summary.lower()
