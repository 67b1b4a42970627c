"""The audit history, and the check of its chains."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy import select

from teamlore.access.principal import Capability
from teamlore.errors import NotFound
from teamlore.evidence import integrity, sessions
from teamlore.evidence.models import HOT_SESSION
from teamlore.graph.models import Entity, Relation
from teamlore.memories import seals
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole
from teamlore.sleep.models import Change, ChangeKind
from teamlore_gateway.arguments import Moment
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import ROUTE_ONLY, Data, OfAgent, OwnData, RowId
from teamlore_gateway.registry import operation

_ROLES = {
    "warm_tier": MemoryRole.FACT,
    "reflections": MemoryRole.REFLECTION,
    "procedures": MemoryRole.PROCEDURE,
}
_LISTED = 100


class History(OfAgent):
    table: Literal["warm_tier", "entities", "relationships", "reflections", "procedures"]
    id: RowId
    t: Moment | None = None


class Record(Data):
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
    records = (_of_memory if request.table in _ROLES else _of_graph)(call, request)
    if request.t is None:
        return records
    if earlier := [each for each in records if each.created_at <= request.t]:
        return earlier[-1]
    raise NotFound("There was no such row at that time.")


def _of_memory(call: Call, request: History) -> list[Record]:
    own = {"id": request.id, "scope_id": request.scope_id(call), "role": _ROLES[request.table]}
    memory = call.tx.scalar(select(Memory).filter_by(**own))
    versions = memories.history(call.tx, memory) if memory else []
    return [
        Record(
            operation="evict" if version.status != ACTIVE else "revise" if before else "create",
            content=version.content,
            created_at=version.created_at,
            triggered_by=version.author,
            reason=version.reason,
            chain_hash=version.link,
            previous_hash=before.link if before else None,
        )
        for before, version in zip([None, *versions], versions, strict=False)
    ]


def _of_graph(call: Call, request: History) -> list[Record]:
    tx, own = call.tx, {"id": request.id, "scope_id": request.scope_id(call)}
    times: list[tuple[str, datetime | None]] = []
    if request.table == "entities" and (entity := tx.scalar(select(Entity).filter_by(**own))):
        content, times = entity.name, [("create", entity.first_seen)]
        merges = select(Change).filter_by(scope_id=entity.scope_id, did=ChangeKind.MERGED_ENTITY)
        for change in tx.scalars(merges.filter_by(subject_id=entity.id).order_by(Change.id)):
            times += [("merge", change.created_at), ("restore", change.undone_at)]
    elif request.table == "relationships" and (row := tx.scalar(select(Relation).filter_by(**own))):
        content = f"{row.source} {row.type} {row.target}"
        times = [("create", row.valid_from), ("invalidate", row.valid_until)]
    return [Record(operation=name, content=content, created_at=at) for name, at in times if at]


class Verified(OwnData):
    chains_checked: int
    chains_valid: int
    chains_broken: int
    broken_details: list[dict[str, Any]]
    checked_at: datetime


@operation(Capability.READ, ROUTE_ONLY)
def memforge_verify(call: Call, request: OfAgent) -> Verified:
    """Check the hash chain of the hot tier, and of each memory's versions."""
    scope_id, checked, broken = request.scope_id(call), 0, []
    call.commit()
    with call.backend.database.snapshot() as tx:
        if session := sessions.find(tx, scope_id, HOT_SESSION):
            checked += 1
            if fault := integrity.first_fault(tx, session):
                broken.append(
                    {"table": "hot_tier", "id": fault[0], "reason": f"Row {fault[0]} {fault[1]}."}
                )
        for memory, reason in seals.check_scope(tx, scope_id):
            checked += 1
            broken += [{"table": "warm_tier", "id": memory.id, "reason": reason}] if reason else []
        now = tx.now()
    return Verified(
        agent_id=request.agent_id,
        chains_checked=checked,
        chains_valid=checked - len(broken),
        chains_broken=len(broken),
        broken_details=broken[:_LISTED],
        checked_at=now,
    )
