"""The caps, which live in SQL so that every worker sees a change at once."""

import calendar
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select

from teamlore.common.money import nanos
from teamlore.db.database import Tx
from teamlore.jobs import leases
from teamlore.jobs.models import Job, Lane
from teamlore.spend.models import Batch, Counter, Limit

DAY, MONTH, JOB_TOKENS = "day", "month", "job_tokens"
DEFAULT_DAY_CAP = nanos(5)
DEFAULT_JOB_TOKENS = 200_000
UNBATCHED_DAY = "unbatched:day"
BATCH_CAP_LABEL = "batch's cap"
_LIVE_DAY = "live:day"
_REVISION = "revision"
# The value of TEAMLORE_BUDGET_USD_PER_DAY that was last applied.
_DAY_SETTING = "day_setting"
_LIMITS = select(Limit.name, Limit.amount)


@dataclass(frozen=True)
class Payer:
    """On whose account a call is made."""

    kind: str
    scope_id: int
    lane: str = Lane.LIVE
    batch_id: str | None = None
    session_id: int | None = None
    job_id: str | None = None
    fence: int | None = None
    author: str | None = None
    # For its whole job, if that is less than any job may use.
    most_tokens: int | None = None


@dataclass(frozen=True)
class Account:
    counter: str
    label: str = ""
    cap: int | None = None
    turns_at: datetime | None = None


def scope_limit(scope_id: int, period: str) -> str:
    return f"scope:{scope_id}:{period}"


def capped_scopes(caps: dict[str, int]) -> list[int]:
    return sorted({int(name.split(":")[1]) for name in caps if name.startswith("scope:")})


def period_counter(limit: str, now: datetime) -> str:
    return f"{limit}:{now:%Y-%m-%d}" if limit.endswith(DAY) else f"{limit}:{now:%Y-%m}"


def batch_counter(batch_id: str) -> str:
    return f"batch:{batch_id}"


def job_counter(job_id: str) -> str:
    return f"tokens:{job_id}"


def limits(tx: Tx) -> dict[str, int]:
    """One statement, so the revision is that of the caps beside it."""
    return dict(tx.connection().execute(_LIMITS).all())


def used(tx: Tx, *counters: str) -> int:
    """Calls in flight count at their worst case."""
    total = select(func.sum(Counter.spent + Counter.reserved)).where(Counter.name.in_(counters))
    return int(tx.scalar(total) or 0)


def accounts(tx: Tx, payer: Payer, caps: dict[str, int], now: datetime) -> list[Account]:
    """Every dollar counter that a call is booked on, capped or not."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    days_left = {DAY: 1, MONTH: calendar.monthrange(now.year, now.month)[1] - now.day + 1}
    is_bulk = payer.lane == Lane.BULK
    live_yesterday = used(tx, period_counter(_LIVE_DAY, now - timedelta(days=1))) if is_bulk else 0

    def periodic(limit: str, label: str, cap: int | None, live_daily: int = 0) -> Account:
        days = days_left[limit.rpartition(":")[2]]
        if cap and is_bulk:
            # A backfill leaves what live work is likely to need.
            cap -= min(max(cap // 20, live_daily * days), cap // 2)
            label = f"backfill's share of the {label}"
        return Account(period_counter(limit, now), label, cap, midnight + timedelta(days=days))

    found = [
        periodic(DAY, "daily cap", caps.get(DAY), live_yesterday),
        periodic(MONTH, "monthly cap", caps.get(MONTH), live_yesterday),
    ]
    for period, label in ((DAY, "repo's daily cap"), (MONTH, "repo's monthly cap")):
        limit = scope_limit(payer.scope_id, period)
        found.append(periodic(limit, label, caps.get(limit)))
    if payer.batch_id:
        cap = tx.get_one(Batch, payer.batch_id).cap
        found.append(Account(batch_counter(payer.batch_id), BATCH_CAP_LABEL, cap))
    else:
        # A batch is exempt from the default cap, and so does not use it up either.
        default = None if DAY in caps else DEFAULT_DAY_CAP
        found.append(periodic(UNBATCHED_DAY, "default daily cap", default, live_yesterday))
    if not is_bulk:
        found.append(Account(period_counter(_LIVE_DAY, now)))
    return found


def set_limits(tx: Tx, changes: dict[str, int | None]) -> None:
    """None removes a cap."""
    tx.lock("budgets")
    for name, amount in changes.items():
        tx.rows_changed(delete(Limit).where(Limit.name == name))
        if amount is not None:
            tx.execute(tx.upsert(Limit).values(name=name, amount=amount))
    note_change(tx)


def note_change(tx: Tx) -> None:
    tx.execute(
        tx.upsert(Limit)
        .values(name=_REVISION, amount=1)
        .on_conflict_do_update(index_elements=[Limit.name], set_={"amount": Limit.amount + 1})
    )
    release_outdated(tx)


def apply_setting(tx: Tx) -> None:
    """At a start. Of the setting and `teamlore budget`, whichever changed last holds."""
    setting, caps = tx.settings.budget_usd_per_day, limits(tx)
    wanted = None if setting is None else nanos(setting)
    if wanted == caps.get(_DAY_SETTING):
        return
    if wanted is not None:
        set_limits(tx, {DAY: wanted, _DAY_SETTING: wanted})
    elif tx.settings.embedded:
        # In a team, a process without the setting says nothing about the others.
        was_the_settings = caps.get(DAY) == caps[_DAY_SETTING]
        set_limits(tx, {_DAY_SETTING: None, DAY: None if was_the_settings else caps.get(DAY)})


def waiting_mark(caps: dict[str, int]) -> str:
    """Names the caps that a job was refused under. Marks sort by age."""
    return f"{leases.WAITING_FOR_BUDGET}{caps.get(_REVISION, 0):012d}"


def release_outdated(tx: Tx) -> None:
    """Also run on a timer: a job may park just after the change that would have freed it."""
    older = Job.waiting_for.between(waiting_mark({}), waiting_mark(caps := limits(tx)))
    leases.release_parked(tx, older, Job.waiting_for != waiting_mark(caps))
