"""What every MemForge call has in common: the agent that it is about, and the shape of a row."""

from datetime import datetime
from typing import Annotated
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from teamlore.common.json_types import JsonObject
from teamlore.common.profiles import Profile
from teamlore.common.scope_keys import normalise_key
from teamlore.evidence.models import Event
from teamlore.ids import digest
from teamlore.memories import store as memories
from teamlore.memories.entries import stated_at
from teamlore.memories.models import ACTIVE, Memory
from teamlore.scopes import namespaces, tree
from teamlore.scopes.models import NO_SCOPE_ID, Scope
from teamlore.tiers import hot, timeline
from teamlore_gateway.arguments import Request, Scoped
from teamlore_gateway.call import Call

# The MCP profiles of an operation that MemForge offers as an MCP tool.
TOOLS = frozenset({Profile.MEMFORGE})
# An operation that MemForge offers only as an HTTP route is in no profile.
ROUTE_ONLY: frozenset[Profile] = frozenset()

AgentId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.@:=/-]{1,256}$")]
Namespace = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$")]
# The upper bound is that of the database's 64-bit integers.
RowId = Annotated[int, Field(ge=1, lt=2**63)]

# Percent-encoding makes an id longer, so it is truncated. A digest is added to keep it unique.
_QUOTED_ID_CHARS = 200
_DIGEST_CHARS = 8


def scope_of_agent(agent_id: str, namespace: str | None = None) -> Scoped:
    """Name the repo scope that holds an agent's memory in a namespace, or in the default one."""
    repo_key = _repo_key(agent_id)
    key = namespaces.key_of(repo_key, namespace or namespaces.DEFAULT)
    # Not validated, since the two together may be longer than a key that a caller can give.
    return Scoped.model_construct(scope="repo", scope_key=key)


def scopes_of_agent(call: Call, agent_id: str) -> list[Scope]:
    """List the scopes of all of an agent's namespaces, with the default one first."""
    name = call.scope_name(scope_of_agent(agent_id))
    default = tree.find(call.tx, name)
    others = namespaces.scopes_of(call.tx, tree.current_key(call.tx, name.key))
    return [scope for scope in (default, *others) if scope]


def _repo_key(agent_id: str) -> str:
    # `normalise_key` would read an id such as `bot@host:1` as an SSH remote, and drop `bot@`.
    would_be_mangled = "/" not in agent_id and normalise_key(agent_id) != agent_id
    if would_be_mangled:
        quoted = quote(agent_id, safe="")[:_QUOTED_ID_CHARS]
        return quoted + digest(agent_id)[:_DIGEST_CHARS]
    return normalise_key(agent_id)


class MemForgeRequest(Request):
    # MemForge's field names are in snake case, and its newer clients send extra fields.
    model_config = ConfigDict(alias_generator=None, extra="ignore")


class AgentRequest(MemForgeRequest):
    agent_id: AgentId
    namespace: Namespace | None = None

    @property
    def scope(self) -> Scoped:
        return scope_of_agent(self.agent_id, self.namespace)

    def named_or_all_scopes(self, call: Call) -> list[Scope]:
        """List the namespace that the request names or, if it names none, all of the agent's."""
        if self.namespace is None:
            return scopes_of_agent(call, self.agent_id)
        scope = call.find_scope(self.scope)
        return [scope] if scope else []

    def scope_id(self, call: Call) -> int:
        """Return the id of the namespace's scope, or `NO_SCOPE_ID` if it has no scope yet."""
        return call.scope_id(self.scope)

    def lock_scope(self, call: Call) -> int:
        """Lock the namespace's scope, if it has one, and return the scope's id."""
        scope_id = self.scope_id(call)
        if scope_id != NO_SCOPE_ID:
            memories.lock_scope(call.tx, scope_id)
        return scope_id


class Result(BaseModel):
    # Build the validator on first use, so that the gateway starts faster.
    model_config = ConfigDict(defer_build=True)


class AgentResult(Result):
    agent_id: str


class Row(Result):
    id: int
    content: str
    # A hot row and a memory can have the same id. `metadata["_tier"]` says which this is.
    metadata: JsonObject
    time_start: datetime
    time_end: datetime
    consolidated_at: datetime


def row_of_event(event: Event) -> Row:
    return Row(
        id=event.id,
        content=event.content,
        metadata=hot.metadata_of(event) | {"_tier": "hot"},
        time_start=event.created_at,
        time_end=event.created_at,
        consolidated_at=event.created_at,
    )


def row_of_memory(memory: Memory) -> Row:
    tier = "warm" if memory.status == ACTIVE else "cold"
    return Row(
        id=memory.id,
        content=memory.content,
        metadata=memory.details.metadata | {"_tier": tier},
        time_start=timeline.began_at(memory),
        time_end=stated_at(memory),
        consolidated_at=memory.created_at,
    )
