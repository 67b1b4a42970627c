"""Reserve a call's worst case before it is made, and correct the record afterwards.

Counters are always updated in the order of their names, so two transactions cannot deadlock.
"""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from operator import attrgetter

from sqlalchemy import Executable, bindparam, exists, select

from teamlore.common.money import dollars, usd
from teamlore.db.clock import db_now
from teamlore.db.database import Database, Tx, upsert
from teamlore.jobs.leases import Park, Snooze
from teamlore.jobs.models import Job, JobStatus
from teamlore.spend import batches, budgets
from teamlore.spend.budgets import Account, Payer
from teamlore.spend.catalog import Model
from teamlore.spend.models import IN_FLIGHT, Counter, Outcome, ProviderCall

# Near a cap, a reply's length is cut to what is affordable, but not below this.
FEWEST_OUTPUT_TOKENS = 256
_UNTIL_CHANGED_SECONDS = 365 * 86_400
_GRACE_SECONDS = 30
# Further from a cap than this, a batch is not asked which of its jobs come first.
_NEAR_CAP_CALLS = 64
_SPENT = select(Counter.name, Counter.spent).where(Counter.name.in_(bindparam("names")))


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int


def reserve(tx: Tx, payer: Payer, model: Model, worst: Usage) -> ProviderCall:
    """Raises `Park` at a cap, or `Snooze` if only other jobs' calls are in the way."""
    now, caps = tx.now(), budgets.limits(tx)
    accounts = budgets.accounts(tx, payer, caps, now)
    worst = _affordable(tx, accounts, model, worst, caps, now)
    cost = model.price.cost(worst.input_tokens, worst.output_tokens)
    moves = [(account.counter, cost, 0) for account in sorted(accounts, key=attrgetter("counter"))]
    job_counter = payer.job_id and budgets.job_counter(payer.job_id)
    if job_counter:
        moves.append((job_counter, worst.input_tokens + worst.output_tokens, 0))
    # The counters stay locked, and raising rolls the booking back, so nobody sees it above a cap.
    used = _book(tx, moves)
    left = [each.cap - used[each.counter] for each in accounts if each.cap is not None]
    if cost and left:
        _require_room(tx, payer, calls_left=min(left) // cost)
    job_cap = caps.get(budgets.JOB_TOKENS, budgets.DEFAULT_JOB_TOKENS)
    job_cap = job_cap if payer.most_tokens is None else min(job_cap, payer.most_tokens)
    if job_counter and used[job_counter] > job_cap:
        raise Park(
            f"Its next call could pass the budget of {job_cap:,} tokens for one job. "
            "Raise that with `teamlore budget --job-tokens`.",
            code="job_token_budget",
            seconds=_UNTIL_CHANGED_SECONDS,
            waiting_for=budgets.waiting_mark(caps),
        )
    call = ProviderCall(
        **{
            name: value
            for name, value in vars(payer).items()
            if name not in ("lane", "most_tokens")
        },
        **vars(worst),
        day=f"{now:%Y-%m-%d}",
        created_at=now,
        expires_at=now + timedelta(seconds=tx.settings.model_timeout_seconds + _GRACE_SECONDS),
        provider=model.provider,
        model=model.name,
        counters=sorted(account.counter for account in accounts),
        outcome=Outcome.IN_FLIGHT,
        cost=cost,
    )
    tx.add(call)
    tx.flush()
    return call


def settle(tx: Tx, call_id: int, model: Model, usage: Usage | None) -> None:
    """With no reported usage, the worst case stands."""
    if usage is None:
        charge_in_full(tx, call_id, "usage_missing")
    else:
        cost = model.price.cost(usage.input_tokens, usage.output_tokens)
        _close(tx, call_id, Outcome.SETTLED, None, (usage, cost))


def release(tx: Tx, call_id: int, error_code: str) -> None:
    _close(tx, call_id, Outcome.RELEASED, error_code, (Usage(0, 0), 0))


def charge_in_full(tx: Tx, call_id: int, error_code: str) -> None:
    _close(tx, call_id, Outcome.UNKNOWN, error_code, None)


def charge_abandoned(database: Database) -> None:
    """A call whose worker is gone may have run. If the worker returns, it can still settle."""
    held = exists().where(
        Job.id == ProviderCall.job_id,
        Job.fence == ProviderCall.fence,
        Job.status == JobStatus.RUNNING,
    )
    abandoned = (ProviderCall.expires_at < db_now()) | (ProviderCall.job_id.is_not(None) & ~held)
    with database.read() as tx:
        call_ids = tx.scalars(select(ProviderCall.id).where(IN_FLIGHT, abandoned)).all()
    for call_id in call_ids:
        with database.write() as tx:
            charge_in_full(tx, call_id, "abandoned")


def names_a_batch_cap(message: str) -> bool:
    """Say whether a parked job's message blames its batch's cap. Every cap has the same code."""
    return message.startswith(f"The {budgets.BATCH_CAP_LABEL} ")


def _require_room(tx: Tx, payer: Payer, calls_left: int) -> None:
    """`calls_left` is how many more calls like this one the tightest budget could pay for."""
    pause = random.uniform(0.2, 0.6)
    if calls_left < 0:
        raise Snooze("Calls in flight hold the rest of a budget.", pause)
    # Workers reach this point in any order, and the loser of that race would be parked.
    is_contested = payer.batch_id and calls_left < _NEAR_CAP_CALLS
    if is_contested and payer.job_id and batches.jobs_ahead(tx, payer.job_id) > calls_left:
        raise Snooze("Newer sessions of its batch have the rest of a budget first.", pause)


def _affordable(
    tx: Tx, accounts: list[Account], model: Model, worst: Usage, caps: dict[str, int], now: datetime
) -> Usage:
    names = [account.counter for account in accounts]
    spent = dict(tx.connection().execute(_SPENT, {"names": names}).all())
    for account in accounts:
        cost = model.price.cost(worst.input_tokens, worst.output_tokens)
        if account.cap is None or not cost:
            continue
        left = account.cap - spent.get(account.counter, 0)
        if cost <= left:
            continue
        worst = Usage(
            worst.input_tokens, model.price.output_tokens_within(left, worst.input_tokens)
        )
        if worst.output_tokens < FEWEST_OUTPUT_TOKENS:
            turns_at = account.turns_at
            raise Park(
                f"The {account.label} ({dollars(usd(account.cap))}) has too little left for "
                "another call.",
                code="over_budget",
                seconds=(turns_at - now).total_seconds() if turns_at else _UNTIL_CHANGED_SECONDS,
                waiting_for=budgets.waiting_mark(caps),
            )
    return worst


def _book(tx: Tx, moves: list[tuple[str, int, int]]) -> dict[str, int]:
    """Add to what each counter has reserved and spent, in one statement. Returns their totals."""
    rows = [{"name": name, "reserved": reserved, "spent": spent} for name, reserved, spent in moves]
    return dict(tx.connection().execute(_booking(tx.on_sqlite), rows).all())


@cache
def _booking(on_sqlite: bool) -> Executable:
    insert = upsert(Counter, on_sqlite)
    return insert.on_conflict_do_update(
        index_elements=[Counter.name],
        set_={
            "reserved": Counter.reserved + insert.excluded.reserved,
            "spent": Counter.spent + insert.excluded.spent,
        },
    ).returning(Counter.name, Counter.spent + Counter.reserved)


def _close(
    tx: Tx, call_id: int, outcome: Outcome, error_code: str | None, known: tuple[Usage, int] | None
) -> None:
    call = tx.get_one(ProviderCall, call_id, with_for_update=True, populate_existing=True)
    was_in_flight = call.outcome == Outcome.IN_FLIGHT
    if not (was_in_flight or (known and call.outcome == Outcome.UNKNOWN)):
        return
    before = call.cost, call.input_tokens + call.output_tokens
    if known:
        usage, call.cost = known
        call.input_tokens, call.output_tokens = usage.input_tokens, usage.output_tokens
    call.outcome, call.error_code = outcome, error_code
    moves = [(counter, before[0], call.cost) for counter in call.counters]
    if call.job_id:
        tokens = call.input_tokens + call.output_tokens
        moves.append((budgets.job_counter(call.job_id), before[1], tokens))
    tx.flush()
    _book(
        tx,
        [
            (counter, -held, charged) if was_in_flight else (counter, 0, charged - held)
            for counter, held, charged in moves
        ],
    )
