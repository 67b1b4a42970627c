"""The phases of each kind of cycle, in order. Their names are stored."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import select

from teamlore.common.text import excerpt
from teamlore.db.database import Tx
from teamlore.evidence.models import Event
from teamlore.ids import new_id
from teamlore.jobs.kinds import Sleep
from teamlore.memories import store as memories
from teamlore.sleep import comparing, reflection, revision, scoring, triage, upkeep
from teamlore.sleep.models import Cycle
from teamlore.sleep.steps import Ask, CycleStep
from teamlore.tiers import warm


def _hot_batch(step: CycleStep) -> list[Event]:
    return warm.next_batch(step.tx, step.cycle.scope_id, step.cycle.started_at)


def _concat(step: CycleStep) -> bool:
    return bool(batch := _hot_batch(step)) and _join(batch, step, None)


def _join(batch: Sequence[Event], step: CycleStep, summary: warm.Summary | None) -> bool:
    if warm.consolidate(step.tx, step.cycle.scope_id, batch, summary):
        step.cycle.count("hot_rows", len(batch))
        step.cycle.count("warm_rows")
    return True


def _summarize(step: CycleStep) -> Ask | None:
    if not (batch := _hot_batch(step)):
        return None
    data, join = "\n".join(excerpt(event.content, 12_000) for event in batch), partial(_join, batch)
    return Ask(warm.QUESTION, data, join, lambda later: join(later, warm.summary_by_rule(batch)))


# Each step does one bounded piece, and says whether more is left.
BY_RULE: dict[str, Callable[[CycleStep], bool]] = {
    "concat": _concat,
    "adapt": scoring.adapt,
    "score": scoring.score,
    "triage": triage.triage,
    "compare": comparing.compare,
    "graph": upkeep.extract,
    "tidy": upkeep.tidy,
}
BY_MODEL: dict[str, Callable[[CycleStep], Ask | None]] = {
    "summarize": _summarize,
    "revise": revision.ask,
    "enrich": upkeep.ask,
    "reflect": reflection.ask,
}
PLANS = {
    "sleep": "concat adapt score triage compare revise enrich graph tidy reflect".split(),
    "concat": ["concat"],
    # What the model leaves is joined as it is.
    "summarize": ["summarize", "concat"],
    "reflect": ["reflect"],
    "meta_reflect": ["reflect"],
}
_SKIPPED = {
    "summarize": "Summaries",
    "revise": "Revision of doubted memories",
    "enrich": "Enrichment of the graph",
    "reflect": "Reflection",
}


def open_cycle(tx: Tx, scope_id: int, job_id: str, plan: str) -> Cycle:
    cycle = Cycle(job_id=job_id, scope_id=scope_id, plan=plan, phase=PLANS[plan][0], cursor=0)
    cycle.state, cycle.skipped, cycle.started_at = {}, [], tx.now()
    tx.add(cycle)
    tx.flush()
    return cycle


def of_job(tx: Tx, job_id: str) -> Cycle | None:
    return tx.scalar(select(Cycle).filter_by(job_id=job_id))


def take(step: CycleStep, work: Callable[[CycleStep], bool]) -> None:
    """Do one piece of the current phase, and move on if it was the last."""
    cycle = step.cycle
    memories.lock_scope(step.tx, cycle.scope_id)
    if not work(step):
        plan = PLANS[cycle.plan]
        later = plan[plan.index(cycle.phase or "") + 1 :]
        cycle.phase, cycle.cursor = later[0] if later else None, 0
        cycle.finished_at = None if later else step.tx.now()


def skipping(why: str | None) -> Callable[[CycleStep], bool]:
    def skip(step: CycleStep) -> bool:
        if why:
            step.cycle.skipped = [*step.cycle.skipped, f"{_SKIPPED[step.cycle.phase or '']}: {why}"]
        return False

    return skip


def rehearse(tx: Tx, scope_id: int, options: Sleep, seconds: float) -> Cycle:
    """Run the rules in a transaction that the caller rolls back. It keeps writers waiting."""
    step = CycleStep(tx, open_cycle(tx, scope_id, new_id(), "sleep"), options)
    deadline = time.monotonic() + seconds
    while (phase := step.cycle.phase) and time.monotonic() < deadline:
        take(step, BY_RULE.get(phase) or skipping("a dry run asks no model."))
    if phase:
        step.cycle.skipped = [*step.cycle.skipped, f"From `{phase}` on: the dry run's time was up."]
    return step.cycle
