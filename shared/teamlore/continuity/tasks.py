"""A branch's active task, and capsules. Each is a memory, so it has versions and can be purged."""

from sqlalchemy import Select, select

from teamlore.db.database import Tx
from teamlore.errors import Conflict
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, Trust

TASK, CAPSULE = "task", "capsule"
# The categories of ordinary memory that belong to the same state.
PROJECT_CATEGORIES = ("repo-fact", "architecture", "decision")


def key_of(category: str, name: str | None) -> str:
    return f"{category}:{name or ''}"


def name_of(memory: Memory) -> str:
    return memory.key.partition(":")[2]


def of_kind(scope_id: int, category: str) -> Select[Memory]:
    return select(Memory).filter_by(scope_id=scope_id, role=MemoryRole.TASK, category=category)


def active(tx: Tx, scope_id: int, branch: str | None) -> Memory | None:
    """The branch's own. If it never had one, the repo's newest."""
    found = of_kind(scope_id, TASK)
    if own := tx.scalar(found.filter_by(key=key_of(TASK, branch))):
        return own if own.status == ACTIVE else None
    return tx.scalar(found.filter_by(status=ACTIVE).order_by(Memory.updated_at.desc()).limit(1))


def capsule(tx: Tx, scope_id: int, name: str) -> Memory | None:
    return tx.scalar(of_kind(scope_id, CAPSULE).filter_by(key=key_of(CAPSULE, name), status=ACTIVE))


def write(
    tx: Tx,
    scope_id: int,
    category: str,
    name: str | None,
    text: str,
    author: str,
    status: str = ACTIVE,
) -> Memory:
    wording = memories.Wording(key_of(category, name), text, category)
    held = memories.find(tx, scope_id, wording.key)
    if held and held.role != MemoryRole.TASK:
        raise Conflict(f"The key {wording.key!r} is another memory's.", code="key_taken")
    return memories.write(
        tx,
        scope_id,
        wording,
        trust=Trust.ASSERTED,
        author=author,
        role=MemoryRole.TASK,
        status=status,
    )
