"""Which counters a provider call is booked on, and the cap of each."""

import calendar
from dataclasses import dataclass
from datetime import datetime, timedelta

from teamlore.db.database import Tx
from teamlore.jobs.models import Lane
from teamlore.spend import budgets
from teamlore.spend.budgets import DAY, LIVE_DAY, MONTH, UNBATCHED_DAY, Caps, Payer
from teamlore.spend.models import Batch

BATCH_CAP_LABEL = "batch's cap"


@dataclass(frozen=True)
class Account:
    """A dollar counter, with the cap that applies to one payer."""

    counter: str
    # What a message calls the cap.
    label: str = ""
    cap: int | None = None
    # When the next period's counter takes over.
    resets_at: datetime | None = None


def accounts_of(tx: Tx, payer: Payer, caps: Caps, now: datetime) -> list[Account]:
    """List every dollar counter that the payer's call is booked on, capped or not."""
    is_bulk = payer.lane == Lane.BULK
    live_yesterday = 0
    if is_bulk:
        live_yesterday = budgets.used(tx, budgets.period_counter(LIVE_DAY, now - timedelta(days=1)))

    def periodic(limit: str, label: str, cap: int | None, live_per_day: int = 0) -> Account:
        days_left = _days_left(budgets.period_of(limit), now)
        if cap and is_bulk:
            cap -= _kept_for_live_work(cap, likely_need=live_per_day * days_left)
            label = f"backfill's share of the {label}"
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        resets_at = midnight + timedelta(days=days_left)
        return Account(budgets.period_counter(limit, now), label, cap, resets_at)

    scope_day = budgets.scope_limit(payer.scope_id, DAY)
    scope_month = budgets.scope_limit(payer.scope_id, MONTH)
    accounts = [
        periodic(DAY, "daily cap", caps.get(DAY), live_yesterday),
        periodic(MONTH, "monthly cap", caps.get(MONTH), live_yesterday),
        periodic(scope_day, "repo's daily cap", caps.get(scope_day)),
        periodic(scope_month, "repo's monthly cap", caps.get(scope_month)),
    ]
    if payer.batch_id:
        batch = tx.get_one(Batch, payer.batch_id)
        accounts.append(Account(budgets.batch_counter(batch.id), BATCH_CAP_LABEL, batch.cap))
    else:
        # A batch is exempt from the default cap, and so does not use it up either.
        default_cap = None if DAY in caps else budgets.DEFAULT_DAY_CAP
        accounts.append(periodic(UNBATCHED_DAY, "default daily cap", default_cap, live_yesterday))
    if not is_bulk:
        accounts.append(Account(budgets.period_counter(LIVE_DAY, now)))
    return accounts


def _days_left(period: str, now: datetime) -> int:
    """Count the days until the period ends, today included."""
    if period == DAY:
        return 1
    _, days_in_month = calendar.monthrange(now.year, now.month)
    return days_in_month - now.day + 1


def _kept_for_live_work(cap: int, likely_need: int) -> int:
    """Return the part of a cap that a backfill must leave."""
    a_twentieth = cap // 20
    a_half = cap // 2
    return min(max(likely_need, a_twentieth), a_half)
