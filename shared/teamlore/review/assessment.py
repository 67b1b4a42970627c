"""Compare a statement with what a scope knows, through the keyword index."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories.claims import compare
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import ACTIVE, Memory
from teamlore.memories.relation import RelationKind, Statement, relate
from teamlore.review.models import Proposal
from teamlore.search import keyword
from teamlore.search.models import Source

_NEAREST = 12
_PRECEDENCE = list(RelationKind)


class Assessment(NamedTuple):
    kind: RelationKind
    memory: Memory | None = None
    overlap: float = 0


def assess(tx: Tx, scope_id: int, content: str, key: str | None = None) -> Assessment:
    if same := memories.find_same_text(tx, scope_id, content):
        return Assessment(RelationKind.DUPLICATE, same, 1)
    nearest = keyword.best_items(tx, scope_id, Source.MEMORY, content, _NEAREST)
    known = select(Memory).filter_by(scope_id=scope_id, status=ACTIVE).order_by(Memory.id.desc())
    found = [Assessment(RelationKind.NEW)]
    for memory in tx.scalars(known.where(Memory.id.in_(nearest) | (Memory.key == key))):
        kind, overlap = compare(memory.content, content)
        if kind is not RelationKind.NEW or memory.key == key:
            found.append(
                Assessment(
                    RelationKind.CONFLICT if kind is RelationKind.NEW else kind, memory, overlap
                )
            )
    return min(found, key=lambda each: (_PRECEDENCE.index(each.kind), -each.overlap))


def twins(tx: Tx, scope_id: int, content: str) -> Sequence[Proposal]:
    """Proposals in the same words, and pending or rejected ones that say the same in others."""
    nearest = [
        proposal_id
        for source in (Source.CANDIDATE, Source.REJECTED)
        for proposal_id in keyword.best_items(tx, scope_id, source, content, _NEAREST)
    ]
    exact, new = fingerprint(content), Statement.of(content)
    same_words = select(Proposal.id).filter_by(scope_id=scope_id, fingerprint=exact)
    found = select(Proposal).where(Proposal.id.in_([*nearest, *tx.scalars(same_words)]))
    return [
        each
        for each in tx.scalars(found.order_by(Proposal.id))
        if each.fingerprint == exact
        or relate(Statement.of(each.content), new).kind is RelationKind.DUPLICATE
    ]
