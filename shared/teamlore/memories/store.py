"""Write memories, version by version."""

from dataclasses import dataclass, field

from sqlalchemy import select

from teamlore.db.base import JsonObject
from teamlore.db.database import Tx
from teamlore.ids import new_id
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion, Trust
from teamlore.search import index
from teamlore.search.models import Source, Standing


@dataclass(frozen=True)
class Wording:
    """What a memory, or a proposal for one, says."""

    key: str
    content: str
    category: str = "note"
    tags: list[str] = field(default_factory=list)
    importance: int = 0
    title: str | None = None
    cites: JsonObject | None = field(default=None, compare=False)

    def restates(self, memory: Memory) -> bool:
        """The same words about the same content of its files."""
        pinned = [(cites or {}).get("files") for cites in (self.cites, memory.cites)]
        return self == wording_of(memory) and (self.cites is None or pinned[0] == pinned[1])

    def searchable(self) -> str:
        return "\n".join(filter(None, (self.title, self.content, self.key, " ".join(self.tags))))


def wording_of(row: object) -> Wording:
    return Wording(**{name: getattr(row, name) for name in Wording.__dataclass_fields__})


def document(memory: Memory) -> index.Document:
    return index.Document(
        Source.MEMORY,
        memory.id,
        wording_of(memory).searchable(),
        Standing[memory.trust.upper()],
        memory.author,
        memory.updated_at,
        importance=memory.importance,
    )


def find(tx: Tx, scope_id: int, key: str) -> Memory | None:
    return tx.scalar(select(Memory).filter_by(scope_id=scope_id, key=key))


def find_same_text(tx: Tx, scope_id: int, content: str) -> Memory | None:
    same = select(Memory).filter_by(scope_id=scope_id, fingerprint=fingerprint(content))
    return tx.scalar(same.filter_by(status=ACTIVE).limit(1))


def labelled(tx: Tx, scope_ids: list[int], category: str | None, tags: list[str]) -> list[int]:
    """The ids of the memories in the category that have any of the tags."""
    found = select(Memory.id, Memory.tags).where(Memory.scope_id.in_(scope_ids))
    rows = tx.execute(found.filter_by(category=category) if category else found)
    return [memory_id for memory_id, held in rows if not tags or not set(tags).isdisjoint(held)]


def lock_scope(tx: Tx, scope_id: int) -> None:
    """Take before reading a memory or proposal that is to change. A new key has no row to lock."""
    index.lock_scope(tx, scope_id)


def write(
    tx: Tx,
    scope_id: int,
    wording: Wording,
    *,
    trust: Trust,
    author: str,
    proposal_uuid: str | None = None,
) -> Memory:
    """Add a version under `lock_scope`. Writing what is already there adds none."""
    now = tx.now()
    memory = find(tx, scope_id, wording.key)
    if memory is None:
        memory = Memory(uuid=new_id(), scope_id=scope_id, version=0, created_at=now)
        tx.add(memory)
    elif wording.restates(memory) and memory.trust in (trust, Trust.REVIEWED):
        return memory
    else:
        index.remove(tx, scope_id, Source.MEMORY, memory.id)

    version = {**vars(wording), "status": ACTIVE, "trust": trust, "author": author}
    for name, value in version.items():
        setattr(memory, name, value)
    memory.version += 1
    memory.fingerprint = fingerprint(wording.content)
    memory.updated_at = now
    tx.flush()
    del version["key"]
    tx.add(
        MemoryVersion(
            **version,
            memory_id=memory.id,
            version=memory.version,
            proposal_uuid=proposal_uuid,
            created_at=now,
        )
    )
    index.add(tx, scope_id, [document(memory)])
    return memory
