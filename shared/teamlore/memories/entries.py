"""A consolidated memory holds several entries, which are indexed and compared one by one."""

from datetime import datetime

from teamlore.memories.models import Memory

SEPARATOR = "\n\n---\n\n"


def is_joined(memory: Memory) -> bool:
    return memory.details.time_end is not None


def entries_of(memory: Memory) -> list[str]:
    """Oldest first."""
    if is_joined(memory):
        return memory.content.split(SEPARATOR)
    return [f"{memory.title}. {memory.content}" if memory.title else memory.content]


def stated_at(memory: Memory) -> datetime:
    return memory.details.time_end or memory.updated_at
