"""Ask a reviewer which of two memories holds, once."""

from dataclasses import replace

from sqlalchemy import exists, select

from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories.entries import is_joined
from teamlore.memories.models import Memory, MemoryVersion
from teamlore.review import said_times
from teamlore.review.models import Action, Proposal, ProposalStatus
from teamlore.review.proposals import NO_ORIGIN, Origin
from teamlore.sleep.models import ChangeKind, Tally
from teamlore.sleep.precedence import Entry
from teamlore.sleep.steps import CycleStep

_DOUBT = "The two may contradict each other."
_QUESTION = f"{_DOUBT} Approving keeps only the newer one, and rejecting keeps both."
# A series of like memories, such as one for each release, must not flood the inbox.
_MAX_QUESTIONS_PER_CYCLE = 20


def was_asked(tx: Tx, first: Memory, second: Memory) -> bool:
    """Say whether a reviewer has been offered either text in place of the other."""
    return _was_offered(tx, first, second) or _was_offered(tx, second, first)


def _was_offered(tx: Tx, offered: Memory, target: Memory) -> bool:
    offer = exists().where(
        Proposal.scope_id == target.scope_id,
        Proposal.fingerprint == offered.fingerprint,
        Proposal.target_key == target.key,
        Proposal.status != ProposalStatus.SKIPPED,
        MemoryVersion.memory_id == target.id,
        MemoryVersion.version == Proposal.base_version,
        MemoryVersion.content == target.content,
    )
    return bool(tx.scalar(select(offer)))


def ask_which_holds(step: CycleStep, older: Memory, newer: Memory) -> None:
    """Report two memories that may contradict each other, and propose to keep only the newer."""
    step.record_change(ChangeKind.FOUND_CONTRADICTION, _DOUBT, older.id, other_id=newer.id)
    # A proposal is about a whole memory, and cannot take out one entry.
    if is_joined(older) or is_joined(newer):
        return
    if step.cycle.count_of(Tally.QUESTIONS) >= _MAX_QUESTIONS_PER_CYCLE:
        return
    step.cycle.add_to_count(Tally.QUESTIONS)
    origin = _origin_of(step.tx, newer)
    step.file_proposal(older, memories.wording_of(newer), _QUESTION, Action.MERGE, [newer], origin)


def propose_replacement(step: CycleStep, older: Memory, newer: Entry, reason: str) -> None:
    """Propose to give a memory the text of a newer entry that surely contradicts it."""
    source = newer.memory
    content = newer.claim.text if is_joined(source) else source.content
    wording = replace(memories.wording_of(older), content=content, cites=source.cites)
    step.propose(older, wording, reason, Action.CORRECT, [source], _origin_of(step.tx, source))


def _origin_of(tx: Tx, memory: Memory) -> Origin:
    """Name the turns that said a memory, so that a reviewer sees them and its time is kept."""
    proposal = said_times.proposal_behind(tx, memory)
    if proposal is None:
        return NO_ORIGIN
    return Origin(proposal.session_id, event_ids=proposal.source_event_ids)
