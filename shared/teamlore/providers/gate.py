"""Admission to a provider, shared by all workers: rate, concurrency and the circuit breaker."""

import random
from datetime import datetime, timedelta
from enum import Enum, auto

from sqlalchemy import bindparam, func, select, update

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.jobs import leases
from teamlore.jobs.leases import Park, Snooze
from teamlore.jobs.models import Job, JobStatus, Lane
from teamlore.providers.failures import ProviderFailure
from teamlore.providers.models import ProviderState
from teamlore.spend.models import IN_FLIGHT, ProviderCall

FAILURES_TO_OPEN = 3
# A job that waits no longer than this stays queued, so `wait` rides out a hiccup.
_SHORT_WAIT_SECONDS = 5
_LONGEST_PAUSE_SECONDS = {False: 60, True: 300}
_PARKED_SECONDS = 3_600
_TROUBLED = select(ProviderState.name).where(
    ProviderState.name == bindparam("provider"),
    (ProviderState.failures_in_a_row > 0) | (ProviderState.blocked_until > db_now()),
)
_CALLS_IN_FLIGHT = select(func.count()).where(
    IN_FLIGHT, ProviderCall.provider == bindparam("provider")
)


class Admission(Enum):
    REQUEST = auto()
    # The breaker is open and failures are being charged, so only a tiny request may test it.
    PROBE = auto()


def admit(tx: Tx, provider: str, lane: str) -> Admission:
    """Raises `Snooze` or `Park`. The caller records its call in the same transaction."""
    if not (tx.settings.provider_requests_per_minute or _is_troubled(tx, provider)):
        # With nothing to decide, the provider's row lock would only make calls queue.
        return Admission.REQUEST
    state, now, settings = _locked(tx, provider), tx.now(), tx.settings
    is_open = state.failures_in_a_row >= FAILURES_TO_OPEN
    if (blocked := _seconds_until(state.blocked_until, now)) > 0:
        why = f"The provider {provider} is paused. {state.last_failure}"
        if is_open and _pause(state) > _SHORT_WAIT_SECONDS:
            raise Park(
                why,
                code="provider_unavailable",
                seconds=_PARKED_SECONDS,
                waiting_for=_mark(provider),
            )
        if blocked > _LONGEST_PAUSE_SECONDS[False]:
            raise Park(why, code="provider_unavailable", seconds=blocked)
        raise Snooze(why, blocked + random.uniform(0, 0.2))

    if is_open:
        _require_at_most(tx, provider, 0)
    if per_minute := settings.provider_requests_per_minute:
        gap = 60 / per_minute
        if (wait := _seconds_until(state.next_request_at, now)) > 0:
            # Bulk work comes back a little later, so live work wins the next request.
            delay = wait + random.uniform(0, gap / 10) + (gap / 10 if lane == Lane.BULK else 0)
            raise Snooze(f"The provider {provider} is at its rate limit.", delay)
        state.next_request_at = now + timedelta(seconds=gap)
    return Admission.PROBE if is_open and state.failures_cost else Admission.REQUEST


def require_slot(tx: Tx, provider: str, lane: str) -> None:
    """Call it once the call is reserved. The day's counter is locked then, so none is missed."""
    _require_at_most(tx, provider, max(tx.settings.provider_concurrency - (lane == Lane.BULK), 1))


def note_answer(tx: Tx, provider: str) -> None:
    """Take this before any counter: admissions lock in that order too."""
    if not _is_troubled(tx, provider):
        return
    state = _locked(tx, provider)
    if state.failures_in_a_row >= FAILURES_TO_OPEN:
        leases.release_parked(tx, Job.waiting_for == _mark(provider))
    state.failures_in_a_row = 0


def note_failure(tx: Tx, provider: str, failure: ProviderFailure) -> bool:
    """Returns whether the breaker is open now."""
    state, now = _locked(tx, provider), tx.now()
    # Calls that were already in flight when the pause began are not further evidence.
    if _seconds_until(state.blocked_until, now) <= 0:
        least = FAILURES_TO_OPEN if failure.code == "provider_refused" else 0
        state.failures_in_a_row = max(state.failures_in_a_row + 1, least)
    state.last_failure, state.failures_cost = failure.message, failure.may_have_run
    is_open = state.failures_in_a_row >= FAILURES_TO_OPEN
    pause = max(_pause(state) if is_open else 0, failure.retry_after or 0)
    if pause > max(_seconds_until(state.blocked_until, now), 0):
        state.blocked_until = now + timedelta(seconds=pause)
    return is_open


def release_waiting(tx: Tx) -> None:
    """Send one parked job to test each provider whose pause is over, and all if it is well."""
    unblocked = ProviderState.blocked_until.is_(None) | (ProviderState.blocked_until <= db_now())
    for state in tx.scalars(select(ProviderState).where(unblocked)).all():
        waiting = Job.waiting_for == _mark(state.name)
        if state.failures_in_a_row >= FAILURES_TO_OPEN:
            one = select(Job.id).where(Job.status == JobStatus.PARKED, waiting).limit(1)
            waiting = Job.id == tx.scalar(one)
        leases.release_parked(tx, waiting)


def allow_a_test(tx: Tx) -> None:
    """At a start, a key or an address may have been corrected."""
    is_open = ProviderState.failures_in_a_row >= FAILURES_TO_OPEN
    tx.rows_changed(update(ProviderState).where(is_open).values(blocked_until=None))


def _is_troubled(tx: Tx, provider: str) -> bool:
    return tx.connection().scalar(_TROUBLED, {"provider": provider}) is not None


def _require_at_most(tx: Tx, provider: str, calls: int) -> None:
    if tx.connection().execute(_CALLS_IN_FLIGHT, {"provider": provider}).scalar_one() > calls:
        raise Snooze(f"The provider {provider} has no free slot.", random.uniform(0.1, 0.5))


def _locked(tx: Tx, provider: str) -> ProviderState:
    if state := tx.get(ProviderState, provider, with_for_update=True):
        return state
    tx.execute(tx.upsert(ProviderState).values(name=provider).on_conflict_do_nothing())
    return tx.get_one(ProviderState, provider, with_for_update=True)


def _pause(state: ProviderState) -> float:
    doublings = min(state.failures_in_a_row - FAILURES_TO_OPEN, 10)
    return min(2.0 * 2**doublings, _LONGEST_PAUSE_SECONDS[state.failures_cost])


def _seconds_until(moment: datetime | None, now: datetime) -> float:
    return (moment - now).total_seconds() if moment else 0


def _mark(provider: str) -> str:
    return f"provider {provider}"
