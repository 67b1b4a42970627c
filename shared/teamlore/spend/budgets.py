"""The caps, which live in SQL so that every worker sees a change at once.

A limit is the name of a cap, such as `day` or `scope:7:month`. A counter is the name of what has
been used against one, such as `day:2026-03-01`. Money is in nano-dollars.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, func, select

from teamlore.common.money import nanos
from teamlore.db.database import Tx
from teamlore.jobs import leases
from teamlore.jobs.models import Job, Lane
from teamlore.scopes.models import Scope, ScopeIds
from teamlore.spend.models import Counter, Limit

DAY = "day"
MONTH = "month"
JOB_TOKENS = "job_tokens"
# What is spent in a day outside batches. The default cap applies to this.
UNBATCHED_DAY = "unbatched:day"
# What is spent in a day in the live lane. It has no cap.
LIVE_DAY = "live:day"
_SCOPE_PREFIX = "scope:"

DEFAULT_DAY_CAP = nanos(5)
DEFAULT_JOB_TOKENS = 200_000
# One call of the judge reserves most of the usual default, which would leave none for a retry.
_DEFAULT_JUDGE_TOKENS = 1_000_000

# Two rows of the `limits` table are not caps. This one counts the changes to the caps.
_REVISION = "revision"
# This one holds the value of TEAMLORE_BUDGET_USD_PER_DAY that was last applied.
_DAY_SETTING = "day_setting"

_LIMITS = select(Limit.name, Limit.amount)
REVISION_OF_CAPS = func.coalesce(
    select(Limit.amount).filter_by(name=_REVISION).scalar_subquery(), 0
)

# Amounts by the name of their limit.
Caps = dict[str, int]


@dataclass(frozen=True)
class Payer:
    """The scope, job, batch and person that a provider call is charged to."""

    # The kind of work, such as "distill".
    kind: str
    scope_id: int
    lane: str = Lane.LIVE
    batch_id: str | None = None
    session_id: int | None = None
    job_id: str | None = None
    fence: int | None = None
    author: str | None = None
    # This job's own token budget. It applies if it is lower than the `JOB_TOKENS` cap.
    most_tokens: int | None = None


@dataclass(frozen=True)
class TeamCap:
    # The limit whose counter is held against the cap.
    limit: str
    amount: int

    @property
    def is_default(self) -> bool:
        return self.limit == UNBATCHED_DAY


def scope_limit(scope_id: int, period: str) -> str:
    """Name the limit of one scope, for `DAY` or `MONTH`."""
    return f"{_SCOPE_PREFIX}{scope_id}:{period}"


def period_of(limit: str) -> str:
    """Return `DAY` or `MONTH`, which is the last part of a dollar limit's name."""
    return limit.rpartition(":")[2]


def period_counter(limit: str, now: datetime) -> str:
    """Name the counter of a limit for the day or month that `now` falls in."""
    if period_of(limit) == DAY:
        return f"{limit}:{now:%Y-%m-%d}"
    return f"{limit}:{now:%Y-%m}"


def batch_counter(batch_id: str) -> str:
    return f"batch:{batch_id}"


def job_counter(job_id: str) -> str:
    """Name a job's counter, which is in tokens."""
    return f"tokens:{job_id}"


def limits(tx: Tx) -> Caps:
    """Read every cap and their revision. One statement reads both, so they always match."""
    return dict(tx.connection().execute(_LIMITS).all())


def job_token_cap(caps: Caps, kind: str | None = None) -> int:
    default = _DEFAULT_JUDGE_TOKENS if kind == "judge" else DEFAULT_JOB_TOKENS
    return caps.get(JOB_TOKENS, default)


def capped_scopes(caps: Caps) -> list[int]:
    """List the ids of the scopes that have a cap of their own."""
    scope_ids = set()
    for limit in caps:
        if limit.startswith(_SCOPE_PREFIX):
            _, scope_id, _ = limit.split(":")
            scope_ids.add(int(scope_id))
    return sorted(scope_ids)


