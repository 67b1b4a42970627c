"""Which counters a provider call is booked on, and the cap of each."""

import calendar
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam, select

from teamlore.db.database import Tx
from teamlore.jobs.models import Lane
from teamlore.scopes import namespaces, tree
from teamlore.scopes.models import Scope, ScopeType
from teamlore.spend import budgets
from teamlore.spend.budgets import DAY, LIVE_DAY, MONTH, UNBATCHED_DAY, Caps, Payer
from teamlore.spend.models import Batch

BATCH_CAP_LABEL = "batch's cap"

_TYPE_AND_KEY = select(Scope.type, Scope.key).where(Scope.id == bindparam("scope"))


@dataclass(frozen=True)
class Account:
    """A counter of money spent, with the cap that applies to one payer."""

    counter: str
    # What a message calls the cap.
    label: str = ""
    # In nano-dollars. None if there is no cap.
    cap: int | None = None
    # When the next period's counter takes over.
    resets_at: datetime | None = None


def accounts_of(tx: Tx, payer: Payer, caps: Caps, now: datetime) -> list[Account]:
    """List every money counter that the payer's call is booked on, capped or not."""
    is_bulk = payer.lane == Lane.BULK
    live_spend_yesterday = 0
    if is_bulk:
        yesterday = now - timedelta(days=1)
        live_counter = budgets.period_counter(LIVE_DAY, yesterday)
        live_spend_yesterday = budgets.used(tx, live_counter)

    def account_for_period(
        limit_name: str, label: str, cap: int | None, live_spend_per_day: int = 0
    ) -> Account:
        """Build the account for today or this month. Bulk work gets only a share of the cap."""
        days_left = _days_left(budgets.period_of(limit_name), now)
        if cap and is_bulk:
            cap -= _kept_for_live_work(cap, likely_need=live_spend_per_day * days_left)
            label = f"backfill's share of the {label}"
        midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
        resets_at = midnight + timedelta(days=days_left)
        return Account(budgets.period_counter(limit_name, now), label, cap, resets_at)

    capped_id = _capped_scope_id(tx, payer.scope_id)
    scope_day = budgets.scope_limit(capped_id, DAY)
    scope_month = budgets.scope_limit(capped_id, MONTH)
    accounts = [
        account_for_period(DAY, "daily cap", caps.get(DAY), live_spend_yesterday),
        account_for_period(MONTH, "monthly cap", caps.get(MONTH), live_spend_yesterday),
        account_for_period(scope_day, "repo's daily cap", caps.get(scope_day)),
        account_for_period(scope_month, "repo's monthly cap", caps.get(scope_month)),
    ]
    if payer.batch_id:
        batch = tx.get_one(Batch, payer.batch_id)
        accounts.append(Account(budgets.batch_counter(batch.id), BATCH_CAP_LABEL, batch.cap))
    else:
        # A batch is exempt from the default cap, and so does not use it up either.
        # The default applies only if no daily cap is set.
        default_cap = None if DAY in caps else budgets.DEFAULT_DAY_CAP
        accounts.append(
            account_for_period(
                UNBATCHED_DAY, "default daily cap", default_cap, live_spend_yesterday
            )
        )
    if not is_bulk:
        # Uncapped. Tomorrow's backfill reads it, to know how much to leave for live work.
        accounts.append(Account(budgets.period_counter(LIVE_DAY, now)))
    return accounts


def _capped_scope_id(tx: Tx, scope_id: int) -> int:
    """Return the scope whose caps apply. A private scope or a namespace is under its repo's."""
    scope = tx.connection().execute(_TYPE_AND_KEY, {"scope": scope_id}).first()
    if scope is None:
        return scope_id
    is_namespace = scope.type == ScopeType.REPO and namespaces.is_namespace(scope.key)
    if scope.type != ScopeType.PRIVATE and not is_namespace:
        return scope_id
    repo = tree.repo_of(tx, tx.get_one(Scope, scope_id))
    return repo.id if repo else scope_id


def _days_left(period: str, now: datetime) -> int:
    """Count the days until the period ends, today included."""
    if period == DAY:
        return 1
    _, days_in_month = calendar.monthrange(now.year, now.month)
    return days_in_month - now.day + 1


def _kept_for_live_work(cap: int, likely_need: int) -> int:
    """Return the part of a cap that a backfill must leave.

    That is the likely need, but at least 5% of the cap and at most 50%.
    """
    minimum = cap // 20
    maximum = cap // 2
    return min(max(likely_need, minimum), maximum)
