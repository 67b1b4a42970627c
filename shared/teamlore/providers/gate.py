"""Admission to a provider, shared by all workers: rate, concurrency and the circuit breaker.

The breaker opens after some failures in a row. While it is open, the provider is paused for
longer and longer, and between pauses one call at a time may test it.
"""

import random
from datetime import datetime, timedelta
from enum import Enum, auto

from sqlalchemy import bindparam, func, select, update

from teamlore.common.agent_models import AGENT_MODELS
from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.jobs import leases
from teamlore.jobs.leases import Park, Snooze
from teamlore.jobs.models import Job, JobStatus, Lane
from teamlore.providers.failures import ProviderFailure
from teamlore.providers.models import ProviderState
from teamlore.spend.models import IN_FLIGHT, ProviderCall

FAILURES_TO_OPEN = 3

_FIRST_PAUSE_SECONDS = 2.0
_MAX_DOUBLINGS = 10
_MAX_PAUSE_SECONDS = 60
# A provider whose failures are charged is tested less often.
_MAX_CHARGED_PAUSE_SECONDS = 300
# During a pause this short, jobs stay queued and are not parked, so callers keep waiting for them.
_SHORT_WAIT_SECONDS = 5
_PARKED_SECONDS = 3_600
_JITTER_SECONDS = 0.2
_SLOT_WAIT_RANGE_SECONDS = (0.1, 0.5)
# Each call is a large process, beside its owner's own work.
_MAX_AGENT_SLOTS = 2

_BREAKER_IS_OPEN = ProviderState.failures_in_a_row >= FAILURES_TO_OPEN
_FAILING_OR_PAUSED = select(ProviderState.name).where(
    ProviderState.name == bindparam("provider"),
    (ProviderState.failures_in_a_row > 0) | (ProviderState.blocked_until > db_now()),
)
_CALLS_IN_FLIGHT = select(func.count()).where(
    IN_FLIGHT, ProviderCall.provider == bindparam("provider")
)


class Admission(Enum):
    """What a caller may send."""

    REQUEST = auto()
    # The breaker is open and failures are being charged, so only a tiny request may test it.
    PROBE = auto()


def admit(tx: Tx, provider: str, lane: str) -> Admission:
    """Let a call through, or raise `Snooze` or `Park`.

    The caller records its call in the same transaction.
    """
    per_minute = tx.settings.provider_requests_per_minute
    if not per_minute and not _is_failing_or_paused(tx, provider):
        # With nothing to decide, the provider's row lock would only make calls queue.
        return Admission.REQUEST

    state = _lock_state(tx, provider)
    now = tx.now()
    _require_not_paused(state, now)
    if _is_open(state):
        # Only one call at a time may test the provider.
        _require_calls_in_flight(tx, provider, at_most=0)
    if per_minute:
        _apply_rate_limit(state, now, per_minute, lane)

    if _is_open(state) and state.failures_cost:
        return Admission.PROBE
    return Admission.REQUEST


def require_slot(tx: Tx, provider: str, lane: str) -> None:
    """Raise `Snooze` if the provider has too many calls in flight.

    Call it after `meter.reserve`. That locks the day's counter, so workers count one at a time
    and no concurrent call is missed.
    """
    slots = tx.settings.provider_concurrency
    if provider in AGENT_MODELS:
        slots = min(slots, _MAX_AGENT_SLOTS)
    # One slot stays free for live work.
    if lane == Lane.BULK and slots > 1:
        slots -= 1
    _require_calls_in_flight(tx, provider, at_most=slots)


def note_answer(tx: Tx, provider: str) -> None:
    """Close the breaker, and queue the jobs that waited for it.

    Call it before locking any counter: admissions lock in that order too.
    """
    if not _is_failing_or_paused(tx, provider):
        return
    state = _lock_state(tx, provider)
    if _is_open(state):
        leases.release_parked(tx, Job.waiting_for == _waiting_mark(provider))
    state.failures_in_a_row = 0


def note_failure(tx: Tx, provider: str, failure: ProviderFailure) -> bool:
    """Count a failure and pause the provider if need be. Returns whether the breaker is open."""
    state = _lock_state(tx, provider)
    now = tx.now()
    pause_left = _seconds_until(state.blocked_until, now)
    # Calls that were already in flight when the pause began are not further evidence.
    if not pause_left:
        state.failures_in_a_row += 1
        # A wrong key or an empty account opens the breaker at once.
        if failure.stops_every_call:
            state.failures_in_a_row = max(state.failures_in_a_row, FAILURES_TO_OPEN)
    state.last_failure = failure.message
    state.failures_cost = failure.may_have_run

    pause = failure.retry_after or 0
    if _is_open(state):
        pause = max(pause, _breaker_pause(state))
    if pause > pause_left:
        state.blocked_until = now + timedelta(seconds=pause)
    return _is_open(state)


