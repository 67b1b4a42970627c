"""Find the memories and candidates that a person's correction refers to, and change them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import select

from teamlore.access.principal import Principal
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.claims import Claim, Verdict, compare, judge
from teamlore.memories.models import Memory, Trust
from teamlore.memories.relation import RelationKind, Statement, relate
from teamlore.review import corrections, decisions, proposals
from teamlore.review.models import Action, Proposal, ProposalStatus
from teamlore.review.proposals import Origin

CHANGE_REASON = "A person corrected it."
_REJECTION_REASON = "A person's correction contradicts it."
_MIN_COMMON_TERMS = 2


@dataclass(frozen=True)
class Correction:
    """What a person said is wrong."""

    text: str
    by: Principal
    # Words of the wrong memory, if the caller knows them.
    query: str | None = None
    # The session in which it was said. Purging that session also purges the proposed change.
    session_id: int | None = None


class Notice(NamedTuple):
    """A reason why less was done than was asked."""

    code: str
    message: str


class WrongMemory(NamedTuple):
    """A memory that the correction disagrees with, as it was before any change."""

    key: str
    content: str


@dataclass
class Change:
    """The change that the correction implies for one memory."""

    key: str
    action: Action
    content: str
    # None unless the change was stored as a proposal.
    proposal: Proposal | None = None
    is_applied: bool = False


@dataclass
class Reconciliation:
    """What a correction was found to mean, and what was done about it."""

    wrong_memories: list[WrongMemory] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    refuted_candidates: list[Proposal] = field(default_factory=list)
    candidates_are_rejected: bool = False
    notices: list[Notice] = field(default_factory=list)

    def warn(self, code: str, message: str) -> None:
        self.notices.append(Notice(code, message))


def reconcile(
    tx: Tx,
    correction: Correction,
    memory_ids: Collection[int],
    candidate_ids: Collection[int],
    *,
    apply_if_safe: bool,
    file_changes: bool,
) -> Reconciliation:
    """Compare a correction with the memories and candidates that a search for it found.

    `file_changes` stores the changes as proposals. `apply_if_safe` also applies them, if they are
    unambiguous. With either, the caller holds `lock_scope`. With neither, nothing is written.
    """
    result = Reconciliation()
    wrong_memories = _find_wrong_memories(tx, correction, memory_ids)
    obstacle = _obstacle_to_applying(correction, wrong_memories) if apply_if_safe else None
    if obstacle:
        result.notices.append(obstacle)
    applying = apply_if_safe and obstacle is None

    for memory in wrong_memories:
        result.wrong_memories.append(WrongMemory(memory.key, memory.content))
        if visibility.is_editable(memory):
            _correct(tx, correction, memory, result, applying=applying, filing=file_changes)
        else:
            refusal = visibility.not_editable(memory)
            result.warn(refusal.code, refusal.message)

    result.refuted_candidates = _find_refuted(tx, correction, candidate_ids, wrong_memories)
    if applying:
        for candidate in result.refuted_candidates:
            decisions.decline(
                tx, candidate, ProposalStatus.REJECTED, correction.by, _REJECTION_REASON
            )
        result.candidates_are_rejected = True

    if not result.wrong_memories and not result.refuted_candidates:
        result.warn("no_matching_memory", "Nothing stored disagrees. Use remember for a new fact.")
    return result


def _obstacle_to_applying(correction: Correction, wrong: Sequence[Memory]) -> Notice | None:
    if corrections.is_about_live_state(correction.text):
        return Notice("apply_safe_skipped_live_state", "That is passing state. Check its source.")
    if len(wrong) > 1:
        return Notice("ambiguous_durable_memory", "Several memories match. Narrow the query.")
    return None


def _find_wrong_memories(tx: Tx, correction: Correction, ids: Collection[int]) -> list[Memory]:
    nearby = select(Memory).where(Memory.id.in_(ids), visibility.recallable(utc_now()))
    nearby = nearby.order_by(Memory.id)
    return [memory for memory in tx.scalars(nearby) if _refers_to(correction, memory)]


def _refers_to(correction: Correction, row: Memory | Proposal) -> bool:
    """Say whether the correction is about this row, and does not merely repeat it.

    A search also returns loose matches, so this requires shared terms: more than half of the
    query's or, with no query, a third of the shorter text's.
    """
    stored = Statement.of(row.content)
    corrected = Statement.of(correction.text)
    if relate(stored, corrected).kind is RelationKind.DUPLICATE:
        return False
    labels = Statement.of(f"{row.key} {row.title or ''}")
    row_terms = set(stored.terms) | set(labels.terms)
    if correction.query:
        query_terms = set(Statement.of(correction.query).terms)
        return len(query_terms & row_terms) > len(query_terms) / 2
    common_count = len(row_terms.intersection(corrected.terms))
    terms_in_shorter = min(len(set(stored.terms)), len(set(corrected.terms)))
    return common_count >= _MIN_COMMON_TERMS and common_count >= terms_in_shorter / 3


def _correct(
    tx: Tx,
    correction: Correction,
    memory: Memory,
    result: Reconciliation,
    *,
    applying: bool,
    filing: bool,
) -> None:
    """Add the change to the result. Propose it if `filing`, and also apply it if `applying`."""
    if new_text := corrections.replacement(correction.text, memory.content):
        change = Change(memory.key, Action.CORRECT, new_text)
    else:
        change = Change(memory.key, Action.ADD_NOTE, correction.text)
    result.changes.append(change)
    if not applying and not filing:
        return

    by = correction.by
    wording = memories.wording_of(memory).with_content(change.content)
    origin = Origin(session_id=correction.session_id)
    change.proposal = proposals.propose_change(
        tx, memory, wording, by.name, CHANGE_REASON, change.action, origin
    )
    if not applying:
        return

    if change.action is Action.ADD_NOTE:
        result.warn("apply_safe_needs_replacement_text", "Say in a sentence what is true instead.")
    elif change.proposal.status == ProposalStatus.REJECTED:
        result.warn("change_was_rejected", "A reviewer has rejected this change.")
    elif not proposals.may_change(by, memory):
        result.warn("review_required", "The memory is reviewed, so the change waits for review.")
    elif change.proposal.status == ProposalStatus.PENDING:
        # A rule chose the text, so an unreviewed memory must not become reviewed. `as_agent` drops
        # the REVIEW capability.
        decider = by if memory.trust == Trust.REVIEWED else by.as_agent()
        decisions.apply(tx, change.proposal, wording, decider)
        change.is_applied = True


def _find_refuted(
    tx: Tx, correction: Correction, ids: Collection[int], wrong: Sequence[Memory]
) -> list[Proposal]:
    pending = select(Proposal).filter_by(status=ProposalStatus.PENDING, action=None)
    nearby = tx.scalars(pending.where(Proposal.id.in_(ids)))
    return [candidate for candidate in nearby if _is_refuted(correction, candidate, wrong)]


def _is_refuted(correction: Correction, candidate: Proposal, wrong: Sequence[Memory]) -> bool:
    """Say whether the correction contradicts a candidate.

    A rejection is permanent, so being on the same topic is not enough.
    """
    for memory in wrong:
        if compare(memory.content, candidate.content).kind is RelationKind.DUPLICATE:
            return True
    new_statement = corrections.statement_in(correction.text)
    if new_statement is None:
        # The correction only says "that is wrong". It means a candidate only if no memory fits.
        return not wrong and _refers_to(correction, candidate)
    if judge(Claim(candidate.content), Claim(new_statement)) is Verdict.REPLACES:
        return True
    return corrections.replacement(correction.text, candidate.content) is not None
