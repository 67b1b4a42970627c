"""The phases of each kind of cycle, and how a cycle moves through them. Their names are stored."""

import time
from collections.abc import Callable

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.ids import new_id
from teamlore.jobs.payloads import Sleep
from teamlore.memories import store as memories
from teamlore.sleep import (
    comparing,
    consolidating,
    reflection,
    revision,
    scoring,
    signal_weights,
    triage,
    upkeep,
)
from teamlore.sleep.models import Cycle
from teamlore.sleep.steps import CycleStep, ModelRequest, Work

# The phases that need no model.
BY_RULE: dict[str, Work] = {
    "concat": consolidating.concatenate,
    "adapt": signal_weights.adapt,
    "score": scoring.score,
    "triage": triage.triage,
    "compare": comparing.compare,
    "graph": upkeep.refresh_graph,
    "tidy": upkeep.tidy_graph,
}
# The phases that ask a model. Each function prepares the next request, or returns None if done.
BY_MODEL: dict[str, Callable[[CycleStep], ModelRequest | None]] = {
    "summarize": consolidating.ask_for_summary,
    "revise": revision.ask_for_revision,
    "enrich": upkeep.ask_for_entities,
    "reflect": reflection.ask_for_reflection,
}
# What a report calls a phase of `BY_MODEL` that was skipped.
_TITLES = {
    "summarize": "Summaries",
    "revise": "Revision of doubted memories",
    "enrich": "Enrichment of the graph",
    "reflect": "Reflection",
}
# The phases of each kind of cycle, in order.
PLANS = {
    "sleep": "concat adapt score triage compare revise enrich graph tidy reflect".split(),
    "concat": ["concat"],
    # Rows that were not summarised are then concatenated.
    "summarize": ["summarize", "concat"],
    "reflect": ["reflect"],
    "meta_reflect": ["reflect"],
    # `gone_files` takes its one step at once, with no job.
    "retire": ["retire"],
    # So does `entity_merges`.
    "merge_entities": ["merge_entities"],
}


def open_cycle(tx: Tx, scope_id: int, job_id: str, plan: str) -> Cycle:
    """Add a cycle, positioned at the start of its plan's first phase."""
    cycle = Cycle(
        job_id=job_id,
        scope_id=scope_id,
        plan=plan,
        phase=PLANS[plan][0],
        cursor=0,
        state={},
        skipped=[],
        started_at=tx.now(),
    )
    tx.add(cycle)
    tx.flush()
    return cycle


def cycle_of_job(tx: Tx, job_id: str) -> Cycle | None:
    """Return the job's cycle, if it has been opened."""
    return tx.scalar(select(Cycle).filter_by(job_id=job_id))


def take_step(step: CycleStep, work: Work) -> None:
    """Take one step: do a piece of the current phase, and move on if it was the last."""
    memories.lock_scope(step.tx, step.scope_id)
    has_more = work(step)
    if not has_more:
        _end_phase(step)


def _end_phase(step: CycleStep) -> None:
    cycle = step.cycle
    plan = PLANS[cycle.plan]
    next_position = plan.index(_current_phase(cycle)) + 1
    cycle.cursor = 0
    if next_position < len(plan):
        cycle.phase = plan[next_position]
    else:
        cycle.phase = None
        cycle.finished_at = step.tx.now()


def _current_phase(cycle: Cycle) -> str:
    assert cycle.phase is not None, "A finished cycle takes no steps."
    return cycle.phase


def skip_phase(why: str | None) -> Work:
    """Return a `Work` that skips the current model phase. The report gives `why`, if any."""

    def skip(step: CycleStep) -> bool:
        if why:
            title = _TITLES[_current_phase(step.cycle)]
            step.cycle.record_skipped(f"{title}: {why}")
        return False

    return skip


def dry_run_cycle(tx: Tx, scope_id: int, options: Sleep, seconds: float) -> Cycle:
    """Do a dry run: run the rule phases in one transaction, which the caller rolls back.

    The transaction blocks the scope's writers, so the run stops after `seconds`.
    """
    cycle = open_cycle(tx, scope_id, new_id(), "sleep")
    step = CycleStep(tx, cycle, options)
    deadline = time.monotonic() + seconds
    while cycle.phase is not None:
        if time.monotonic() >= deadline:
            cycle.record_skipped(f"From `{cycle.phase}` on: the dry run's time was up.")
            break
        if cycle.phase in BY_RULE:
            take_step(step, BY_RULE[cycle.phase])
        else:
            take_step(step, skip_phase("a dry run asks no model."))
    return cycle
