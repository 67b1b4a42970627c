"""Compare a statement with a scope's memories and proposals, found through the keyword index."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.memories import packages, visibility
from teamlore.memories import store as memories
from teamlore.memories.claims import Claim, Verdict, compare, judge
from teamlore.memories.keys import fingerprint
from teamlore.memories.models import Memory
from teamlore.memories.relation import RelationKind
from teamlore.memories.words import words_in
from teamlore.review import said_times
from teamlore.review.models import Proposal
from teamlore.search import keyword
from teamlore.search.models import Source

_MAX_COMPARED = 12
_KINDS_BY_PRECEDENCE = list(RelationKind)
_KINDS_THAT_DISAGREE = (RelationKind.SUPERSEDES, RelationKind.CONFLICT)


class Assessment(NamedTuple):
    """How a statement relates to the most relevant memory. For the kind NEW, `memory` is None."""

    kind: RelationKind
    memory: Memory | None = None
    overlap: float = 0
    # True if the two disagree, and the memory was said after the statement.
    memory_is_newer: bool = False

    @property
    def target(self) -> Memory | None:
        """The memory that the statement would replace, if that memory can be changed."""
        if self.memory is None or self.kind is RelationKind.DUPLICATE or self.memory_is_newer:
            return None
        return self.memory if visibility.is_editable(self.memory) else None


def assess(
    tx: Tx,
    scope_id: int,
    content: str,
    key: str | None = None,
    said_at: datetime | None = None,
    package: str | None = None,
) -> Assessment:
    """Compare a statement with the nearest recallable memories, and with the one under `key`.

    Without `said_at`, the statement is taken to be newer than every memory. Memories of other
    packages are not compared.
    """
    same_text = memories.find_same_text(tx, scope_id, content, package)
    # A fingerprint ignores case, but `-d` is not `-D`.
    if same_text and words_in(same_text.content) == words_in(content):
        return Assessment(RelationKind.DUPLICATE, same_text, overlap=1)

    nearest_ids = keyword.best_items(tx, scope_id, Source.MEMORY, content, _MAX_COMPARED)
    # The key is looked up apart, because "this id or that key" makes SQLite read the whole scope.
    if key and (key_holder := memories.find(tx, scope_id, key)):
        nearest_ids.append(key_holder.id)
    nearest = tx.scalars(
        select(Memory)
        .filter_by(scope_id=scope_id)
        .where(Memory.id.in_(nearest_ids), visibility.recallable(utc_now()))
        .order_by(Memory.id.desc())
    )
    related = []
    for memory in nearest:
        if packages.are_apart(memory.details.package, package):
            continue
        kind, overlap = compare(memory.content, content)
        if said_at and kind in _KINDS_THAT_DISAGREE:
            is_newer = said_times.of_memory(tx, memory) > said_at
            related.append(Assessment(kind, memory, overlap, memory_is_newer=is_newer))
        elif kind is not RelationKind.NEW:
            related.append(Assessment(kind, memory, overlap))
        elif memory.key == key:
            # The texts are unrelated, but they compete for the same key.
            related.append(Assessment(RelationKind.CONFLICT, memory, overlap))
    return min(related, key=_precedence, default=Assessment(RelationKind.NEW))


def _precedence(assessment: Assessment) -> tuple[int, bool, bool, float]:
    """Order by the kind of relation, then newer memories first, mirrors last, and by overlap."""
    kind_rank = _KINDS_BY_PRECEDENCE.index(assessment.kind)
    has_no_target = assessment.target is None
    return kind_rank, not assessment.memory_is_newer, has_no_target, -assessment.overlap


def assess_proposal(tx: Tx, proposal: Proposal, content: str, key: str | None = None) -> Assessment:
    """Assess a proposal in this wording, as of the time when it was said."""
    said_at = said_times.of_proposal(tx, proposal)
    return assess(tx, proposal.scope_id, content, key, said_at, proposal.details.package)


def is_surely_outdated(content: str, assessment: Assessment) -> bool:
    """Say whether the assessed memory was said later, and surely replaces the statement."""
    if assessment.memory is None or not assessment.memory_is_newer:
        return False
    return judge(Claim(content), Claim(assessment.memory.content)) is Verdict.REPLACES


def duplicate_proposals(tx: Tx, scope_id: int, content: str) -> list[Proposal]:
    """List the earlier proposals that state the same fact, oldest first.

    One with the same fingerprint is always found. Others are found if they are pending or rejected.
    """
    proposal_ids = []
    for source in (Source.CANDIDATE, Source.REJECTED):
        proposal_ids += keyword.best_items(tx, scope_id, source, content, _MAX_COMPARED)
    own_fingerprint = fingerprint(content)
    same_words = select(Proposal.id).filter_by(scope_id=scope_id, fingerprint=own_fingerprint)
    proposal_ids += tx.scalars(same_words)

    words = words_in(content)
    nearest = select(Proposal).where(Proposal.id.in_(proposal_ids)).order_by(Proposal.id)
    return [proposal for proposal in tx.scalars(nearest) if words_in(proposal.content) == words]
