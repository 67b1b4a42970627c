"""The holder of a bearer token."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from teamlore.errors import Forbidden


class Capability(StrEnum):
    READ = "read"
    WRITE = "write"
    REVIEW = "review"
    OPERATOR = "operator"


# The name that TEAMLORE_ADMIN_TOKEN writes under.
ADMIN_NAME = "admin"
EVERY_SCOPE = "*:*"
EVERY_CAPABILITY = frozenset(Capability)
# An agent never gets `review`, because only a person's approval counts as one.
AGENT_CAPABILITIES = frozenset({Capability.READ, Capability.WRITE})


@dataclass(frozen=True)
class Principal:
    """Who makes a call, what they may do, and the grants that say where."""

    name: str
    capabilities: frozenset[Capability]
    scopes: frozenset[str] = frozenset({EVERY_SCOPE})
    # True when an agent makes the call under the holder's name.
    is_agent: bool = False
    # None for a token that is not stored, such as the admin token.
    token_id: str | None = None
    expires_at: datetime | None = None

    @property
    def has_every_scope(self) -> bool:
        return EVERY_SCOPE in self.scopes

    @property
    def is_read_only(self) -> bool:
        """Whether the holder must change nothing and spend nothing, not even as a side effect."""
        return self.capabilities <= {Capability.READ}

    def can(self, capability: Capability) -> bool:
        return capability in self.capabilities

    def require(self, capability: Capability) -> None:
        if self.is_agent and capability not in AGENT_CAPABILITIES:
            raise Forbidden(
                f"An agent never has the {capability} capability. A person must do this."
            )
        if not self.can(capability):
            raise Forbidden(f"This token lacks the {capability} capability.")

    def require_every_scope(self) -> None:
        if not self.has_every_scope:
            raise Forbidden(f"This concerns the whole team, so it needs the grant {EVERY_SCOPE}.")

    def require_person(self) -> None:
        if self.is_agent:
            raise Forbidden("Only a person may do this, and not their agent.")

    def as_agent(self) -> "Principal":
        """Return the same holder without the capabilities that no agent may have."""
        return replace(self, capabilities=self.capabilities & AGENT_CAPABILITIES, is_agent=True)
