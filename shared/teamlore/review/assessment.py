"""Compare a statement with a scope's memories and proposals, found through the keyword index."""

from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.claims import compare
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import Memory
from teamlore.memories.relation import RelationKind, Statement, relate
from teamlore.review.models import Proposal
from teamlore.search import keyword
from teamlore.search.models import Source

_MAX_COMPARED = 12
_KINDS_BY_PRECEDENCE = list(RelationKind)


class Assessment(NamedTuple):
    """How a statement relates to the most relevant memory. For the kind NEW, `memory` is None."""

    kind: RelationKind
    memory: Memory | None = None
    overlap: float = 0

    @property
    def target(self) -> Memory | None:
        """The memory that the statement would replace, if that memory can be changed."""
        if self.memory is None or self.kind is RelationKind.DUPLICATE:
            return None
        return self.memory if visibility.is_editable(self.memory) else None


def assess(tx: Tx, scope_id: int, content: str, key: str | None = None) -> Assessment:
    """Compare a statement with the nearest recallable memories, and with the one under `key`."""
    if same_text := memories.find_same_text(tx, scope_id, content):
        return Assessment(RelationKind.DUPLICATE, same_text, overlap=1)

    nearest_ids = keyword.best_items(tx, scope_id, Source.MEMORY, content, _MAX_COMPARED)
    nearest = tx.scalars(
        select(Memory)
        .filter_by(scope_id=scope_id)
        .where(visibility.recallable(utc_now()))
        .where(Memory.id.in_(nearest_ids) | (Memory.key == key))
        .order_by(Memory.id.desc())
    )
    related = []
    for memory in nearest:
        kind, overlap = compare(memory.content, content)
        if kind is not RelationKind.NEW:
            related.append(Assessment(kind, memory, overlap))
        elif memory.key == key:
            # The texts are unrelated, but they compete for the same key.
            related.append(Assessment(RelationKind.CONFLICT, memory, overlap))
    return min(related, key=_precedence, default=Assessment(RelationKind.NEW))


def _precedence(assessment: Assessment) -> tuple[int, bool, float]:
    """Order by the kind of relation, then with mirrors last, then by falling overlap."""
    has_no_target = assessment.target is None
    return _KINDS_BY_PRECEDENCE.index(assessment.kind), has_no_target, -assessment.overlap


def duplicate_proposals(tx: Tx, scope_id: int, content: str) -> list[Proposal]:
    """List the earlier proposals that state the same fact, oldest first.

    One with the same fingerprint always counts. A paraphrase counts if it is pending or rejected.
    """
    proposal_ids = []
    for source in (Source.CANDIDATE, Source.REJECTED):
        proposal_ids += keyword.best_items(tx, scope_id, source, content, _MAX_COMPARED)
    own_fingerprint = fingerprint(content)
    same_words = select(Proposal.id).filter_by(scope_id=scope_id, fingerprint=own_fingerprint)
    proposal_ids += tx.scalars(same_words)

    statement = Statement.of(content)
    nearest = select(Proposal).where(Proposal.id.in_(proposal_ids)).order_by(Proposal.id)
    return [
        proposal
        for proposal in tx.scalars(nearest)
        if proposal.fingerprint == own_fingerprint or _is_repeated_by(proposal, statement)
    ]


def _is_repeated_by(proposal: Proposal, statement: Statement) -> bool:
    return relate(Statement.of(proposal.content), statement).kind is RelationKind.DUPLICATE
