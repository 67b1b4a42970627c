"""What every MemForge call has in common."""

from datetime import datetime
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from teamlore.common.profiles import Profile
from teamlore.common.scope_keys import normalise_key
from teamlore.evidence.models import Event
from teamlore.ids import digest
from teamlore.memories.entries import stated_at
from teamlore.memories.models import ACTIVE, Memory
from teamlore_gateway.arguments import Request, Scoped, scoped
from teamlore_gateway.call import Call

TOOLS = frozenset({Profile.MEMFORGE})
ROUTE_ONLY: frozenset[Profile] = frozenset()
AgentId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.@:=/-]{1,256}$")]
RowId = Annotated[int, Field(ge=1, lt=2**63)]


class Plain(Request):
    # MemForge's names are in snake case, and its newer clients send more than it reads.
    model_config = ConfigDict(alias_generator=None, extra="ignore")


class OfAgent(Plain):
    agent_id: AgentId

    @property
    def scope(self) -> Scoped:
        key = self.agent_id
        # An id such as `ann@host:1` is no SSH remote, and must not lose its user.
        is_mistaken = "/" not in key and normalise_key(key) != key
        return scoped("repo", quote(key, safe="")[:200] + digest(key)[:8] if is_mistaken else key)

    def scope_id(self, call: Call) -> int:
        return call.scope_id(self.scope)


class Data(BaseModel):
    model_config = ConfigDict(defer_build=True)


class OwnData(Data):
    agent_id: str


class Row(Data):
    id: int
    content: str
    metadata: dict[str, Any]
    time_start: datetime
    time_end: datetime
    consolidated_at: datetime


def row_fields(row: Memory | Event) -> dict[str, Any]:
    """Hot and warm ids come from two sequences, so `metadata._tier` tells them apart."""
    if isinstance(row, Event):
        given = (row.details or {}).get("metadata")
        metadata = given if isinstance(given, dict) else {}
        tier, start, end = "hot", row.created_at, row.created_at
    else:
        tier, end = "warm" if row.status == ACTIVE else "cold", stated_at(row)
        start = row.details.time_start or end
        metadata = row.details.metadata
    return {
        "id": row.id,
        "content": row.content,
        "metadata": metadata | {"_tier": tier},
        "time_start": start,
        "time_end": end,
        "consolidated_at": row.created_at,
    }
