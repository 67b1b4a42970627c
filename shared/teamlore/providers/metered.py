"""Every provider call goes through here: it is admitted, reserved, sent and then charged."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from sqlalchemy.exc import OperationalError
from tenacity import (
    Retrying,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_random_exponential,
)

from teamlore.db.database import Database, Tx
from teamlore.errors import Unavailable
from teamlore.jobs import leases
from teamlore.jobs.leases import Snooze
from teamlore.logs import log
from teamlore.providers import gate, transport
from teamlore.providers.failures import ProviderFailure
from teamlore.spend import meter
from teamlore.spend.budgets import Payer
from teamlore.spend.catalog import Model
from teamlore.spend.meter import Usage
from teamlore.spend.models import ProviderCall

Answer = TypeVar("Answer")

# How long a job waits for admission before it goes back in the queue. Without this wait, workers
# would claim and snooze a backlog of jobs in a tight loop.
_MAX_ADMISSION_WAIT_SECONDS = 2.0
# Half of a job's hard deadline, so that a question and its repair both fit into that.
_MAX_SECONDS_WITH_RETRIES = 450
_DATABASE_RETRY_SECONDS = 30
_SNOOZE_AFTER_FAILURE_SECONDS = 0.5
_BACKOFF = wait_random_exponential(multiplier=0.25, max=2)


@dataclass(frozen=True)
class ProviderRequest(Generic[Answer]):
    """One request to a provider, and the most that it can use."""

    worst: Usage
    # Takes the number of output tokens that were reserved. Near a cap it is lower than in `worst`.
    send: Callable[[int], tuple[Answer, Usage | None]]
    # Stores the answer, in the transaction that charges for it.
    keep: Callable[[Tx, Answer], None] = lambda tx, answer: None


class MeteredCall:
    """Calls to one model on one payer's account.

    `probe` is a tiny request, which tests a failing provider in place of a costly one. It also
    tells a bad request from a bad account: a provider that refuses the probe refuses everything.
    """

    def __init__(
        self, database: Database, payer: Payer, model: Model, probe: ProviderRequest[Any]
    ) -> None:
        self._database = database
        self._payer = payer
        self._model = model
        self._probe = _blaming_the_account(probe)
        self._probe_succeeded = False
        self._breaker_is_open = False

    def make(
        self, request: ProviderRequest[Answer], *, attempts: int = gate.FAILURES_TO_OPEN
    ) -> Answer:
        """Send the request, and try again after a transient failure.

        Raises `ProviderFailure` only if the provider refuses this very request.
        """
        if not self._model.is_agent:
            transport.load()
        latest_retry = _MAX_SECONDS_WITH_RETRIES - self._model.timeout_seconds
        retrying = Retrying(
            retry=retry_if_exception(self._is_worth_retrying),
            stop=stop_after_attempt(attempts) | stop_after_delay(latest_retry),
            wait=_BACKOFF,
            reraise=True,
        )
        try:
            return retrying(lambda: self._attempt(request))
        except ProviderFailure as failure:
            if failure.is_about_the_request:
                raise
            if failure.parks_at_once:
                seconds = failure.retry_after or 0
                raise gate.parking(self._model.provider, failure.message, seconds) from None
            message = f"The provider {self._model.provider} failed. {failure.message}"
            # If the provider is up, the fault is this job's. `Unavailable` then counts as a
            # failed attempt, which `Snooze` does not.
            provider_is_up = self._probe_succeeded or not self._breaker_is_open
            if failure.may_have_run and provider_is_up:
                raise Unavailable(message, code=failure.code) from None
            raise Snooze(message, _SNOOZE_AFTER_FAILURE_SECONDS) from None

    def _is_worth_retrying(self, error: BaseException) -> bool:
        if self._breaker_is_open:
            return False
        return isinstance(error, ProviderFailure) and error.is_transient

    def _attempt(self, request: ProviderRequest[Answer]) -> Answer:
        """Send the request once, after a probe if the gate asks for one."""
        admission, call = self._wait_for_admission(request.worst)
        while admission is gate.Admission.PROBE:
            self._send(call, self._probe)
            self._probe_succeeded = True
            admission, call = self._wait_for_admission(request.worst)
        try:
            return self._send(call, request)
        except ProviderFailure as failure:
            if failure.code == "request_refused":
                self._require_working_account()
            raise

    def _require_working_account(self) -> None:
        """Send the probe. Vendors use status 400 for a spend limit or a wrong region too."""
        _, call = self._wait_for_admission(self._probe.worst)
        self._send(call, self._probe)

    def _wait_for_admission(self, worst: Usage) -> tuple[gate.Admission, ProviderCall]:
        # A call without a job is for a search that a person is waiting for, so it does not wait.
        seconds_left = _MAX_ADMISSION_WAIT_SECONDS if self._payer.job_id else 0
        while True:
            try:
                return self._admit_and_reserve(worst)
            except Snooze as snooze:
                if seconds_left <= 0:
                    raise
                pause = min(snooze.seconds, seconds_left)
                seconds_left -= pause
                time.sleep(pause)

    def _admit_and_reserve(self, worst: Usage) -> tuple[gate.Admission, ProviderCall]:
        payer = self._payer
        with self._database.write() as tx:
            if payer.job_id and payer.fence:
                leases.require_held(tx, payer.job_id, payer.fence)
            admission = gate.admit(tx, self._model.provider, payer.lane)
            if admission is gate.Admission.PROBE:
                worst = self._probe.worst
            call = meter.reserve(tx, payer, self._model, worst)
            gate.require_slot(tx, self._model.provider, payer.lane)
        return admission, call

    def _send(self, call: ProviderCall, request: ProviderRequest[Answer]) -> Answer:
        try:
            answer, usage = request.send(call.output_tokens)
        except ProviderFailure as failure:
            self._record_failure(call, failure)
            raise
        self._breaker_is_open = False
        self._record_answer(call, request, answer, usage)
        return answer

    def _record_failure(self, call: ProviderCall, failure: ProviderFailure) -> None:
        provider = self._model.provider
        log.warning("provider_failed", provider=provider, code=failure.code)
        with self._database.write() as tx:
            # After `request_refused`, the probe that follows shows whether the provider works.
            if failure.code == "model_refused":
                gate.note_answer(tx, provider)
            elif failure.code != "request_refused":
                self._breaker_is_open = gate.note_failure(tx, provider, failure)

            if failure.may_have_run:
                meter.charge_in_full(tx, call.id, failure.code)
            else:
                meter.release(tx, call.id, failure.code)

    def _record_answer(
        self,
        call: ProviderCall,
        request: ProviderRequest[Answer],
        answer: Answer,
        usage: Usage | None,
    ) -> None:
        # Losing the answer to a short database outage would mean paying for it again.
        attempts = Retrying(
            retry=retry_if_exception_type(OperationalError),
            stop=stop_after_delay(_DATABASE_RETRY_SECONDS),
            wait=_BACKOFF,
            reraise=True,
        )
        # The lease is not checked: the money is spent whether or not this worker still has the job.
        for attempt in attempts:
            with attempt, self._database.write() as tx:
                gate.note_answer(tx, self._model.provider)
                request.keep(tx, answer)
                # Last, since every other call waits for the counters.
                meter.settle(tx, call.id, self._model, usage)


def _blaming_the_account(probe: ProviderRequest[Any]) -> ProviderRequest[Any]:
    """Make a refusal of the probe count as a refusal of the account."""

    def send(allowed_tokens: int) -> tuple[Any, Usage | None]:
        try:
            return probe.send(allowed_tokens)
        except ProviderFailure as failure:
            if failure.is_about_the_request:
                failure.code = "provider_refused"
            raise

    return replace(probe, send=send)
