"""Purging, and the retention of turns."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field
from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.erasure import copies, retention
from teamlore.erasure.purge import Purge
from teamlore.erasure.retention import SessionPruning
from teamlore.errors import NotFound
from teamlore.evidence.models import Session
from teamlore.review.models import Proposal
from teamlore_gateway.arguments import Name, Request, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import OPERATOR, operation


class Purged(Shape):
    dry_run: bool
    sessions: int = 0
    events: int = 0
    checkpoints: int = 0
    proposals: int = 0
    memories: int = 0
    chunks: int
    vectors: int = 0
    replies: int = 0
    flagged_memory_keys: list[str]
    warnings: list[str] = Field(default_factory=list)


class Purging(Scoped):
    dry_run: bool = False


class PurgeSession(Purging):
    session_id: Name


@operation(Capability.OPERATOR, OPERATOR)
def purge_session(call: Call, request: PurgeSession) -> Purged:
    """Erase a session's text, and all that was made from it, for good. Reviewed memories that cite
    it stay, and are flagged for review."""
    session = call.session(request, request.session_id)
    return _purge(call, request, session.scope_id, lambda purge: purge.run([session.id]))


class PurgeMemory(Purging):
    key: Name


@operation(Capability.OPERATOR, OPERATOR)
def purge_memory(call: Call, request: PurgeMemory) -> Purged:
    """Erase a memory with its history and proposals, for good. The sessions it came from stay."""
    # Without the scope's lock, which a purge takes after others.
    call.commit()
    memory = call.memory(request, request.key)
    origins = select(Session.external_id).join(Proposal).filter_by(memory_id=memory.id).distinct()
    sessions = call.tx.scalars(origins).all()
    call.reopen()
    result = _purge(call, request, memory.scope_id, lambda p: p.run(memory_ids=[memory.id]))
    result.warnings += (
        f"The session {each} still holds its words. Purge that too." for each in sessions
    )
    return result


class PurgeScope(Purging):
    dry_run: bool = True


@operation(Capability.OPERATOR, OPERATOR)
def purge_scope(call: Call, request: PurgeScope) -> Purged:
    """Erase everything in one scope, reviewed memory too. A dry run unless dryRun is false."""
    if (scope := call.find_scope(request)) is None:
        raise NotFound("This scope holds nothing.", code="scope_not_found")
    return _purge(call, request, scope.id, Purge.run_on_everything)


def _purge(call: Call, request: Purging, scope_id: int, run: Callable[[Purge], None]) -> Purged:
    run(purge := Purge(call.tx, scope_id, call.principal.name))
    result = Purged.model_validate(
        {
            **purge.counts,
            "dryRun": request.dry_run,
            "chunks": len(purge.chunk_ids),
            "flaggedMemoryKeys": purge.flagged,
        }
    )
    if request.dry_run:
        call.tx.rollback()
        return result
    call.commit()
    database = call.backend.database
    copies.drop_local_vectors(database, call.backend.searcher.semantic)
    if not copies.drop_server_points(database, purge.chunk_ids):
        result.warnings.append(
            "Qdrant is away. A worker deletes the vectors there when it is back."
        )
    database.empty_log()
    return result


class PruneRawEvents(Request):
    ttl_days: Annotated[float, Field(ge=0, le=36_500)] | None = None
    dry_run: bool = False
    force: bool = Field(False, description="Also turns that no checkpoint covers.")


class Pruned(Shape):
    dry_run: bool
    deleted_raw_events: int = 0
    eligible_raw_events: int = 0
    blocked_raw_events: int = 0
    cutoff_iso: datetime | None = None
    sessions: list[SessionPruning] = Field(default_factory=list)
    reason: str | None = None


@operation(Capability.OPERATOR, OPERATOR)
def prune_raw_events(call: Call, request: PruneRawEvents) -> Pruned:
    """Erase the text of old turns that a checkpoint covers. Checkpoints and memories stay."""
    days = call.settings.raw_ttl_days if request.ttl_days is None else request.ttl_days
    if not days:
        return Pruned(dry_run=request.dry_run, reason="raw_ttl_disabled")
    cutoff, done = retention.prune(
        call.backend.database,
        timedelta(days=days),
        Session.scope_id.in_(call.reach),
        force=request.force,
        dry_run=request.dry_run,
    )
    return Pruned(
        dry_run=request.dry_run,
        deleted_raw_events=sum(each.deleted_raw_events for each in done),
        eligible_raw_events=sum(each.eligible_raw_events for each in done),
        blocked_raw_events=sum(each.blocked_raw_events for each in done),
        cutoff_iso=cutoff,
        sessions=done,
    )
