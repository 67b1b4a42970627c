"""Store a lesson as a proposal, and put it in use without a review where that is safe.

Callers hold `memories.lock_scope`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import select

from teamlore.access.principal import AGENT_CAPABILITIES, Principal
from teamlore.checkpoints import store as checkpoints
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import LessonKind
from teamlore.db.database import Tx
from teamlore.evidence.models import Event
from teamlore.jobs.ledger import JobOptions
from teamlore.memories import lineage, packages
from teamlore.memories import store as memories
from teamlore.memories.details import LessonDetails, MemoryDetails
from teamlore.memories.keys import fingerprint, key_from_content
from teamlore.memories.models import ACTIVE, Memory, Trust
from teamlore.memories.store import Wording
from teamlore.review import decisions, proposals, risks
from teamlore.review.assessment import assess
from teamlore.review.models import AUTOMATIC_AUTHOR, LESSON, Proposal, ProposalStatus, Sighting
from teamlore.review.proposals import Origin
from teamlore.scopes.models import Scope

# Who decides a lesson that no person has looked at.
AUTOMATIC = Principal(AUTOMATIC_AUTHOR, AGENT_CAPABILITIES)


@dataclass(frozen=True)
class Lesson:
    """A lesson that is not stored yet."""

    text: str
    kind: LessonKind
    details: LessonDetails
    # The turns that show it, the most telling first. They may be of several conversations.
    sources: Sequence[Event]
    # From 0 to 1. The inbox is ordered by it.
    confidence: float
    # Tells a reviewer why it is proposed.
    reason: str


def propose(tx: Tx, scope_id: int, lesson: Lesson, options: JobOptions) -> Proposal:
    """Store a lesson as a pending proposal. The caller has checked that it is new."""
    first = lesson.sources[0]
    own_turns = [turn for turn in lesson.sources if turn.session_id == first.session_id]
    package = packages.of_turns(lesson.sources)
    wording = Wording(
        key=key_from_content(lesson.text, package),
        content=lesson.text,
        category=lesson.kind,
        cites=_cites(tx, first.session_id, lesson.text),
        details=MemoryDetails(lesson=lesson.details).changed(package=package),
    )
    proposal = proposals.add(
        tx,
        scope_id,
        wording,
        options,
        author=first.author,
        reason=lesson.reason,
        candidate_type=LESSON,
        confidence=lesson.confidence,
        stability=lesson.confidence,
        origin=Origin(first.session_id, event_ids=[turn.external_id for turn in own_turns]),
    )
    # The text may quote any of its sources, so a purge of one must find it.
    lineage.record(tx, proposal.uuid, [turn.uuid for turn in lesson.sources])
    add_sightings(tx, proposal, lesson.sources)
    return proposal


def find_by_text(tx: Tx, scope_id: int, text: str) -> Proposal | None:
    """Find the newest proposal of this very text, unless teamlore itself has withdrawn it."""
    same_text = select(Proposal).filter_by(scope_id=scope_id, fingerprint=fingerprint(text))
    proposal = tx.scalar(same_text.order_by(Proposal.id.desc()).limit(1))
    if proposal is None or proposal.status == ProposalStatus.SKIPPED:
        return None
    memory = tx.get(Memory, proposal.memory_id) if proposal.memory_id else None
    if memory and memory.status != ACTIVE and memory.author == AUTOMATIC.name:
        return None
    return proposal


def is_new(tx: Tx, scope_id: int, text: str) -> bool:
    """Say whether no memory has this text, and no proposal that still counts has ever had it."""
    if find_by_text(tx, scope_id, text):
        return False
    return memories.find_same_text(tx, scope_id, text) is None


def set_aside(tx: Tx, proposal: Proposal, reason: str) -> None:
    """Take a pending lesson out of the inbox, without rejecting it."""
    decisions.decline(tx, proposal, ProposalStatus.SKIPPED, AUTOMATIC, reason)


def add_sightings(tx: Tx, proposal: Proposal, turns: Sequence[Event]) -> None:
    """Record that these turns state a proposal's lesson too. Each conversation counts once."""
    by_session = sorted(turns, key=lambda turn: turn.session_id)
    for session_id, session_turns in groupby(by_session, key=lambda turn: turn.session_id):
        if session_id == proposal.session_id or tx.get(Sighting, (proposal.id, session_id)):
            continue
        event_ids = [turn.external_id for turn in session_turns]
        tx.add(Sighting(proposal_id=proposal.id, session_id=session_id, source_event_ids=event_ids))
    tx.flush()


def put_in_use(tx: Tx, proposal: Proposal, reason: str) -> Memory | None:
    """Make a pending lesson a derived memory. Return None if it must wait for a person."""
    if proposal.status != ProposalStatus.PENDING or proposal.action is not None:
        return None
    if tx.get_one(Scope, proposal.scope_id).reviewed_only:
        return None
    wording = memories.wording_of(proposal)
    warnings = set(risks.promotion_warnings(tx, proposal, wording))
    closest = assess(tx, proposal.scope_id, proposal.content, package=proposal.details.package)
    if closest.memory and _is_of_a_fix(proposal.details) and _is_of_a_fix(closest.memory.details):
        # The lessons of different failures share most of their words, and still do not clash.
        warnings.discard(f"candidate_{closest.kind}_requires_update")
    if warnings:
        return None
    return decisions.accept(tx, proposal, wording, AUTOMATIC, reason, trust=Trust.DERIVED)


def _is_of_a_fix(details: MemoryDetails) -> bool:
    return details.lesson is not None and details.lesson.found_by == "fix"


def _cites(tx: Tx, session_id: int, text: str) -> JsonObject | None:
    """Cite the files that the text names, as the conversation left them."""
    checkpoint = checkpoints.latest_of_session(tx, session_id)
    cites = checkpoints.handoff_of(checkpoint).cites_in(text) if checkpoint else None
    return cites.as_json() if cites else None
