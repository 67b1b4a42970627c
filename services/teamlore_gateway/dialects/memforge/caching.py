"""Cache the results of MemForge's reads in Redis, and report on or clear that cache."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from teamlore.access.principal import Capability
from teamlore.ids import canonical_json, digest
from teamlore.search.index_state import index_state
from teamlore_gateway import cache
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.memforge.agents import (
    ROUTE_ONLY,
    AgentId,
    AgentRequest,
    MemForgeRequest,
    Result,
    scopes_of_agent,
)
from teamlore_gateway.registry import operation

_KEY_CHARS = 32

# For the X-Cache header. None if the operation did not look in the cache.
was_cached: ContextVar[bool | None] = ContextVar("was_cached", default=None)


def get_or_compute(
    call: Call, scope_id: int, request: AgentRequest, kind: str, compute: Callable[[], Any]
) -> Any:
    """Return the cached answer to this request, or compute it. The cache holds it as JSON.

    Check the caller's access to the scope first. A token sees all of a scope or none of it, so
    the key does not include the caller.
    """
    if not call.backend.cache.is_on:
        was_cached.set(False)
        return compute()
    # The key includes the index's revision, so a write invalidates the scope's cached answers.
    state = index_state(call.tx, scope_id)
    # A search that may not spend can rank differently.
    may_spend = call.backend.searcher.may_spend
    key_source = canonical_json([state, may_spend, request.model_dump(mode="json")])
    key = digest(key_source)[:_KEY_CHARS]
    answer, is_hit = call.backend.cache.through(scope_id, kind, key, compute)
    was_cached.set(is_hit)
    return answer


class CacheUse(Result):
    hits: int
    misses: int
    errors: int
    hit_rate: float


class RedisState(Result):
    connected: bool
    keys: int


class CacheStats(Result):
    application: CacheUse
    redis: RedisState
    ttl_config: dict[str, int]


@operation(Capability.OPERATOR, ROUTE_ONLY)
def memforge_cache_stats(call: Call, request: MemForgeRequest) -> CacheStats:
    """This gateway's hits and misses, and how many answers Redis holds."""
    call.principal.require_every_scope()
    # None if Redis is not configured or is unreachable.
    key_count = call.backend.cache.size()
    counts = call.backend.cache.counts
    lookups = counts["hits"] + counts["misses"]
    return CacheStats(
        application=CacheUse(
            hits=counts["hits"],
            misses=counts["misses"],
            errors=counts["errors"],
            hit_rate=counts["hits"] / lookups if lookups else 0,
        ),
        redis=RedisState(connected=key_count is not None, keys=key_count or 0),
        ttl_config={f"{kind}_seconds": seconds for kind, seconds in cache.SECONDS.items()},
    )


class ClearCache(MemForgeRequest):
    agent_id: AgentId | None = None


class CacheCleared(Result):
    deleted: int
    scope: str


@operation(Capability.OPERATOR, ROUTE_ONLY)
def memforge_cache_clear(call: Call, request: ClearCache) -> CacheCleared:
    """Drop the cached answers of one agent, or all."""
    call.principal.require_every_scope()
    # None stands for every scope.
    scope_ids: list[int | None] = [None]
    if request.agent_id:
        scope_ids = [scope.id for scope in scopes_of_agent(call, request.agent_id)]
    # End the transaction first, since scanning Redis's keys can be slow.
    call.commit()
    deleted = sum(call.backend.cache.clear(scope_id) for scope_id in scope_ids)
    return CacheCleared(deleted=deleted, scope=request.agent_id or "all")
