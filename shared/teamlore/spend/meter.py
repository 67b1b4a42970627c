"""Reserve a call's worst case before it is made, and correct the record afterwards.

Counters are always updated in the order of their names, so two transactions cannot deadlock.
"""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple, TypedDict

from sqlalchemy import Executable, Row, bindparam, exists, select, update

from teamlore.common.money import dollars, usd
from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx, upsert
from teamlore.db.prepared import frequent_read
from teamlore.jobs.leases import Park, Snooze
from teamlore.jobs.models import Job, JobStatus
from teamlore.logs import log
from teamlore.spend import agent_calls, batches, budgets, overruns
from teamlore.spend.accounts import BATCH_CAP_LABEL, Account, accounts_of
from teamlore.spend.budgets import Caps, Payer
from teamlore.spend.catalog import Model
from teamlore.spend.models import IN_FLIGHT, Counter, Outcome, ProviderCall

# Near a cap, a reply's length is cut to what is affordable, but not below this and its reasoning.
_MIN_OUTPUT_TOKENS = 256
# A job that is parked for this long goes on only when a cap changes.
_UNTIL_CHANGED_SECONDS = 365 * 86_400
# A call that outlasts its timeout by this much is taken to be abandoned.
_GRACE_SECONDS = 30
# Once a cap can pay for fewer calls than this, a batch's jobs must spend in order of priority.
_NEAR_CAP_CALLS = 64
_SNOOZE_RANGE_SECONDS = (0.2, 0.6)

# Every call runs these statements. They are built once, since building costs more than running.
_IS_THE_CALL = ProviderCall.id == bindparam("call_id")
_LOCK_CALL = select(ProviderCall.__table__).where(_IS_THE_CALL).with_for_update()
_UPDATE_CALL = update(ProviderCall).where(_IS_THE_CALL)


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
    # The part of the input that the provider wrote to its cache, at a higher price.
    cache_write_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class _Bill(NamedTuple):
    """What a call is known to have used and cost."""

    usage: Usage
    cost: int
    # How much more it cost than its token limits should have allowed.
    overrun: int | None = None


class _Booking(TypedDict):
    """Amounts to add to one counter."""

    name: str
    reserved: int
    spent: int


class _Balance(NamedTuple):
    """A counter's amounts after a booking."""

    spent: int
    # With the worst cases of the calls in flight.
    used: int


def reserve(tx: Tx, payer: Payer, model: Model, worst: Usage) -> ProviderCall:
    """Book a call's worst case on the payer's counters, and record the call as in flight.

    Raises `Park` at a cap, or `Snooze` if only other jobs' calls are in the way.
    """
    now = tx.now()
    caps = budgets.limits(tx)
    accounts = accounts_of(tx, payer, caps, now)
    allowance = overruns.allowance(tx, model.name, now) if any(model.price) else 0
    counters = sorted(account.counter for account in accounts)

    # Book first and check after. The counters stay locked, and a failed check rolls the booking
    # back, so no other transaction sees a counter above its cap.
    full_cost = _worst_cost(model, worst) + allowance
    balances = _book(tx, _reservations(payer, counters, full_cost, worst.total_tokens))
    affordable = _cut_to_affordable(balances, accounts, model, worst, allowance, caps, now)
    cost = _worst_cost(model, affordable) + allowance
    if affordable != worst:
        token_change = affordable.total_tokens - worst.total_tokens
        balances = _book(tx, _reservations(payer, counters, cost - full_cost, token_change))
    _require_money(tx, payer, accounts, balances, cost)
    _require_job_tokens(payer, caps, balances)

    call = ProviderCall(
        kind=payer.kind,
        scope_id=payer.scope_id,
        session_id=payer.session_id,
        job_id=payer.job_id,
        fence=payer.fence,
        batch_id=payer.batch_id,
        author=payer.author,
        day=f"{now:%Y-%m-%d}",
        created_at=now,
        expires_at=now + timedelta(seconds=model.timeout_seconds + _GRACE_SECONDS),
        provider=model.provider,
        model=model.name,
        counters=counters,
        outcome=Outcome.IN_FLIGHT,
        input_tokens=affordable.input_tokens,
        output_tokens=affordable.output_tokens,
        cost=cost,
    )
    tx.add(call)
    tx.flush()
    if model.is_agent:
        agent_calls.require_within_cap(tx, call, payer.lane)
    return call