def release_waiting(tx: Tx) -> None:
    """Queue the jobs that wait for a provider whose pause is over.

    While its breaker is open only one job is queued, to test the provider.
    """
    unblocked = ProviderState.blocked_until.is_(None) | (ProviderState.blocked_until <= db_now())
    for state in tx.scalars(select(ProviderState).where(unblocked)).all():
        waits_for_it = Job.waiting_for == _waiting_mark(state.name)
        if _is_open(state):
            parked = select(Job.id).where(Job.status == JobStatus.PARKED, waits_for_it)
            test_job_id = tx.scalar(parked.limit(1))
            leases.release_parked(tx, Job.id == test_job_id)
        else:
            leases.release_parked(tx, waits_for_it)


def allow_a_test(tx: Tx) -> None:
    """End every open breaker's pause at startup, since a key or a URL may have been corrected."""
    tx.execute_and_count(update(ProviderState).where(_BREAKER_IS_OPEN).values(blocked_until=None))


def find_failing(tx: Tx) -> ProviderState | None:
    """Find a provider whose breaker is open."""
    return tx.scalar(select(ProviderState).where(_BREAKER_IS_OPEN).limit(1))


def is_failing(tx: Tx, provider: str) -> bool:
    """Say whether this provider's breaker is open."""
    state = tx.get(ProviderState, provider)
    return state is not None and _is_open(state)


def parking(provider: str, cause: str | None, seconds: float) -> Park:
    """Return what parks a job until the provider's pause is over."""
    return Park(
        _pause_message(provider, cause),
        code="provider_unavailable",
        seconds=seconds,
        waiting_for=_waiting_mark(provider),
    )


def _pause_message(provider: str, cause: str | None) -> str:
    return f"The provider {provider} is paused. {cause}"


def _require_not_paused(state: ProviderState, now: datetime) -> None:
    pause_left = _seconds_until(state.blocked_until, now)
    if not pause_left:
        return
    if _is_open(state) and _breaker_pause(state) > _SHORT_WAIT_SECONDS:
        raise parking(state.name, state.last_failure, max(pause_left, _PARKED_SECONDS))
    if pause_left > _MAX_PAUSE_SECONDS:
        raise parking(state.name, state.last_failure, pause_left)
    message = _pause_message(state.name, state.last_failure)
    raise Snooze(message, pause_left + random.uniform(0, _JITTER_SECONDS))


def _apply_rate_limit(state: ProviderState, now: datetime, per_minute: float, lane: str) -> None:
    """Space requests evenly, by raising `Snooze` if the last one was too recent."""
    gap_seconds = 60 / per_minute
    if wait := _seconds_until(state.next_request_at, now):
        max_jitter = gap_seconds / 10
        wait += random.uniform(0, max_jitter)
        # Bulk work comes back a little later, so live work wins the next request.
        if lane == Lane.BULK:
            wait += max_jitter
        raise Snooze(f"The provider {state.name} is at its rate limit.", wait)
    state.next_request_at = now + timedelta(seconds=gap_seconds)


def _require_calls_in_flight(tx: Tx, provider: str, *, at_most: int) -> None:
    in_flight = tx.connection().execute(_CALLS_IN_FLIGHT, {"provider": provider}).scalar_one()
    if in_flight > at_most:
        wait = random.uniform(*_SLOT_WAIT_RANGE_SECONDS)
        raise Snooze(f"The provider {provider} has no free slot.", wait)


def _is_failing_or_paused(tx: Tx, provider: str) -> bool:
    return tx.connection().scalar(_FAILING_OR_PAUSED, {"provider": provider}) is not None


def _is_open(state: ProviderState) -> bool:
    return state.failures_in_a_row >= FAILURES_TO_OPEN


def _lock_state(tx: Tx, provider: str) -> ProviderState:
    """Lock the provider's row, and create it first if it is missing."""
    if state := tx.get(ProviderState, provider, with_for_update=True):
        return state
    tx.execute(tx.upsert(ProviderState).values(name=provider).on_conflict_do_nothing())
    return tx.get_one(ProviderState, provider, with_for_update=True)


def _breaker_pause(state: ProviderState) -> float:
    """Return the seconds of an open breaker's pause, which double with each further failure."""
    doublings = min(state.failures_in_a_row - FAILURES_TO_OPEN, _MAX_DOUBLINGS)
    max_pause = _MAX_CHARGED_PAUSE_SECONDS if state.failures_cost else _MAX_PAUSE_SECONDS
    return min(_FIRST_PAUSE_SECONDS * 2.0**doublings, max_pause)


def _seconds_until(moment: datetime | None, now: datetime) -> float:
    """Return 0 for a moment that has passed or is not set."""
    if moment is None:
        return 0
    return max((moment - now).total_seconds(), 0)


def _waiting_mark(provider: str) -> str:
    """Return the `Job.waiting_for` of the jobs that this provider's breaker has parked."""
    return f"provider {provider}"
