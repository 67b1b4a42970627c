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
from teamlore.memories import packages, visibility
from teamlore.memories.details import in_package
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.memories.relation import RelationKind
from teamlore.memories.store import Wording, lock_scope
from teamlore.review import earlier_proposals, proposals
from teamlore.review.assessment import Assessment, assess, duplicate_proposals, is_surely_outdated
from teamlore.review.echo import is_echo
from teamlore.review.models import UPDATE, Action, Proposal, ProposalStatus, Sighting
from teamlore.review.proposals import Origin

# Each session that repeats a fact multiplies the doubt (1 - score) by this: 0.8 becomes 0.86.
_DOUBT_FACTOR = 0.7
_SCORE_DECIMALS = 3
_ACTIONS_THAT_STATE_NO_FACT = (Action.DEACTIVATE, Action.MERGE, Action.ADD_NOTE)


class CandidatesToAudit(NamedTuple):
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
) -> CandidatesToAudit:
    """Add a candidate for each suggestion that is new. A repeat strengthens the earlier one."""
    to_audit = CandidatesToAudit(added=[], strengthened=[])
    adopted_count = earlier_proposals.adopt(tx, checkpoint, window)
    if not suggestions:
        return to_audit

    cited_ids = earlier_proposals.cited_event_ids(tx, checkpoint.session_id)
    for suggestion in suggestions:
        turns = [event for event in window if event.seq in suggestion.seqs]
        # A second distilling may put an earlier proposal in other words, even a rejected one.
        if any(turn.external_id in cited_ids for turn in turns):
            continue
        if is_echo(tx, checkpoint, suggestion.content, turns):
            continue

        # Two conversations may state one fact at the same moment.
        lock_scope(tx, checkpoint.scope_id)
        said_at = turns[-1].created_at
        package = packages.of_turns(turns)
        duplicate = _find_duplicate(tx, checkpoint.scope_id, suggestion, said_at, package)
        if duplicate:
            is_new_sighting = _record_repeat(tx, duplicate, turns)
            if is_new_sighting and _is_pending_fact(duplicate):
                _strengthen(duplicate, suggestion)
                if duplicate.audit and duplicate.audit["decision"] == "needs_review":
                    to_audit.strengthened.append(duplicate)
            continue

        assessment = assess(
            tx, checkpoint.scope_id, suggestion.content, said_at=said_at, package=package
        )
        if assessment.kind is RelationKind.DUPLICATE:
            continue
        if is_surely_outdated(suggestion.content, assessment):
            continue
        position = adopted_count + len(to_audit.added)
        candidate = _add(tx, checkpoint, suggestion, turns, position, options)
        if assessment.kind in (RelationKind.SUPERSEDES, RelationKind.CONFLICT):
            make_replacement(tx, candidate, assessment)
        to_audit.added.append(candidate)
    return to_audit


def make_replacement(tx: Tx, candidate: Proposal, assessment: Assessment) -> None:
    """Make a candidate a proposal to replace the assessed memory, if that memory is editable."""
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
    package = packages.of_turns(turns)
    wording = Wording(
        key=key_from_content(suggestion.content, package) if package else suggestion.key,
        content=suggestion.content,
        category=suggestion.category,
        cites=cites.as_json() if cites else None,
        details=in_package(package),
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


def _find_duplicate(
    tx: Tx, scope_id: int, suggestion: Suggestion, said_at: datetime, package: str | None
) -> Proposal | None:
    """Find an earlier proposal of this fact.

    A promoted one is ignored if its memory has changed since, because the fact is then news again.
    """
    for duplicate in duplicate_proposals(tx, scope_id, suggestion.content):
        if duplicate.action in _ACTIONS_THAT_STATE_NO_FACT:
            continue
        if packages.are_apart(duplicate.details.package, package):
            continue
        if duplicate.status == ProposalStatus.PROMOTED and _was_replaced(tx, duplicate, said_at):
            continue
        return duplicate
    return None


def _was_replaced(tx: Tx, promoted: Proposal, before: datetime) -> bool:
    """Say whether the version that a proposal wrote was replaced before the given time."""
    replaced = exists().where(
        MemoryVersion.proposal_uuid == promoted.uuid,
        MemoryVersion.valid_until < before,
        Memory.id == MemoryVersion.memory_id,
        visibility.current(utc_now()),
    )
    return bool(tx.scalar(select(replaced)))


def _record_repeat(tx: Tx, duplicate: Proposal, turns: Sequence[Event]) -> bool:
    """Record that these turns repeat a proposal. Return False if their session already counts."""
    session_id = turns[0].session_id
    earlier_sighting = tx.get(Sighting, (duplicate.id, session_id))
    if earlier_sighting or session_id == duplicate.session_id:
        return False
    event_ids = [turn.external_id for turn in turns]
    tx.add(Sighting(proposal_id=duplicate.id, session_id=session_id, source_event_ids=event_ids))
    return True


def _is_pending_fact(proposal: Proposal) -> bool:
    return proposal.status == ProposalStatus.PENDING and proposal.candidate_type != UPDATE


def _strengthen(duplicate: Proposal, suggestion: Suggestion) -> None:
    duplicate.confidence = _with_less_doubt(max(duplicate.confidence, suggestion.confidence))
    duplicate.stability = _with_less_doubt(max(duplicate.stability, suggestion.stability))
    duplicate.recommendation = proposals.recommend(duplicate.content, duplicate.confidence)


def _with_less_doubt(score: float) -> float:
    doubt = 1 - score
    return round(1 - doubt * _DOUBT_FACTOR, _SCORE_DECIMALS)
