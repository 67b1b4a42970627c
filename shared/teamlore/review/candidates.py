"""Turn what a distiller suggests into candidates, without repeating what the scope has seen."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import exists, select

from teamlore.checkpoints.handoff import Suggestion
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.store import handoff_of
from teamlore.db.database import Tx
from teamlore.evidence.models import Event
from teamlore.jobs.ledger import JobOptions
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.memories.relation import RelationKind
from teamlore.memories.store import Wording
from teamlore.review import proposals
from teamlore.review.assessment import Assessment, assess, twins
from teamlore.review.echo import is_echo
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus, Sighting

# The share of the remaining doubt that each further session leaves.
_DOUBT_LEFT = 0.7


class Proposed(NamedTuple):
    added: list[Proposal]
    # Earlier candidates whose audit had doubts that the new evidence may settle.
    strengthened: list[Proposal]


def add_candidates(
    tx: Tx,
    checkpoint: Checkpoint,
    window: Sequence[Event],
    suggestions: Sequence[Suggestion],
    options: JobOptions,
) -> Proposed:
    proposed, scope_id = Proposed([], []), checkpoint.scope_id
    for suggestion in suggestions:
        content, cited = suggestion.content, [e for e in window if e.seq in suggestion.seqs]
        if is_echo(tx, checkpoint, content, cited):
            continue
        if twin := _standing_twin(tx, scope_id, content, cited[-1].created_at):
            if _strengthen(tx, twin, suggestion, cited):
                proposed.strengthened.append(twin)
            continue
        if (assessment := assess(tx, scope_id, content)).kind is RelationKind.DUPLICATE:
            continue
        cites = handoff_of(checkpoint).cites_in(content)
        proposal = proposals.add(
            tx,
            scope_id,
            Wording(
                suggestion.key,
                content,
                suggestion.category,
                cites=cites.as_json() if cites else None,
            ),
            options,
            author=checkpoint.author,
            session_id=checkpoint.session_id,
            checkpoint_id=checkpoint.id,
            position=len(proposed.added),
            source_event_ids=[event.external_id for event in cited],
            **suggestion.model_dump(
                include={"candidate_type", "reason", "confidence", "stability"}, by_alias=False
            ),
        )
        if assessment.kind in (RelationKind.SUPERSEDES, RelationKind.CONFLICT):
            aim_at(tx, proposal, assessment)
        proposed.added.append(proposal)
    return proposed


def aim_at(tx: Tx, candidate: Proposal, assessment: Assessment) -> None:
    """Make a candidate also a proposal to replace the memory that it is about."""
    if assessment.memory and candidate.action is None:
        candidate.action = Action.CORRECT
        proposals.target(tx, candidate, assessment.memory)


def _standing_twin(tx: Tx, scope_id: int, content: str, said_at: datetime) -> Proposal | None:
    """The earlier proposal of this fact, unless the fact was replaced and has now come back."""
    for twin in twins(tx, scope_id, content):
        if twin.action in (Action.DEACTIVATE, Action.MERGE, Action.ADD_NOTE):
            continue
        replaced = exists().where(
            MemoryVersion.proposal_uuid == twin.uuid,
            MemoryVersion.valid_until < said_at,
            Memory.id == MemoryVersion.memory_id,
            Memory.status == ACTIVE,
        )
        if twin.status != ProposalStatus.PROMOTED or not tx.scalar(select(replaced)):
            return twin
    return None


def _strengthen(tx: Tx, twin: Proposal, suggestion: Suggestion, cited: Sequence[Event]) -> bool:
    """Once for each other session. Says whether its audit is worth repeating."""
    session_id = cited[0].session_id
    earlier = tx.get(Sighting, (twin.id, session_id))
    if earlier or session_id == twin.session_id:
        return False
    event_ids = [event.external_id for event in cited]
    tx.add(Sighting(proposal_id=twin.id, session_id=session_id, source_event_ids=event_ids))
    if twin.status != ProposalStatus.PENDING or twin.candidate_type == UPDATE:
        return False
    for name in ("confidence", "stability"):
        best = max(getattr(twin, name), getattr(suggestion, name))
        setattr(twin, name, round(1 - (1 - best) * _DOUBT_LEFT, 3))
    twin.recommendation = proposals.recommendation(twin.content, twin.confidence)
    return bool(twin.audit and twin.audit["decision"] == "needs_review")
