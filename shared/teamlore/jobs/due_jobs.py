"""Choose the jobs of a queue that are published next.

Live jobs go by priority and then by age. So do the bulk jobs of one scope, but scopes take turns,
so that one repo's backfill does not hold up another's.
"""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Executable,
    Integer,
    ScalarSelect,
    Select,
    bindparam,
    func,
    select,
)

from teamlore.db.clock import db_now
from teamlore.db.database import Tx
from teamlore.jobs.kinds import QUEUES, Queue
from teamlore.jobs.leases import TWIN_IS_RUNNING
from teamlore.jobs.models import READY_BULK, READY_LIVE, Job, Lane

# The statements are built once, since they run many times a second.
_IN_ORDER = (Job.priority.desc(), Job.id)
_IS_DUE = (Job.kind == bindparam("kind"), Job.run_at <= db_now(), ~TWIN_IS_RUNNING)
_LIMIT = bindparam("limit", type_=Integer)


def _first_ready_job(queue: Queue) -> ScalarSelect[str]:
    # The order keeps PostgreSQL on the index while its statistics lag behind a backfill.
    if queue.lane == Lane.LIVE:
        ready = select(Job.id).where(READY_LIVE).order_by(*_IN_ORDER)
    else:
        ready = select(Job.id).where(READY_BULK).order_by(Job.scope_id, *_IN_ORDER)
    return ready.where(Job.kind == queue.kind).limit(1).scalar_subquery()


def _first_scope_with_bulk_job(*conditions: ColumnElement[bool]) -> ScalarSelect[int]:
    due = select(Job.scope_id).where(READY_BULK, *_IS_DUE, *conditions)
    return due.order_by(Job.scope_id, *_IN_ORDER).limit(1).scalar_subquery()


def _scopes_with_bulk_jobs() -> Select[int]:
    """Step through the index from one scope to the next. DISTINCT would read the whole backlog."""
    found = select(_first_scope_with_bulk_job().label("id")).cte("found", recursive=True)
    following = _first_scope_with_bulk_job(Job.scope_id > found.c.id)
    scopes = found.union_all(select(following).where(found.c.id.is_not(None)))
    return select(scopes.c.id).where(scopes.c.id.is_not(None))


# One row, with a column for each queue.
_FIRST_READY_JOBS = select(*(_first_ready_job(queue) for queue in QUEUES))
_LIVE_JOBS = select(Job.id).where(READY_LIVE, *_IS_DUE).order_by(*_IN_ORDER).limit(_LIMIT)
_BULK_JOBS = (
    select(Job.id).where(READY_BULK, *_IS_DUE).order_by(Job.scope_id, *_IN_ORDER).limit(_LIMIT)
)
_COUNT_BULK_JOBS = select(func.count()).select_from(_BULK_JOBS.subquery())
_LOCK_LIVE_JOBS = _LIVE_JOBS.with_for_update(skip_locked=True, key_share=True)
_LOCK_BULK_JOBS = _BULK_JOBS.where(Job.scope_id == bindparam("scope")).with_for_update(
    skip_locked=True, key_share=True
)
_SCOPES_WITH_BULK_JOBS = _scopes_with_bulk_jobs()


def queues_with_ready_jobs(tx: Tx) -> list[Queue]:
    """List the queues that have unpublished jobs, whether or not those are due."""
    job_ids = tx.connection().execute(_FIRST_READY_JOBS).one()
    return [queue for queue, job_id in zip(QUEUES, job_ids, strict=True) if job_id]


def count_bulk(tx: Tx, kind: str, limit: int) -> int:
    """Count the due bulk jobs of a kind, up to the limit."""
    return tx.connection().execute(_COUNT_BULK_JOBS, {"kind": kind, "limit": limit}).scalar_one()


def lock_next_live(tx: Tx, kind: str, limit: int) -> Sequence[str]:
    """Lock the live jobs that should start next, and list their ids."""
    return _values(tx, _LOCK_LIVE_JOBS, kind=kind, limit=limit)


def lock_next_bulk(tx: Tx, kind: str, limit: int, in_flight: Counter[int]) -> Sequence[str]:
    """Lock the bulk jobs that should start next, and list their ids.

    `in_flight` counts each scope's published and running jobs. The scope with the fewest is next.
    """
    scope_ids = _values(tx, _SCOPES_WITH_BULK_JOBS, kind=kind)
    # Chance decides between equals. A fixed order would starve some if slots are few.
    random.shuffle(scope_ids)
    scope_ids.sort(key=lambda scope_id: in_flight[scope_id])

    # By job id: how many jobs of its scope would be in flight before it.
    jobs_ahead: dict[str, int] = {}
    for scope_id in scope_ids[:limit]:
        job_ids = _values(tx, _LOCK_BULK_JOBS, kind=kind, scope=scope_id, limit=limit)
        for position, job_id in enumerate(job_ids):
            jobs_ahead[job_id] = in_flight[scope_id] + position
    return sorted(jobs_ahead, key=lambda job_id: jobs_ahead[job_id])[:limit]


def _values(tx: Tx, statement: Executable, **parameters: object) -> list[Any]:
    return list(tx.connection().scalars(statement, parameters))
