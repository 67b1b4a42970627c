"""Operations that erase: purging, and the retention of turns."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.erasure import copies, retention
from teamlore.erasure.purge import Purge, source_sessions
from teamlore.erasure.retention import SessionPruning
from teamlore.errors import NotFound
from teamlore_gateway.arguments import Name, Request, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation

_MAX_TTL_DAYS = 36_500


class PurgeResult(Shape):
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


class PurgeRequest(Scoped):
    dry_run: bool = False


class PurgeSession(PurgeRequest):
    session_id: Name


@operation(Capability.OPERATOR, FOR_OPERATORS)
def purge_session(call: Call, request: PurgeSession) -> PurgeResult:
    """Erase a session's text, and all that was made from it, for good. Reviewed memories that cite
    it stay, and are flagged for review."""
    session = call.session(request, request.session_id)
    purge = Purge(call.tx, session.scope_id, call.principal.name)
    purge.run(session_ids=[session.id])
    return _finish_purge(call, purge, dry_run=request.dry_run)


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

    call.reopen_for_writing()
    purge = Purge(call.tx, memory.scope_id, call.principal.name)
    purge.run(memory_ids=[memory.id])
    result = _finish_purge(call, purge, dry_run=request.dry_run)
    for session_id in session_ids:
        result.warnings.append(f"The session {session_id} still holds its words. Purge that too.")
    return result


class PurgeScope(PurgeRequest):
    dry_run: bool = True


@operation(Capability.OPERATOR, FOR_OPERATORS)
def purge_scope(call: Call, request: PurgeScope) -> PurgeResult:
    """Erase everything in one scope, reviewed memory too. A dry run unless dryRun is false."""
    scope = call.find_scope(request)
    if scope is None:
        raise NotFound("This scope holds nothing.", code="scope_not_found")
    purge = Purge(call.tx, scope.id, call.principal.name)
    purge.run_on_everything()
    return _finish_purge(call, purge, dry_run=request.dry_run)


def _finish_purge(call: Call, purge: Purge, *, dry_run: bool) -> PurgeResult:
    """Roll a dry run back. Otherwise commit, and erase the copies in vector stores and the WAL."""
    result = PurgeResult(
        dry_run=dry_run,
        sessions=purge.counts["sessions"],
        events=purge.counts["events"],
        checkpoints=purge.counts["checkpoints"],
        proposals=purge.counts["proposals"],
        memories=purge.counts["memories"],
        chunks=len(purge.chunk_ids),
        vectors=purge.counts["vectors"],
        replies=purge.counts["replies"],
        flagged_memory_keys=purge.flagged,
    )
    if dry_run:
        call.discard()
        return result
    call.commit()
    database = call.backend.database
    copies.drop_local_vectors(database, call.backend.searcher.semantic)
    if not copies.drop_server_points(database, purge.chunk_ids):
        result.warnings.append(
            "Qdrant is unreachable. A worker deletes the vectors there when it is back."
        )
    database.truncate_wal()
    return result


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
    )
    return PruneResult(
        dry_run=request.dry_run,
        deleted_raw_events=sum(session.deleted_raw_events for session in pruning.sessions),
        eligible_raw_events=sum(session.eligible_raw_events for session in pruning.sessions),
        blocked_raw_events=sum(session.blocked_raw_events for session in pruning.sessions),
        cutoff_iso=pruning.cutoff,
        sessions=pruning.sessions,
    )
