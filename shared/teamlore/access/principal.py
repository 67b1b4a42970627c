"""The holder of a bearer token."""

from dataclasses import dataclass
from enum import StrEnum

from teamlore.errors import Forbidden


class Capability(StrEnum):
    READ = "read"
    WRITE = "write"
    REVIEW = "review"
    OPERATOR = "operator"


EVERY_CAPABILITY = frozenset(Capability)
# A model's approval is not a review.
AGENT_CAPABILITIES = frozenset({Capability.READ, Capability.WRITE})


@dataclass(frozen=True)
class Principal:
    name: str
    capabilities: frozenset[Capability]

    def can(self, capability: Capability) -> bool:
        return capability in self.capabilities

    def require(self, capability: Capability) -> None:
        if not self.can(capability):
            raise Forbidden(f"This token lacks the {capability} capability.")
