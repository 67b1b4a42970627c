"""Turn what a distiller suggests into candidates, without repeating what the scope has seen."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import exists, select

from teamlore.checkpoints.handoff import Suggestion
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.store import handoff_of
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.evidence.models import Event
from teamlore.jobs.ledger import JobOptions
from teamlore.memories import visibility
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.memories.relation import RelationKind
from teamlore.memories.store import Wording
from teamlore.review import proposals
from teamlore.review.assessment import Assessment, assess, twins
from teamlore.review.echo import is_echo
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus, Sighting
from teamlore.review.proposals import Origin

# The share of the remaining doubt that each further session leaves.
_DOUBT_LEFT = 0.7
_SCORE_DECIMALS = 3
_ACTIONS_THAT_STATE_NO_FACT = (Action.DEACTIVATE, Action.MERGE, Action.ADD_NOTE)


class Proposed(NamedTuple):
    """The candidates that need an audit after a checkpoint."""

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
    """Add a candidate for each suggestion that is new. A repeat strengthens the earlier one."""
    proposed = Proposed(added=[], strengthened=[])
    for suggestion in suggestions:
        turns = [event for event in window if event.seq in suggestion.seqs]
        if is_echo(tx, checkpoint, suggestion.content, turns):
            continue

        twin = _find_standing_twin(tx, checkpoint.scope_id, suggestion, turns[-1].created_at)
        if twin:
            if _record_repeat(tx, twin, turns) and _is_pending_fact(twin):
                _strengthen(twin, suggestion)
                if twin.audit and twin.audit["decision"] == "needs_review":
                    proposed.strengthened.append(twin)
            continue

        assessment = assess(tx, checkpoint.scope_id, suggestion.content)
        if assessment.kind is RelationKind.DUPLICATE:
            continue
        candidate = _add(tx, checkpoint, suggestion, turns, len(proposed.added), options)
        if assessment.kind in (RelationKind.SUPERSEDES, RelationKind.CONFLICT):
            aim_at(tx, candidate, assessment)
        proposed.added.append(candidate)
    return proposed


def aim_at(tx: Tx, candidate: Proposal, assessment: Assessment) -> None:
    """Make a candidate also a proposal to replace the memory that it is about, if that can be."""
    if assessment.target and candidate.action is None:
        candidate.action = Action.CORRECT
        proposals.set_target(tx, candidate, assessment.target)


def _add(
    tx: Tx,
    checkpoint: Checkpoint,
    suggestion: Suggestion,
    turns: Sequence[Event],
    position: int,
    options: JobOptions,
) -> Proposal:
    cites = handoff_of(checkpoint).cites_in(suggestion.content)
    wording = Wording(
        key=suggestion.key,
        content=suggestion.content,
        category=suggestion.category,
        cites=cites.as_json() if cites else None,
    )
    origin = Origin(
        session_id=checkpoint.session_id,
        checkpoint_id=checkpoint.id,
        position=position,
        event_ids=[turn.external_id for turn in turns],
    )
    return proposals.add(
        tx,
        checkpoint.scope_id,
        wording,
        options,
        author=checkpoint.author,
        reason=suggestion.reason,
        candidate_type=suggestion.candidate_type,
        confidence=suggestion.confidence,
        stability=suggestion.stability,
        origin=origin,
    )


def _find_standing_twin(
    tx: Tx, scope_id: int, suggestion: Suggestion, said_at: datetime
) -> Proposal | None:
    """Find the earlier proposal of this fact, unless the fact was replaced and has come back."""
    for twin in twins(tx, scope_id, suggestion.content):
        if twin.action in _ACTIONS_THAT_STATE_NO_FACT:
            continue
        if twin.status == ProposalStatus.PROMOTED and _was_replaced(tx, twin, said_at):
            continue
        return twin
    return None


def _was_replaced(tx: Tx, promoted: Proposal, before: datetime) -> bool:
    """Say whether the memory that a proposal wrote had by then come to say something else."""
    replaced = exists().where(
        MemoryVersion.proposal_uuid == promoted.uuid,
        MemoryVersion.valid_until < before,
        Memory.id == MemoryVersion.memory_id,
        visibility.current(utc_now()),
    )
    return bool(tx.scalar(select(replaced)))


def _record_repeat(tx: Tx, twin: Proposal, turns: Sequence[Event]) -> bool:
    """Record that these turns repeat a proposal. Return False if their session already counts."""
    session_id = turns[0].session_id
    earlier_sighting = tx.get(Sighting, (twin.id, session_id))
    if earlier_sighting or session_id == twin.session_id:
        return False
    event_ids = [turn.external_id for turn in turns]
    tx.add(Sighting(proposal_id=twin.id, session_id=session_id, source_event_ids=event_ids))
    return True


def _is_pending_fact(proposal: Proposal) -> bool:
    return proposal.status == ProposalStatus.PENDING and proposal.candidate_type != UPDATE


def _strengthen(twin: Proposal, suggestion: Suggestion) -> None:
    twin.confidence = _with_less_doubt(max(twin.confidence, suggestion.confidence))
    twin.stability = _with_less_doubt(max(twin.stability, suggestion.stability))
    twin.recommendation = proposals.recommend(twin.content, twin.confidence)


def _with_less_doubt(score: float) -> float:
    doubt = 1 - score
    return round(1 - doubt * _DOUBT_LEFT, _SCORE_DECIMALS)
