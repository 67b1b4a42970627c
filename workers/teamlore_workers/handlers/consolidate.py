"""Summarise a window of checkpoints, or move hot rows to the warm tier."""

from teamlore.checkpoints import consolidation
from teamlore.db.database import Database
from teamlore.jobs.payloads import Consolidate, Sleep
from teamlore_workers.handlers.sleep import run_plan
from teamlore_workers.registry import handler, periodic
from teamlore_workers.run import Run

# Higher than any real budget, so that only the general cap on a job's tokens applies.
_NO_TOKEN_BUDGET = 2**31


@handler(Consolidate)
def consolidate(run: Run, job: Consolidate) -> None:
    if job.hot_mode:
        # Each hot mode is also the name of a sleep plan, which moves the hot rows.
        run_plan(run, job.hot_mode, Sleep(token_budget=_NO_TOKEN_BUDGET))
    else:
        _summarise_window(run, job)


@periodic(seconds=3_600)
def consolidate_finished_days(database: Database) -> None:
    consolidation.submit_finished_days(database)


def _summarise_window(run: Run, job: Consolidate) -> None:
    with run.read() as tx:
        summary = consolidation.existing(tx, run.lease.scope_id, job)
        # A window that has a summary already is not summarised again.
        checkpoints = [] if summary else consolidation.sources(tx, run.lease.scope_id, job)

    draft = None
    if checkpoints:
        chat = run.chat("distill", author="consolidation")
        draft = consolidation.summarise(checkpoints, job.max_chars, chat)

    with run.finish() as tx:
        if draft:
            summary = consolidation.add(tx, job, checkpoints, draft, run.lease.job_id)
        run.result = {"checkpointId": summary.uuid if summary else None}
