"""Say what the search index holds for a turn, a checkpoint, a memory or a proposal."""

from collections.abc import Iterator

from teamlore.checkpoints import store as checkpoints
from teamlore.checkpoints.models import Checkpoint
from teamlore.evidence import sessions
from teamlore.evidence.models import Event
from teamlore.memories import store as memories
from teamlore.memories.models import ACTIVE, Memory, MemoryRole
from teamlore.review import proposals
from teamlore.review.models import Proposal
from teamlore.search.index import Document

SearchableRow = Event | Checkpoint | Memory | Proposal


def documents_of(row: SearchableRow) -> Iterator[Document]:
    # An event has no salt once it is erased.
    if isinstance(row, Event) and row.salt:
        yield sessions.document(vars(row))
    elif isinstance(row, Checkpoint):
        yield from checkpoints.documents(row)
    elif isinstance(row, Memory) and row.status == ACTIVE and row.role != MemoryRole.REFLECTION:
        yield from memories.documents(row)
    elif isinstance(row, Proposal):
        yield from proposals.documents(row)
