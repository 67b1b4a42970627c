"""Every operation. Importing a module registers its own."""

from teamlore_gateway.operations import (
    briefing,
    candidates,
    checkpoints,
    evidence,
    jobs,
    memories,
    search,
    status,
)

__all__ = [
    "briefing",
    "candidates",
    "checkpoints",
    "evidence",
    "jobs",
    "memories",
    "search",
    "status",
]
