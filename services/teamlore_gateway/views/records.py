"""The base classes of all views, and the views of events and jobs."""

from datetime import datetime
from typing import Self

from pydantic import Field

from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, Session
from teamlore.jobs.models import Job
from teamlore.jobs.payloads import Audit, Distill
from teamlore.scopes.models import Scope

# ContextForge's names for these two kinds of job.
JOB_OPERATIONS = {Distill.kind: "distill_checkpoint", Audit.kind: "audit_memory_candidates"}


class InScope(Shape):
    scope_type: str
    scope_key: str


class Record(InScope):
    """The fields that every stored record is shown with."""

    id: str
    created_at: datetime


def session_name(tx: Tx, session_id: int | None) -> str | None:
    """Return the id that callers know a session by."""
    return tx.get_cached(Session, session_id).external_id if session_id else None


class EventView(Record):
    session_id: str
    seq: int
    role: str
    content: str
    metadata: JsonObject
    author: str
    branch: str | None
    conversation_id: str | None = Field(
        None,
        description="The last one that append_raw was given for the session. Absent if none was.",
        exclude_if=lambda conversation_id: conversation_id is None,
    )

    @classmethod
    def of(cls, tx: Tx, event: Event) -> Self:
        session = tx.get_cached(Session, event.session_id)
        scope = tx.get_cached(Scope, session.scope_id)
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=event.external_id,
            created_at=event.created_at,
            session_id=session.external_id,
            seq=event.seq,
            role=event.role,
            content=event.content,
            metadata=event.details or {},
            author=event.author,
            branch=event.branch,
            conversation_id=session.conversation_id,
        )


class JobView(Record):
    operation: str
    kind: str
    queue: str
    status: str
    session_id: str | None
    checkpoint_id: str | None
    batch_id: str | None
    priority: int
    attempts: int
    failures: int
    max_attempts: int
    submitted_by: str | None
    payload: JsonObject
    result: JsonObject | None
    error: JsonObject | None
    run_at: datetime
    started_at: datetime | None
    lease_expires_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, tx: Tx, job: Job) -> Self:
        scope = tx.get_cached(Scope, job.scope_id)
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=job.id,
            created_at=job.created_at,
            operation=JOB_OPERATIONS.get(job.kind, job.kind),
            kind=job.kind,
            queue=f"{job.kind}.{job.lane}",
            status=job.status,
            session_id=session_name(tx, job.session_id),
            checkpoint_id=job.checkpoint_id,
            batch_id=job.batch_id,
            priority=job.priority,
            # `fence` goes up by one each time a worker claims the job, so it counts the attempts.
            attempts=job.fence,
            failures=job.failures,
            max_attempts=job.max_attempts,
            submitted_by=job.submitted_by,
            payload=job.payload,
            result=job.result,
            error=job.error,
            run_at=job.run_at,
            started_at=job.started_at,
            lease_expires_at=job.lease_expires_at,
            finished_at=job.finished_at,
        )
