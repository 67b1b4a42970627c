"""Cache an answer about a scope that the caller has been let into, and administer the cache."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from sqlalchemy import func, select

from teamlore.access.principal import Capability
from teamlore.db.identity import store_id
from teamlore.ids import canonical_json, digest
from teamlore.search.models import EmbeddingProgress, IndexTotals
from teamlore_gateway import cache
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import ROUTE_ONLY, AgentId, OfAgent, Plain
from teamlore_gateway.registry import operation

# For the X-Cache header.
was_cached: ContextVar[bool | None] = ContextVar("was_cached", default=None)


def cached(call: Call, request: OfAgent, kind: str, compute: Callable[[], Any]) -> Any:
    """A token sees all of a scope or none of it, so the scope is all that the key needs of it."""
    scope_id, key = request.scope_id(call), ""
    if call.backend.cache.is_on:
        revision = call.tx.scalar(select(IndexTotals.revision).filter_by(scope_id=scope_id))
        embedded = select(func.sum(EmbeddingProgress.through_chunk_id)).filter_by(scope_id=scope_id)
        state = [store_id(call.tx), revision, int(call.tx.scalar(embedded) or 0)]
        key = digest(canonical_json([state, request.model_dump(mode="json")]))[:32]
    answer, is_hit = (
        call.backend.cache.through(scope_id, kind, key, compute) if key else (compute(), False)
    )
    was_cached.set(is_hit)
    return answer


@operation(Capability.OPERATOR, ROUTE_ONLY)
def memforge_cache_stats(call: Call, request: Plain) -> dict[str, Any]:
    """This gateway's hits and misses, and how many answers Redis holds."""
    call.principal.require_every_scope()
    counts, size = call.backend.cache.counts, call.backend.cache.size()
    rate = counts["hits"] / ((counts["hits"] + counts["misses"]) or 1)
    return {
        "application": {name: counts[name] for name in ("hits", "misses", "errors")}
        | {"hit_rate": rate},
        "redis": {"connected": size is not None, "keys": size or 0},
        "ttl_config": {f"{kind}_seconds": seconds for kind, seconds in cache.SECONDS.items()},
    }


class ClearCache(Plain):
    agent_id: AgentId | None = None


@operation(Capability.OPERATOR, ROUTE_ONLY)
def memforge_cache_clear(call: Call, request: ClearCache) -> dict[str, Any]:
    """Drop the cached answers of one agent, or all."""
    call.principal.require_every_scope()
    scope_id = OfAgent(agent_id=request.agent_id).scope_id(call) if request.agent_id else None
    call.commit()
    return {"deleted": call.backend.cache.clear(scope_id), "scope": request.agent_id or "all"}