def settle(tx: Tx, call_id: int, model: Model, usage: Usage | None) -> None:
    """Charge the usage that the provider reported, or the worst case if it reported none."""
    if usage is None:
        charge_in_full(tx, call_id, "usage_missing")
        return
    call = _lock_call(tx, call_id)
    cost = model.cost(usage.input_tokens, usage.output_tokens, usage.cache_write_tokens)
    overrun = None
    # Only these rows still hold the call's worst case.
    if call.outcome in (Outcome.IN_FLIGHT, Outcome.UNKNOWN):
        overrun = _find_overrun(call, model, cost)
    _close(tx, call, Outcome.SETTLED, bill=_Bill(usage, cost, overrun))


def release(tx: Tx, call_id: int, error_code: str) -> None:
    """Charge nothing for a call that provably did not run."""
    call = _lock_call(tx, call_id)
    _close(tx, call, Outcome.RELEASED, error_code, bill=_Bill(Usage(0, 0), cost=0))


def charge_in_full(tx: Tx, call_id: int, error_code: str) -> None:
    """Charge the worst case for a call whose outcome is unknown."""
    _close(tx, _lock_call(tx, call_id), Outcome.UNKNOWN, error_code)


def charge_abandoned(database: Database) -> None:
    """Charge the calls whose worker is gone, since they may have run.

    If the worker returns, it can still settle.
    """
    job_is_held = exists().where(
        Job.id == ProviderCall.job_id,
        Job.fence == ProviderCall.fence,
        Job.status == JobStatus.RUNNING,
    )
    lost_its_job = ProviderCall.job_id.is_not(None) & ~job_is_held
    is_overdue = ProviderCall.expires_at < db_now()
    abandoned = select(ProviderCall.id).where(IN_FLIGHT, is_overdue | lost_its_job)
    with frequent_read(database) as tx:
        call_ids = tx.scalars(abandoned).all()
    for call_id in call_ids:
        with database.write() as tx:
            charge_in_full(tx, call_id, "abandoned")


def names_a_batch_cap(message: str) -> bool:
    """Say whether a parked job's message is about its batch's cap.

    The error code cannot tell, because it is `over_budget` for every money cap.
    """
    return message.startswith(f"The {BATCH_CAP_LABEL} ")


def _worst_cost(model: Model, worst: Usage) -> int:
    return model.worst_cost(worst.input_tokens, worst.output_tokens)


def _reservations(payer: Payer, counters: list[str], cost: int, tokens: int) -> list[_Booking]:
    """List the bookings that reserve money on these counters, and tokens on the payer's job."""
    bookings = [_Booking(name=counter, reserved=cost, spent=0) for counter in counters]
    if payer.job_id:
        bookings.append(_Booking(name=budgets.job_counter(payer.job_id), reserved=tokens, spent=0))
    return bookings


def _find_overrun(call: Row[Any], model: Model, cost: int) -> int | None:
    """Return how much more a call cost than its worst case, so that later calls reserve more."""
    if cost > call.cost:
        log.warning(
            "call_above_reservation",
            model=model.name,
            reserved_usd=usd(call.cost),
            cost_usd=usd(cost),
        )
    overrun = cost - model.worst_cost(call.input_tokens, call.output_tokens)
    return overrun if overrun > 0 else None


def _cut_to_affordable(
    balances: dict[str, _Balance],
    accounts: list[Account],
    model: Model,
    worst: Usage,
    allowance: int,
    caps: Caps,
    now: datetime,
) -> Usage:
    """Lower the output tokens to what every cap can still pay for, or raise `Park`.

    Only what is spent counts here. Calls in flight may yet turn out cheaper than reserved.
    """
    price = model.price_for(worst.input_tokens)
    cost_without_reply = model.worst_cost(worst.input_tokens, 0) + allowance
    for account in accounts:
        cost = _worst_cost(model, worst) + allowance
        if account.cap is None or cost == 0:
            continue
        money_left = account.cap - balances[account.counter].spent
        if cost <= money_left:
            continue
        output_tokens = price.output_tokens_within(money_left - cost_without_reply, input_tokens=0)
        if output_tokens < _MIN_OUTPUT_TOKENS + model.reasoning_tokens:
            raise Park(
                f"The {account.label} ({dollars(usd(account.cap))}) has too little left for "
                "another call.",
                code="over_budget",
                seconds=_seconds_until_reset(account, now),
                waiting_for=budgets.waiting_mark(caps),
            )
        worst = Usage(worst.input_tokens, output_tokens)
    return worst


