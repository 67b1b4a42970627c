"""Take a cycle through its phases. Each step commits behind the fence, with the cycle's place."""

import time
from collections.abc import Callable

from pydantic import BaseModel

from teamlore.common.sanitize import sanitize
from teamlore.jobs.kinds import Sleep
from teamlore.jobs.leases import GiveUp, Park, Snooze
from teamlore.providers.chat import Chat
from teamlore.sleep import phases
from teamlore.sleep.models import Cycle
from teamlore.sleep.steps import AUTHOR, Ask, CycleStep
from teamlore_workers.run import Run

# Then it goes back in the queue, so that no cycle outlasts a worker's deadline or its shutdown.
_TURN_SECONDS = 10


def sleep(run: Run, job: Sleep) -> None:
    run_plan(run, job.plan, job)


def run_plan(run: Run, plan: str, options: Sleep) -> None:
    lease, deadline = run.lease, time.monotonic() + _TURN_SECONDS
    with run.step() as tx:
        cycle = phases.of_job(tx, lease.job_id)
        cycle = cycle or phases.open_cycle(tx, lease.scope_id, lease.job_id, plan)
    chat = run.chat("sleep", AUTHOR, options.token_budget)
    while phase := cycle.phase:
        if time.monotonic() > deadline:
            raise Snooze("It goes on after other jobs have had their turn.", 0)
        work = phases.BY_RULE.get(phase) or _with_model(run, chat, cycle, options)
        with run.step() as tx:
            phases.take(CycleStep(tx, cycle := tx.get_one(Cycle, cycle.id), options), work)
    with run.finish():
        run.result = {"cycleId": cycle.id}


def _with_model(
    run: Run, chat: Chat | None, cycle: Cycle, options: Sleep
) -> Callable[[CycleStep], bool]:
    with run.read() as tx:
        ask = phases.BY_MODEL[cycle.phase or ""](CycleStep(tx, cycle, options))
    if chat is None:
        return (ask and ask.without_model) or phases.skipping("no model is set.")
    if ask is None:
        return phases.skipping(None)
    try:
        answer: BaseModel = ask.question.ask(chat, ask.data)
    except (Park, GiveUp) as refusal:
        # The rest needs no model, and should not wait for one.
        why = (
            "its token budget is used up."
            if refusal.code == "job_token_budget"
            else refusal.message
        )
        return _instead(ask, why) if cycle.plan.endswith("reflect") else phases.skipping(why)
    cleaned = type(answer).model_validate(sanitize(answer.model_dump()))
    return lambda step: ask.use(step, cleaned)


def _instead(ask: Ask, why: str) -> Callable[[CycleStep], bool]:
    def by_rule(step: CycleStep) -> bool:
        phases.skipping(why)(step)
        return bool(ask.without_model and ask.without_model(step))

    return by_rule
