"""MemForge's audit history, and the check of its hash chains."""

from datetime import datetime
from typing import Literal

from teamlore.access.principal import Capability
from teamlore.memories.models import MemoryRole
from teamlore.sleep import row_history
from teamlore.sleep.row_history import HistoryEntry
from teamlore.tiers import verification
from teamlore_gateway.arguments import Moment
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import (
    ROUTE_ONLY,
    AgentRequest,
    AgentResult,
    Result,
    RowId,
)
from teamlore_gateway.registry import operation

# These MemForge tables are all stored as memories, each with its own role.
_ROLE_BY_TABLE = {
    "warm_tier": MemoryRole.FACT,
    "reflections": MemoryRole.REFLECTION,
    "procedures": MemoryRole.PROCEDURE,
}
_MAX_BREAKS_LISTED = 100


class History(AgentRequest):
    table: Literal["warm_tier", "entities", "relationships", "reflections", "procedures"]
    id: RowId
    # MemForge's name for the time at which to show the row.
    t: Moment | None = None


class Record(Result):
    operation: str
    content: str
    created_at: datetime
    triggered_by: str | None = None
    reason: str | None = None
    chain_hash: str | None = None
    previous_hash: str | None = None


@operation(Capability.READ, ROUTE_ONLY)
def memforge_audit(call: Call, request: History) -> list[Record] | Record:
    """A row's history, oldest first, or its state at the time `t`."""
    history = _read_history(call, request)
    if request.t is None:
        return [_record_of(entry) for entry in history]
    return _record_of(row_history.as_of(history, request.t))


def _read_history(call: Call, request: History) -> list[HistoryEntry]:
    scope_id = request.scope_id(call)
    if request.table == "entities":
        return row_history.of_entity(call.tx, scope_id, request.id)
    if request.table == "relationships":
        return row_history.of_relation(call.tx, scope_id, request.id)
    return row_history.of_memory(call.tx, scope_id, request.id, _ROLE_BY_TABLE[request.table])


def _record_of(entry: HistoryEntry) -> Record:
    return Record(
        operation=entry.operation,
        content=entry.content,
        created_at=entry.created_at,
        triggered_by=entry.author,
        reason=entry.reason,
        chain_hash=entry.link,
        previous_hash=entry.previous_link,
    )


class BrokenChain(Result):
    table: str
    id: int
    reason: str


class Verified(AgentResult):
    chains_checked: int
    chains_valid: int
    chains_broken: int
    broken_details: list[BrokenChain]
    checked_at: datetime


@operation(Capability.READ, ROUTE_ONLY)
def memforge_verify(call: Call, request: AgentRequest) -> Verified:
    """Check the hash chain of the hot tier, and of each memory's versions."""
    scope_id = request.scope_id(call)
    # End the call's transaction. The check is slow, and reads from a snapshot of its own.
    call.commit()
    with call.backend.database.snapshot() as tx:
        report = verification.verify(tx, scope_id)
    return Verified(
        agent_id=request.agent_id,
        chains_checked=report.chains_checked,
        chains_valid=report.chains_checked - len(report.broken),
        chains_broken=len(report.broken),
        broken_details=[
            BrokenChain(table=chain.table, id=chain.row_id, reason=chain.reason)
            for chain in report.broken[:_MAX_BREAKS_LISTED]
        ],
        checked_at=report.checked_at,
    )
