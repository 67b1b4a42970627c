"""Say which jobs are meant, without SQL."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, select

from teamlore.db.database import Tx
from teamlore.jobs.models import Job, JobStatus
from teamlore.scopes.models import ScopeIds


@dataclass(frozen=True)
class JobFilter:
    """The jobs that match every field that is given."""

    ids: Collection[str] | None = None
    kind: str | None = None
    statuses: Collection[str] | None = None
    scope_ids: ScopeIds | None = None
    session_ids: Collection[int] | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = []
        if self.ids is not None:
            conditions.append(Job.id.in_(self.ids))
        if self.kind is not None:
            conditions.append(Job.kind == self.kind)
        if self.statuses is not None:
            conditions.append(Job.status.in_(self.statuses))
        if self.scope_ids is not None:
            conditions.append(Job.scope_id.in_(self.scope_ids))
        if self.session_ids is not None:
            conditions.append(Job.session_id.in_(self.session_ids))
        return conditions


def any_busy(tx: Tx, jobs: JobFilter) -> bool:
    """Say whether any of these jobs is queued or running."""
    is_busy = Job.status.in_((JobStatus.QUEUED, JobStatus.RUNNING))
    return bool(tx.scalar(select(exists().where(*jobs.conditions(), is_busy))))
