"""The daily cap on calls to installed agents, which use an allowance that has no price."""

from datetime import timedelta

from sqlalchemy import func, select

from teamlore.common.agent_models import AGENT_MODELS
from teamlore.common.text import counted
from teamlore.db.database import Tx
from teamlore.jobs.leases import Park, Snooze
from teamlore.jobs.models import Lane
from teamlore.spend import budgets
from teamlore.spend.models import Outcome, ProviderCall

# A backfill leaves one call in so many for live work.
_LIVE_SHARE = 5
_SNOOZE_SECONDS = 1


def require_within_cap(tx: Tx, call: ProviderCall, lane: str) -> None:
    """Raise `Park` if the day's calls are used up, or `Snooze` if calls in flight hold the rest.

    `call` was reserved in this transaction. That locked the day's counter, so workers count one
    at a time.
    """
    cap = tx.settings.agent_calls_per_day
    label = f"daily cap of {counted(cap, 'call')} to an agent"
    if lane == Lane.BULK:
        cap -= cap // _LIVE_SHARE
        label = f"backfill's share of the {label}"

    by_outcome = (
        select(ProviderCall.outcome, func.count())
        .where(ProviderCall.day == call.day, ProviderCall.model.in_(AGENT_MODELS))
        .group_by(ProviderCall.outcome)
    )
    calls = dict(tx.execute(by_outcome).all())
    finished = calls.get(Outcome.SETTLED, 0) + calls.get(Outcome.UNKNOWN, 0)
    if finished >= cap:
        today = call.created_at.replace(hour=0, minute=0, second=0, microsecond=0)
        tomorrow = today + timedelta(days=1)
        raise Park(
            f"The {label} is used up until 00:00 UTC. TEAMLORE_AGENT_CALLS_PER_DAY raises it.",
            code="agent_call_cap",
            seconds=(tomorrow - call.created_at).total_seconds(),
            waiting_for=budgets.waiting_mark(budgets.limits(tx)),
        )
    if finished + calls[Outcome.IN_FLIGHT] > cap:
        raise Snooze("Calls in flight hold the rest of the day's cap.", _SNOOZE_SECONDS)
