"""Move a scope's spending caps to another scope, with what was spent against them."""

from sqlalchemy import Text, cast, select

from teamlore.db.database import Tx
from teamlore.spend import budgets
from teamlore.spend.budgets import DAY, MONTH
from teamlore.spend.models import Counter, Outcome, ProviderCall

_PERIODS = (DAY, MONTH)
# A call with one of these outcomes may still correct its counters.
_UNSETTLED = (Outcome.IN_FLIGHT, Outcome.UNKNOWN)


def count(tx: Tx, scope_id: int) -> int:
    caps = budgets.limits(tx)
    return sum(budgets.scope_limit(scope_id, period) in caps for period in _PERIODS)


def move(tx: Tx, old_id: int, new_id: int) -> None:
    """Where both scopes have a cap, the lower one holds. Their spending is added up."""
    _move_limits(tx, old_id, new_id)
    # With no period, this is how the names of all the scope's counters begin.
    old_prefix = budgets.scope_limit(old_id, period="")
    new_prefix = budgets.scope_limit(new_id, period="")
    # Calls are locked before counters, as they are when a call is settled.
    _rebook_calls(tx, old_prefix, new_prefix)
    _move_counters(tx, old_prefix, new_prefix)


def _move_limits(tx: Tx, old_id: int, new_id: int) -> None:
    budgets.lock(tx)
    caps = budgets.limits(tx)
    changes: dict[str, int | None] = {}
    for period in _PERIODS:
        old_limit = budgets.scope_limit(old_id, period)
        new_limit = budgets.scope_limit(new_id, period)
        if old_limit in caps:
            old_cap = caps[old_limit]
            changes[new_limit] = min(old_cap, caps.get(new_limit, old_cap))
            changes[old_limit] = None
    if changes:
        budgets.set_limits(tx, changes)


def _rebook_calls(tx: Tx, old_prefix: str, new_prefix: str) -> None:
    is_on_old_counters = cast(ProviderCall.counters, Text).contains(old_prefix)
    unsettled = select(ProviderCall).where(ProviderCall.outcome.in_(_UNSETTLED), is_on_old_counters)
    for call in tx.scalars(unsettled.with_for_update()).all():
        call.counters = [name.replace(old_prefix, new_prefix) for name in call.counters]


def _move_counters(tx: Tx, old_prefix: str, new_prefix: str) -> None:
    old_counters = select(Counter).where(Counter.name.startswith(old_prefix))
    for counter in tx.scalars(old_counters.order_by(Counter.name).with_for_update()).all():
        insert = tx.upsert(Counter).values(
            name=counter.name.replace(old_prefix, new_prefix),
            spent=counter.spent,
            reserved=counter.reserved,
        )
        sums = {
            "spent": Counter.spent + counter.spent,
            "reserved": Counter.reserved + counter.reserved,
        }
        tx.execute_and_count(insert.on_conflict_do_update(index_elements=[Counter.name], set_=sums))
        tx.delete(counter)
