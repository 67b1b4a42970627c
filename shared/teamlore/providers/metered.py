"""The only way to a provider. Each attempt is admitted, reserved, sent and then accounted for."""

import time
from collections.abc import Callable
from dataclasses import dataclass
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

# A job waits this long in its slot first, or a backlog would spin through the workers.
_PATIENCE_SECONDS = 2.0
_SETTLING_SECONDS = 30


@dataclass(frozen=True)
class ProviderRequest(Generic[Answer]):
    worst: Usage
    # Given the most output tokens that were reserved, which near a cap are fewer than asked for.
    send: Callable[[int], tuple[Answer, Usage | None]]
    # Runs in the transaction that pays for the answer.
    keep: Callable[[Tx, Answer], None] = lambda tx, answer: None


class MeteredCall:
    def __init__(
        self, database: Database, payer: Payer, model: Model, probe: ProviderRequest[Any]
    ) -> None:
        self._database = database
        self._payer = payer
        self._model = model
        self._probe = probe
        self._probe_succeeded = False
        self._breaker_is_open = False

    def make(
        self, request: ProviderRequest[Answer], *, attempts: int = gate.FAILURES_TO_OPEN
    ) -> Answer:
        """Raises `ProviderFailure` only if the provider refuses this very request."""
        transport.load()
        retrying = Retrying(
            retry=retry_if_exception(self._worth_retrying),
            stop=stop_after_attempt(attempts),
            wait=wait_random_exponential(0.25, max=2),
            reraise=True,
        )
        try:
            return retrying(lambda: self._attempt(request))
        except ProviderFailure as failure:
            if failure.code == "request_refused":
                raise
            why = f"The provider {self._model.provider} failed. {failure.message}"
            # If it answers a probe or other jobs, the fault is this job's and uses an attempt.
            is_own_fault = failure.may_have_run and (
                self._probe_succeeded or not self._breaker_is_open
            )
            if is_own_fault:
                raise Unavailable(why, code=failure.code) from None
            raise Snooze(why, 0.5) from None

    def _worth_retrying(self, error: BaseException) -> bool:
        return (
            isinstance(error, ProviderFailure) and error.is_transient and not self._breaker_is_open
        )

    def _attempt(self, request: ProviderRequest[Answer]) -> Answer:
        while True:
            admission, call = self._admitted(request.worst)
            if admission is gate.Admission.REQUEST:
                return self._send(call, request)
            try:
                self._send(call, self._probe)
            except ProviderFailure as failure:
                # Even a refusal of the probe shows that the provider is back.
                if failure.code != "request_refused":
                    raise
            self._probe_succeeded = True

    def _admitted(self, worst: Usage) -> tuple[gate.Admission, ProviderCall]:
        payer = self._payer
        # With no job, a person is waiting for a search.
        patience = _PATIENCE_SECONDS if payer.job_id else 0
        while True:
            try:
                with self._database.write() as tx:
                    if payer.job_id and payer.fence:
                        leases.require_held(tx, payer.job_id, payer.fence)
                    admission = gate.admit(tx, self._model.provider, payer.lane)
                    wanted = worst if admission is gate.Admission.REQUEST else self._probe.worst
                    call = meter.reserve(tx, payer, self._model, wanted)
                    gate.require_slot(tx, self._model.provider, payer.lane)
                    return admission, call
            except Snooze as snooze:
                if patience <= 0:
                    raise
                nap = min(snooze.seconds, patience)
                patience -= nap
                time.sleep(nap)

    def _send(self, call: ProviderCall, request: ProviderRequest[Answer]) -> Answer:
        provider = self._model.provider
        try:
            answer, usage = request.send(call.output_tokens)
        except ProviderFailure as failure:
            log.warning("provider_failed", provider=provider, code=failure.code)
            with self._database.write() as tx:
                if failure.code == "request_refused":
                    gate.note_answer(tx, provider)
                else:
                    self._breaker_is_open = gate.note_failure(tx, provider, failure)
                close = meter.charge_in_full if failure.may_have_run else meter.release
                close(tx, call.id, failure.code)
            raise
        self._breaker_is_open = False
        # Outside the fence: the money is spent whether or not this worker still has the job.
        for attempt in Retrying(
            # Losing the answer to a short database outage would mean paying for it again.
            retry=retry_if_exception_type(OperationalError),
            stop=stop_after_delay(_SETTLING_SECONDS),
            wait=wait_random_exponential(0.25, max=2),
            reraise=True,
        ):
            with attempt, self._database.write() as tx:
                gate.note_answer(tx, provider)
                request.keep(tx, answer)
                # Last, since every other call waits for the counters.
                meter.settle(tx, call.id, self._model, usage)
        return answer