def _seconds_until_reset(account: Account, now: datetime) -> float:
    if account.resets_at is None:
        return _UNTIL_CHANGED_SECONDS
    return (account.resets_at - now).total_seconds()


def _require_money(
    tx: Tx, payer: Payer, accounts: list[Account], balances: dict[str, _Balance], cost: int
) -> None:
    """Raise `Snooze` if the booking passed a cap, or took money that higher-priority jobs need."""
    amounts_left = [
        account.cap - balances[account.counter].used
        for account in accounts
        if account.cap is not None
    ]
    if cost == 0 or not amounts_left:
        return
    # How many more calls like this one the tightest budget could pay for.
    calls_left = min(amounts_left) // cost
    pause = random.uniform(*_SNOOZE_RANGE_SECONDS)
    if calls_left < 0:
        raise Snooze("Calls in flight hold the rest of a budget.", pause)

    if not payer.batch_id or not payer.job_id or calls_left >= _NEAR_CAP_CALLS:
        return
    # Without this check, whichever job got here first would take the last of the money.
    if batches.jobs_ahead(tx, payer.job_id) > calls_left:
        raise Snooze("Newer sessions of its batch have the rest of a budget first.", pause)


def _require_job_tokens(payer: Payer, caps: Caps, balances: dict[str, _Balance]) -> None:
    """Raise `Park` if the booking took the payer's job past its token budget."""
    if not payer.job_id:
        return
    cap = budgets.job_token_cap(caps, payer.kind)
    if payer.most_tokens is not None:
        cap = min(cap, payer.most_tokens)
    if balances[budgets.job_counter(payer.job_id)].used > cap:
        raise Park(
            f"Its next call could pass the budget of {cap:,} tokens for one job. "
            "Raise that with `teamlore budget --job-tokens`.",
            code="job_token_budget",
            seconds=_UNTIL_CHANGED_SECONDS,
            waiting_for=budgets.waiting_mark(caps),
        )


def _lock_call(tx: Tx, call_id: int) -> Row[Any]:
    return tx.connection().execute(_LOCK_CALL, {"call_id": call_id}).one()


def _close(
    tx: Tx,
    call: Row[Any],
    outcome: Outcome,
    error_code: str | None = None,
    bill: _Bill | None = None,
) -> None:
    """Record how a call ended, and correct its counters. With no bill, charge the worst case."""
    was_in_flight = call.outcome == Outcome.IN_FLIGHT
    corrects_worst_case = call.outcome == Outcome.UNKNOWN and bill is not None
    if not (was_in_flight or corrects_worst_case):
        return

    old = _Bill(Usage(call.input_tokens, call.output_tokens), call.cost)
    new = bill or old
    tx.execute_and_count(
        _UPDATE_CALL,
        call_id=call.id,
        outcome=outcome,
        error_code=error_code,
        input_tokens=new.usage.input_tokens,
        output_tokens=new.usage.output_tokens,
        cost=new.cost,
        overrun=new.overrun,
    )

    def correction(counter: str, old_amount: int, new_amount: int) -> _Booking:
        if was_in_flight:
            return _Booking(name=counter, reserved=-old_amount, spent=new_amount)
        return _Booking(name=counter, reserved=0, spent=new_amount - old_amount)

    bookings = [correction(counter, old.cost, new.cost) for counter in call.counters]
    if call.job_id:
        job_counter = budgets.job_counter(call.job_id)
        bookings.append(correction(job_counter, old.usage.total_tokens, new.usage.total_tokens))
    _book(tx, bookings)


def _book(tx: Tx, bookings: list[_Booking]) -> dict[str, _Balance]:
    """Add to what each counter has reserved and spent, in one statement. Returns them by name."""
    rows = tx.connection().execute(_add_to_counters(tx.on_sqlite), bookings)
    return {name: _Balance(spent, used) for name, spent, used in rows}


@cache
def _add_to_counters(on_sqlite: bool) -> Executable:
    insert = upsert(Counter, on_sqlite)
    return insert.on_conflict_do_update(
        index_elements=[Counter.name],
        set_={
            "reserved": Counter.reserved + insert.excluded.reserved,
            "spent": Counter.spent + insert.excluded.spent,
        },
    ).returning(Counter.name, Counter.spent, Counter.spent + Counter.reserved)
