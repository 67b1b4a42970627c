"""A consolidated memory holds several entries, which are indexed and compared one by one."""

from datetime import datetime

from teamlore.memories.models import Memory

SEPARATOR = "\n\n---\n\n"


def is_joined(memory: Memory) -> bool:
    return "timeEnd" in (memory.details or {})


def entries_of(memory: Memory) -> list[str]:
    """Oldest first."""
    if is_joined(memory):
        return memory.content.split(SEPARATOR)
    return [f"{memory.title}. {memory.content}" if memory.title else memory.content]


def stated_at(memory: Memory) -> datetime:
    return (
        datetime.fromisoformat(memory.detail("timeEnd")) if is_joined(memory) else memory.updated_at
    )
