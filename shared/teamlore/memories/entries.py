"""A consolidated memory holds several entries, which are indexed and compared one by one."""

from datetime import datetime

from teamlore.memories.models import Memory

SEPARATOR = "\n\n---\n\n"


def is_joined(memory: Memory) -> bool:
    """Say whether the memory was consolidated from the hot rows of a period."""
    return memory.details.time_end is not None


def entries_of(memory: Memory) -> list[str]:
    """List the memory's entries, oldest first. A memory that is not joined is one entry."""
    if is_joined(memory):
        return memory.content.split(SEPARATOR)
    if memory.title:
        return [f"{memory.title}. {memory.content}"]
    return [memory.content]


def stated_at(memory: Memory) -> datetime:
    """Return the time of the memory's newest entry, which may be before it was stored."""
    return memory.details.time_end or memory.updated_at
