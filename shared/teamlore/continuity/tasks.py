"""A branch's active task, and its capsules: exact details that are too long for a briefing.

Each is a memory, so it has versions and can be purged. Its key is `task:<branch>` or
`capsule:<name>`.
"""

from dataclasses import dataclass

from sqlalchemy import Select, select

from teamlore.common import task_text
from teamlore.common.task_text import HEADINGS, Parts
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.errors import Conflict, InvalidRequest
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.models import ACTIVE, INACTIVE, Memory, MemoryRole, Trust

# The two categories of the memories whose role is TASK.
TASK = "task"
CAPSULE = "capsule"


@dataclass(frozen=True)
class TaskEdit:
    """A change to a task. What it leaves out stays as it is."""

    # New lines for some headings.
    parts: Parts
    # The whole task, to start from in place of the earlier one.
    markdown: str | None = None
    # Start from an empty task.
    clear: bool = False
    # The text of the capsule that the task names.
    capsule_text: str | None = None
    # The version that the caller read, or 0 for no task. The edit is refused if it is out of date.
    base_version: int | None = None


def name_of(memory: Memory) -> str:
    """Return a task's branch, which is empty if it has none, or a capsule's name."""
    return memory.key.partition(":")[2]


def of_kind(scope_id: int, category: str) -> Select[Memory]:
    """Select a scope's tasks or its capsules, whatever their status."""
    return select(Memory).filter_by(scope_id=scope_id, role=MemoryRole.TASK, category=category)


def active(tx: Tx, scope_id: int, branch: str | None) -> Memory | None:
    """Find a branch's task. A branch that never had one inherits the repo's newest."""
    now = utc_now()
    all_tasks = of_kind(scope_id, TASK)
    if task := tx.scalar(all_tasks.filter_by(key=_key(TASK, branch))):
        return task if visibility.is_current(task, now) else None
    current_tasks = all_tasks.where(visibility.current(now))
    return tx.scalar(current_tasks.order_by(Memory.updated_at.desc()).limit(1))


def capsule(tx: Tx, scope_id: int, name: str) -> Memory | None:
    """Find a capsule by its name."""
    named = of_kind(scope_id, CAPSULE).filter_by(key=_key(CAPSULE, name))
    return tx.scalar(named.where(visibility.current(utc_now())))


def update(tx: Tx, scope_id: int, branch: str | None, edit: TaskEdit, author: str) -> Memory | None:
    """Lock the scope and edit a branch's task. Returns None if nothing is left of the task.

    An inherited task is copied to the branch, and stays as it is on the branch that it came from.
    """
    memories.lock_scope(tx, scope_id)
    earlier = active(tx, scope_id, branch)
    earlier_version = earlier.version if earlier else 0
    if edit.base_version is not None and edit.base_version != earlier_version:
        raise Conflict("The task has changed meanwhile.", code="base_version_moved")

    is_inherited = earlier is not None and earlier.key != _key(TASK, branch)
    parts = task_text.parse(_starting_text(edit, earlier, is_inherited=is_inherited))
    parts.update(edit.parts)

    if edit.capsule_text:
        # An inherited name is that of another branch's capsule, which must not be overwritten.
        usable_parts = edit.parts if is_inherited else parts
        names = usable_parts.get(HEADINGS["capsule"])
        if not names:
            raise InvalidRequest("Give capsule, a name for the capsule's text.")
        _write(tx, scope_id, CAPSULE, names[0], edit.capsule_text, author)

    text = task_text.render(parts)
    has_content = bool(task_text.parse(text))
    if has_content:
        return _write(tx, scope_id, TASK, branch, text, author)
    if earlier:
        # Store the empty task as inactive, so that the branch does not inherit another branch's.
        _write(tx, scope_id, TASK, branch, text, author, status=INACTIVE)
    return None


def _starting_text(edit: TaskEdit, earlier: Memory | None, *, is_inherited: bool) -> str:
    """Choose the Markdown to which an edit's parts are applied."""
    if edit.markdown:
        return edit.markdown
    if earlier is None or edit.clear:
        return ""
    if is_inherited and edit.parts.get(HEADINGS["objective"]):
        # A new objective starts a new task, so nothing of the inherited one is kept.
        return ""
    return earlier.content


def _key(category: str, name: str | None) -> str:
    return f"{category}:{name or ''}"


def _write(
    tx: Tx,
    scope_id: int,
    category: str,
    name: str | None,
    text: str,
    author: str,
    *,
    status: str = ACTIVE,
) -> Memory:
    key = _key(category, name)
    existing = memories.find(tx, scope_id, key)
    if existing and existing.role != MemoryRole.TASK:
        raise Conflict(f"The key {key!r} is another memory's.", code="key_taken")
    return memories.write(
        tx,
        scope_id,
        memories.Wording(key, text, category),
        trust=Trust.ASSERTED,
        author=author,
        role=MemoryRole.TASK,
        status=status,
    )
