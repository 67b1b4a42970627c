"""Summarise a window of checkpoints, or move hot rows to the warm tier."""

from teamlore.checkpoints import consolidation
from teamlore.jobs.kinds import Consolidate, Sleep
from teamlore_workers.run import Run
from teamlore_workers.sleep import run_plan


def consolidate(run: Run, job: Consolidate) -> None:
    if job.hot_mode:
        run_plan(run, job.hot_mode, Sleep(token_budget=2**31))
        return
    with run.read() as tx:
        done = consolidation.existing(tx, run.lease.scope_id, job)
        covered = [] if done else consolidation.sources(tx, run.lease.scope_id, job)

    chat = run.chat("distill", "consolidation")
    draft = consolidation.summarise(covered, job.max_chars, chat) if covered else None

    with run.finish() as tx:
        if draft:
            done = consolidation.add(tx, job, covered, draft, run.lease.job_id)
        run.result = {"checkpointId": done and done.uuid}
