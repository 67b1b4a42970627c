"""Every operation. Importing a module registers its own."""

from teamlore_gateway.operations import (
    batches,
    briefing,
    budgets,
    candidates,
    checkpoints,
    evidence,
    jobs,
    memories,
    search,
    status,
    tokens,
    usage,
)

__all__ = [
    "batches",
    "briefing",
    "budgets",
    "candidates",
    "checkpoints",
    "evidence",
    "jobs",
    "memories",
    "search",
    "status",
    "tokens",
    "usage",
]
