"""What ContextForge's transcript ingest and its doctor ask of a server. No profile lists these."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.agent_models import CODEX
from teamlore.common.inert import no_effect
from teamlore.common.shapes import Shape
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.jobs import filters
from teamlore.jobs.filters import JobFilter
from teamlore.jobs.models import UNFINISHED, Job, JobStatus
from teamlore.jobs.payloads import Distill
from teamlore.providers import agents
from teamlore.providers.failures import ProviderFailure
from teamlore.scopes.models import Scope
from teamlore.spend.catalog import allows_codex_exec
from teamlore_gateway.arguments import Name, Request
from teamlore_gateway.call import Call
from teamlore_gateway.operations.checkpoints import CODEX_EXEC_REFUSAL
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import operation
from teamlore_gateway.views import EventView
from teamlore_gateway.views.records import Record, session_name

RunStatus = Literal["started", "succeeded", "failed"]


class ListRawEvents(ScopedPageRequest):
    session_id: Name

    @property
    def asks_for_a_page(self) -> bool:
        return self.page or bool(self.cursor) or "limit" in self.model_fields_set


@operation(Capability.READ, profiles=())
def list_raw_events(call: Call, request: ListRawEvents) -> list[EventView] | Page[EventView]:
    """Read a session's turns, oldest first. With no limit, page or cursor, it gives them all."""
    session = call.find_session(request, request.session_id)
    if request.asks_for_a_page:
        listing = sessions.event_listing(session, from_seq=1)
        return page_of(call.tx, request, "raw_events", listing, lambda e: EventView.of(call.tx, e))
    if session is None:
        return []
    # ContextForge's ingest sends again every turn that this list lacks.
    events = sessions.window(call.tx, session.id, 0, session.last_seq)
    return [EventView.of(call.tx, event) for event in events]


class ListDistillRuns(ScopedPageRequest):
    session_id: Name
    order: Literal["asc", "desc"] = "asc"


class DistillRunView(Record):
    session_id: str | None
    status: RunStatus
    source_event_count: int
    checkpoint_id: str | None
    error_message: str | None
    completed_at: datetime | None

    @classmethod
    def of(cls, tx: Tx, job: Job) -> Self:
        scope = tx.get_cached(Scope, job.scope_id)
        window = Distill.model_validate(job.payload)
        return cls(
            scope_type=scope.type,
            scope_key=scope.key,
            id=job.id,
            created_at=job.created_at,
            session_id=session_name(tx, job.session_id),
            status=_run_status(job),
            source_event_count=window.through_seq - window.after_seq,
            checkpoint_id=job.checkpoint_id,
            error_message=job.error.get("message") if job.error else None,
            completed_at=job.finished_at,
        )


def _run_status(job: Job) -> RunStatus:
    if job.status in UNFINISHED:
        return "started"
    return "succeeded" if job.status == JobStatus.SUCCEEDED else "failed"


@operation(Capability.READ, profiles=())
def list_distill_runs(
    call: Call, request: ListDistillRuns
) -> list[DistillRunView] | Page[DistillRunView]:
    """List a session's distill jobs as ContextForge's runs. A cancelled job counts as failed."""
    session = call.find_session(request, request.session_id)
    jobs = JobFilter(kind=Distill.kind, session_ids=[session.id] if session else [])
    listing = filters.job_listing(jobs, newest_first=request.order == "desc")
    return page_of(
        call.tx, request, "distill_runs", listing, lambda job: DistillRunView.of(call.tx, job)
    )


class CheckCodexExec(Request):
    live: Annotated[bool, no_effect("The login is always checked, and no model is asked.")] = False


class CodexProblem(Shape):
    message: str


class CodexCheck(Shape):
    ok: bool
    error: CodexProblem | None = Field(None, description="What is wrong, and how to mend it.")


@operation(Capability.OPERATOR, profiles=())
def check_codex_exec(call: Call, request: CheckCodexExec) -> CodexCheck:
    """Check that the provider codex_exec is allowed, and that Codex is installed and logged in on
    the gateway's machine."""
    call.principal.require_every_scope()
    if not allows_codex_exec(call.settings):
        return CodexCheck(ok=False, error=CodexProblem(message=CODEX_EXEC_REFUSAL))
    try:
        agents.check(call.settings, CODEX)
    except ProviderFailure as failure:
        return CodexCheck(ok=False, error=CodexProblem(message=failure.message))
    return CodexCheck(ok=True, error=None)
