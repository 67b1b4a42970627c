"""Operations that erase: purging, and the retention of turns."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from teamlore.access import audit_log
from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.erasure import forgetting, retention
from teamlore.erasure.plans import Target, targets_of, whole_scope
from teamlore.erasure.purge import source_sessions
from teamlore.erasure.retention import SessionPruning
from teamlore.errors import NotFound
from teamlore.scopes import namespaces
from teamlore.scopes.models import Scope, ScopeType
from teamlore_gateway.arguments import Name, Request
from teamlore_gateway.call import Call
from teamlore_gateway.purging import (
    PurgeRequest,
    PurgeResult,
    finish_purge,
    purge_or_preview,
    start_purge,
)
from teamlore_gateway.registry import FOR_OPERATORS, operation

_MAX_TTL_DAYS = 36_500


class PurgeSession(PurgeRequest):
    session_id: Name


@operation(Capability.OPERATOR, FOR_OPERATORS)
def purge_session(call: Call, request: PurgeSession) -> PurgeResult:
    """Erase a session's text, and all that was made from it, for good. Reviewed memories that cite
    it stay, and are flagged for review."""
    start_purge(call, dry_run=request.dry_run)
    session = call.session(request, request.session_id)
    in_repo = call.find_sessions(request, request.session_id)
    targets = targets_of(forgetting.with_private_copies(call.tx, in_repo))
    plans = purge_or_preview(call, targets, dry_run=request.dry_run)
    if not request.dry_run:
        audit_log.record(
            call.tx,
            call.principal,
            "purge_session",
            scope_id=session.scope_id,
            subject=session.external_id,
        )
    return finish_purge(call, plans, dry_run=request.dry_run)


class PurgeMemory(PurgeRequest):
    key: Name


@operation(Capability.OPERATOR, FOR_OPERATORS)
def purge_memory(call: Call, request: PurgeMemory) -> PurgeResult:
    """Erase a memory with its history and proposals, for good. The sessions it came from stay."""
    # End the write transaction, so that reading the memory takes no lock. A purge must take the
    # scope's lock after its other locks.
    call.commit()
    memory = call.memory(request, request.key)
    session_ids = source_sessions(call.tx, memory)

    if not request.dry_run:
        call.reopen_for_writing()
    target = Target(memory.scope_id, memory_ids=[memory.id])
    plans = purge_or_preview(call, [target], dry_run=request.dry_run)
    if not request.dry_run:
        audit_log.record(
            call.tx, call.principal, "purge_memory", scope_id=memory.scope_id, subject=memory.uuid
        )
    result = finish_purge(call, plans, dry_run=request.dry_run)
    for session_id in session_ids:
        result.warnings.append(f"The session {session_id} still holds its words. Purge that too.")
    return result


class PurgeScope(PurgeRequest):
    dry_run: bool = True


@operation(Capability.OPERATOR, FOR_OPERATORS)
def purge_scope(call: Call, request: PurgeScope) -> PurgeResult:
    """Erase everything in one scope, reviewed memory too. A dry run unless dryRun is false."""
    start_purge(call, dry_run=request.dry_run)
    scope = call.find_scope(request)
    if scope is None:
        raise NotFound("This scope holds nothing.", code="scope_not_found")
    plans = purge_or_preview(call, [whole_scope(call.tx, scope.id)], dry_run=request.dry_run)
    if not request.dry_run:
        audit_log.record(call.tx, call.principal, "purge_scope", scope_id=scope.id)
    warnings = _namespaces_that_stay(call, scope)
    result = finish_purge(call, plans, dry_run=request.dry_run)
    result.warnings += warnings
    return result


def _namespaces_that_stay(call: Call, scope: Scope) -> list[str]:
    if scope.type != ScopeType.REPO:
        return []
    return [
        f"The namespace {namespace.key} is a repo of its own, which this does not erase."
        for namespace in namespaces.scopes_of(call.tx, scope.key)
    ]


class PruneRawEvents(Request):
    ttl_days: Annotated[float, Field(ge=0, le=_MAX_TTL_DAYS)] | None = None
    dry_run: bool = False
    force: bool = Field(False, description="Also turns that no checkpoint covers.")


class PruneResult(Shape):
    dry_run: bool
    deleted_raw_events: int = 0
    eligible_raw_events: int = 0
    blocked_raw_events: int = 0
    cutoff_iso: datetime | None = None
    sessions: list[SessionPruning] = Field(default_factory=list)
    reason: str | None = None


@operation(Capability.OPERATOR, FOR_OPERATORS)
def prune_raw_events(call: Call, request: PruneRawEvents) -> PruneResult:
    """Erase the text of old turns that a checkpoint covers. Checkpoints and memories stay."""
    days = call.settings.raw_ttl_days if request.ttl_days is None else request.ttl_days
    if not days:
        return PruneResult(dry_run=request.dry_run, reason="raw_ttl_disabled")
    pruning = retention.prune(
        call.backend.database,
        timedelta(days=days),
        call.visible_scope_ids,
        force=request.force,
        dry_run=request.dry_run,
        by=call.principal,
    )
    return PruneResult(
        dry_run=request.dry_run,
        deleted_raw_events=sum(session.deleted_raw_events for session in pruning.sessions),
        eligible_raw_events=sum(session.eligible_raw_events for session in pruning.sessions),
        blocked_raw_events=sum(session.blocked_raw_events for session in pruning.sessions),
        cutoff_iso=pruning.cutoff,
        sessions=pruning.sessions,
    )
