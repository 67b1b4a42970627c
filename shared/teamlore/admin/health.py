"""Judge whether the work is getting done, and say what holds it up."""

from collections.abc import Sequence
from datetime import datetime

from teamlore.admin import store_checks
from teamlore.common.text import counted, duration
from teamlore.db.database import Database, Tx
from teamlore.errors import first_line
from teamlore.jobs import backlog, presence, redis_client
from teamlore.jobs.backlog import Tally
from teamlore.jobs.kinds import Queue
from teamlore.jobs.models import BUSY, JobStatus, WorkerPresence
from teamlore.providers import checks
from teamlore.scopes.models import ScopeIds
from teamlore.settings import Settings

STALLED_SECONDS = 300
_REDIS_TIMEOUT_SECONDS = 1


def describe_outages(database: Database) -> list[str]:
    """Say what is wrong with the store and with Redis. Call it with no transaction open."""
    outages = []
    if fault := store_checks.find_fault(database):
        outages.append(fault.message)
    if redis_outage := describe_redis_outage(database.settings):
        outages.append(redis_outage)
    return outages


def describe_redis_outage(settings: Settings) -> str | None:
    if settings.redis_url is None:
        return None
    # Imported late, so that a gateway without Redis starts faster.
    from redis import RedisError

    try:
        with redis_client.connect(settings, timeout=_REDIS_TIMEOUT_SECONDS) as client:
            client.ping()
    except (RedisError, ValueError) as error:
        return f"Redis cannot be reached, so no job starts ({first_line(error)})."
    return None


def describe_standstill(
    tallies: Sequence[Tally], workers: Sequence[WorkerPresence], now: datetime
) -> str | None:
    """Say why jobs wait and do not complete, or return None if the work is healthy."""
    waiting = {Queue(tally.kind, tally.lane) for tally in tallies if tally.status in BUSY}
    if waiting and not workers:
        return "Jobs are waiting and no worker is running. Start `teamlore worker`."
    if unserved := waiting - set(presence.queues_served_by(workers)):
        names = ",".join(sorted(queue.name for queue in unserved))
        return (
            "Jobs are waiting on queues that no worker serves. "
            f"Start `teamlore worker --queues {names}`."
        )

    waited_seconds = backlog.longest_wait(tallies, now)
    if waited_seconds is None or waited_seconds <= STALLED_SECONDS:
        return None
    last_success = backlog.last_success(tallies)
    if last_success:
        seconds_without_success = (now - last_success).total_seconds()
    else:
        seconds_without_success = waited_seconds
    if seconds_without_success <= STALLED_SECONDS:
        return None
    return f"Jobs are waiting and none has completed for {duration(seconds_without_success)}."


def describe_lesser_faults(
    tx: Tx, scope_ids: ScopeIds, tallies: Sequence[Tally], vector_problem: str | None
) -> list[str]:
    """Describe the problems short of a standstill: no vectors, stopped jobs, calls over budget."""
    faults = []
    if vector_problem:
        faults.append(f"{vector_problem} Search uses keywords alone.")
    if backlog.count_in(tallies, JobStatus.PARKED):
        for reason, count in backlog.parked_reasons(tx, scope_ids):
            # The vector problem is reported above already.
            if reason != vector_problem:
                faults.append(f"{counted(count, 'job')} parked: {reason}")
    if failed := backlog.count_in(tallies, JobStatus.FAILED):
        faults.append(f"{counted(failed, 'job')} failed. See `teamlore jobs --status failed`.")
    if refusals := backlog.recent_refusals(tx, scope_ids):
        windows = counted(len(refusals), "recent window")
        faults.append(f"Rules distilled {windows} in place of the model. {refusals[0]}")
    faults += [warning.detail for warning in checks.overrun_warnings(tx)]
    return faults