def capped_scopes_among(tx: Tx, caps: Caps, scope_ids: ScopeIds) -> Sequence[Scope]:
    """Read those of these scopes that have a cap of their own."""
    return tx.scalars(
        select(Scope)
        .where(Scope.id.in_(capped_scopes(caps)), Scope.id.in_(scope_ids))
        .order_by(Scope.id)
    ).all()


def used(tx: Tx, *counters: str) -> int:
    """Sum these counters. Calls in flight count at their worst case."""
    total = select(func.sum(Counter.spent + Counter.reserved)).where(Counter.name.in_(counters))
    return int(tx.scalar(total) or 0)


def spent_and_reserved(tx: Tx, counter: str) -> tuple[int, int]:
    """Read one counter: what ended calls cost, and the worst case of those in flight."""
    return spent_and_reserved_of_each(tx, [counter])[counter]


def spent_and_reserved_of_each(tx: Tx, counters: list[str]) -> dict[str, tuple[int, int]]:
    amounts = dict.fromkeys(counters, (0, 0))
    rows = select(Counter.name, Counter.spent, Counter.reserved).where(Counter.name.in_(counters))
    for name, spent, reserved in tx.execute(rows):
        amounts[name] = (spent, reserved)
    return amounts


def team_cap(caps: Caps, period: str) -> TeamCap | None:
    """Return the cap on the whole team for `DAY` or `MONTH`, whether it was set or is default."""
    if period in caps:
        return TeamCap(period, caps[period])
    if period == DAY:
        return TeamCap(UNBATCHED_DAY, DEFAULT_DAY_CAP)
    return None


def lock(tx: Tx) -> None:
    """Keep others from changing a cap until the transaction ends."""
    tx.lock("budgets")


def set_limits(tx: Tx, changes: dict[str, int | None]) -> None:
    """Set each of these caps, or remove it if its amount is None."""
    lock(tx)
    for name, amount in changes.items():
        tx.execute_and_count(delete(Limit).where(Limit.name == name))
        if amount is not None:
            tx.execute(tx.upsert(Limit).values(name=name, amount=amount))
    note_change(tx)


def note_change(tx: Tx) -> None:
    """Increment the caps' revision, and queue the jobs that were parked under the old caps."""
    tx.execute(
        tx.upsert(Limit)
        .values(name=_REVISION, amount=1)
        .on_conflict_do_update(index_elements=[Limit.name], set_={"amount": Limit.amount + 1})
    )
    release_outdated(tx)


def apply_setting(tx: Tx) -> None:
    """Apply TEAMLORE_BUDGET_USD_PER_DAY at startup, if it has changed since the last startup.

    So a cap that was set with `teamlore budget` holds until the setting changes again.
    """
    setting = tx.settings.budget_usd_per_day
    wanted = None if setting is None else nanos(setting)
    caps = limits(tx)
    if wanted == caps.get(_DAY_SETTING):
        return
    if wanted is not None:
        set_limits(tx, {DAY: wanted, _DAY_SETTING: wanted})
        return

    # The setting was removed. In a team the cap stays, since other processes may still set it.
    if tx.settings.embedded:
        changes: dict[str, int | None] = {_DAY_SETTING: None}
        cap_came_from_setting = caps.get(DAY) == caps[_DAY_SETTING]
        if cap_came_from_setting:
            changes[DAY] = None
        set_limits(tx, changes)


def waiting_mark(caps: Caps) -> str:
    """Return the `Job.waiting_for` of a job that these caps parked."""
    return mark_of_revision(caps.get(_REVISION, 0))


def mark_of_revision(revision: int) -> str:
    """Return a mark such as `budget000000000007`. It is padded, so that older ones sort first."""
    return f"{leases.WAITING_FOR_BUDGET}{revision:012d}"


def release_outdated(tx: Tx) -> None:
    """Queue the jobs that were parked under earlier caps.

    It also runs on a timer: a job may park just after the change that would have freed it.
    """
    first_mark = mark_of_revision(0)
    current_mark = waiting_mark(limits(tx))
    leases.release_parked(
        tx, Job.waiting_for.between(first_mark, current_mark), Job.waiting_for != current_mark
    )
