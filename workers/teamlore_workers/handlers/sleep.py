"""Run a sleep cycle. Each step checks the lease, and commits its work with the cycle's progress."""

import time

from pydantic import BaseModel

from teamlore.common.sanitize import sanitize
from teamlore.db.database import Database
from teamlore.jobs.leases import GiveUp, Park, Snooze
from teamlore.jobs.payloads import Sleep
from teamlore.providers.chat import Chat
from teamlore.sleep import phases
from teamlore.sleep.models import Cycle
from teamlore.sleep.scheduling import submit_for_idle_scopes
from teamlore.sleep.steps import AUTHOR, CycleStep, ModelRequest, Work
from teamlore_workers.registry import handler, periodic
from teamlore_workers.run import Run

# After this long the job goes back in the queue, and resumes later. So a long cycle neither
# passes the job's time limit nor delays a worker's shutdown.
_TIME_SLICE_SECONDS = 10
_REFLECTION_PLANS = ("reflect", "meta_reflect")


@handler(Sleep)
def sleep(run: Run, job: Sleep) -> None:
    run_plan(run, job.plan, job)


@periodic(seconds=30)
def put_idle_scopes_to_sleep(database: Database) -> None:
    submit_for_idle_scopes(database)


def run_plan(run: Run, plan: str, options: Sleep) -> None:
    """Start the job's cycle, or go on from where an earlier attempt stopped."""
    deadline = time.monotonic() + _TIME_SLICE_SECONDS
    with run.step() as tx:
        cycle = phases.cycle_of_job(tx, run.lease.job_id)
        if cycle is None:
            cycle = phases.open_cycle(tx, run.lease.scope_id, run.lease.job_id, plan)

    chat = run.chat("sleep", AUTHOR, options.token_budget)
    while phase := cycle.phase:
        if time.monotonic() > deadline:
            raise Snooze("It goes on after other jobs have had their turn.", seconds=0)
        if phase in phases.BY_RULE:
            work = phases.BY_RULE[phase]
        else:
            with run.read() as tx:
                prepare_request = phases.BY_MODEL[phase]
                request = prepare_request(CycleStep(tx, cycle, options))
            work = _ask_the_model(chat, request, cycle.plan)
        with run.step() as tx:
            cycle = tx.get_one(Cycle, cycle.id)
            phases.take_step(CycleStep(tx, cycle, options), work)

    with run.finish():
        run.result = {"cycleId": cycle.id}


def _ask_the_model(chat: Chat | None, request: ModelRequest | None, plan: str) -> Work:
    """Get the model's answer, with no transaction open, and return the work that applies it."""
    if chat is None:
        if request and request.without_model:
            return request.without_model
        return phases.skip_phase("no model is set.")
    if request is None:
        # The phase has nothing left to ask.
        return phases.skip_phase(None)

    try:
        answer: BaseModel = request.question.ask(chat, request.data)
    except (Park, GiveUp) as refusal:
        # Do not park or fail the job: the phases that need no model should still run.
        reason = refusal.message
        if refusal.code == "job_token_budget":
            reason = "its token budget is used up."
        if plan in _REFLECTION_PLANS:
            return _fall_back_to_rules(request, reason)
        return phases.skip_phase(reason)

    clean_fields = sanitize(answer.model_dump())
    clean_answer = type(answer).model_validate(clean_fields)
    return lambda step: request.use(step, clean_answer)


def _fall_back_to_rules(request: ModelRequest, reason: str) -> Work:
    """Return work that notes why the model was not asked, and then does what rules can do."""
    note_the_skip = phases.skip_phase(reason)

    def work(step: CycleStep) -> bool:
        note_the_skip(step)
        if request.without_model is None:
            # False ends the phase.
            return False
        return request.without_model(step)

    return work
