"""Make a lesson of a fix that other conversations will need. Callers hold the scope's lock."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, select

from teamlore.common.lessons import LessonKind
from teamlore.common.signatures import LINT_PREFIX
from teamlore.db.database import Tx
from teamlore.evidence.models import Event, Session
from teamlore.lessons import store
from teamlore.lessons.fixes import choice, commands, wording
from teamlore.lessons.models import Fix, FixLesson
from teamlore.memories import store as memories
from teamlore.memories import visibility
from teamlore.memories.details import LessonDetails
from teamlore.memories.models import Memory, Trust
from teamlore.review.models import Proposal, ProposalStatus

_CONFIDENCE = 0.85
_REASON = "This fix was seen to work: its command then passed."
_TAKEN_BACK = "The turns that showed this fix were taken back."
# As in `exec.CommandContext`. One such name is often the advice itself.
_QUALIFIED_NAME = re.compile(r"`\w+(?:\.|::)\w+(?:\(\))?`")


class StoredLesson(NamedTuple):
    proposal: Proposal
    memory: Memory | None
    # It was rejected, or its memory is no longer current.
    is_dismissed: bool


def lessons_by_digest(
    tx: Tx, scope_id: int, *conditions: ColumnElement[bool]
) -> dict[str, StoredLesson]:
    """Find each error's lesson. Merged repos may have several, and then a dismissed one counts."""
    linked = (
        select(FixLesson.signature_digest, Proposal, Memory)
        .join_from(FixLesson, Proposal)
        .outerjoin(Memory, Memory.id == Proposal.memory_id)
        .where(Proposal.scope_id == scope_id, *conditions)
        .order_by(Proposal.id)
    )
    now = tx.now()
    lessons: dict[str, StoredLesson] = {}
    for digest, proposal, memory in tx.execute(linked):
        if memory:
            is_dismissed = not visibility.is_current(memory, now)
        else:
            is_dismissed = proposal.status == ProposalStatus.REJECTED
        earlier = lessons.get(digest)
        if earlier is None or (is_dismissed and not earlier.is_dismissed):
            lessons[digest] = StoredLesson(proposal, memory, is_dismissed)
    return lessons


def lesson_of(tx: Tx, scope_id: int, digest: str) -> StoredLesson | None:
    return lessons_by_digest(tx, scope_id, FixLesson.signature_digest == digest).get(digest)


def learn(tx: Tx, session: Session, fix: Fix) -> None:
    """Count a stored fix towards its error's lesson, and make that lesson if it is due."""
    if stored := lesson_of(tx, session.scope_id, fix.signature_digest):
        store.add_sightings(tx, stored.proposal, _turns_of(tx, fix))
        return
    agreeing = recurring(choice.newest(tx, session.scope_id, fix.signature_digest))
    if not agreeing:
        return

    example = agreeing[0]
    text = text_of(example)
    if store.find_by_text(tx, session.scope_id, text) or _run_has_a_lesson(tx, example):
        return
    lesson = store.Lesson(
        text=text,
        kind=LessonKind.PITFALL,
        details=LessonDetails(found_by="fix", command=example.command, signature=example.signature),
        sources=[turn for source in agreeing for turn in _turns_of(tx, source)],
        confidence=_CONFIDENCE,
        reason=_REASON,
    )
    proposal = store.propose(tx, session.scope_id, lesson, session.job_options)
    tx.add(FixLesson(proposal_id=proposal.id, signature_digest=fix.signature_digest))
    store.put_in_use(tx, proposal, _REASON)


def recurring(fixes: Sequence[Fix]) -> list[Fix]:
    """Return a fix that is worth a lesson, and then those of other conversations that agree."""
    examples = [fix for fix in fixes if _can_stand_alone(fix)]
    for example in sorted(examples, key=lambda fix: (len(choice.local_names(fix)), fix.at)):
        agreeing = [fix for fix in fixes if _agrees(fix, example)]
        if agreeing or _is_proof_enough(example):
            return [example, *agreeing]

    # A rule that keeps failing is worth telling, even if no fix of it holds elsewhere.
    explained = [fix for fix in fixes if fix.is_explained and fix.signature.startswith(LINT_PREFIX)]
    if not explained:
        return []
    example = explained[0]
    repeats = [fix for fix in fixes if fix.session_id != example.session_id]
    return [example, *repeats] if repeats else []


def text_of(example: Fix) -> str:
    if _can_stand_alone(example):
        return wording.lesson(example)
    return wording.lesson_of_rule(example)


def withdraw(tx: Tx, session: Session, fix: Fix, event_ids: Collection[str]) -> None:
    """Withdraw the unreviewed lesson that quotes a fix, if these turns of it were taken back."""
    stored = lesson_of(tx, session.scope_id, fix.signature_digest)
    if stored is None or stored.proposal.session_id != session.id:
        return
    proposal = stored.proposal
    if set(proposal.source_event_ids).isdisjoint(event_ids):
        return
    memory = stored.memory
    if proposal.status == ProposalStatus.PENDING:
        store.set_aside(tx, proposal, _TAKEN_BACK)
    elif memory and memory.trust == Trust.DERIVED and memory.version == 1:
        memories.deactivate(tx, memory, author=store.AUTOMATIC.name, reason=_TAKEN_BACK)
    else:
        # A person has decided on it.
        return
    # Other conversations' fixes go on giving hints, and may make a new lesson.
    tx.execute(delete(FixLesson).filter_by(proposal_id=proposal.id))


def _run_has_a_lesson(tx: Tx, fix: Fix) -> bool:
    """Say whether another error that the same commands mended has a lesson already."""
    if fix.is_edit:
        return False
    digests = select(Fix.signature_digest).filter_by(session_id=fix.session_id, seq=fix.seq)
    return any(lesson_of(tx, fix.scope_id, digest) for digest in tx.scalars(digests).all())


def _can_stand_alone(fix: Fix) -> bool:
    if not fix.is_edit:
        # A command says all by itself.
        return True
    names = choice.local_names(fix)
    if not fix.is_explained or len(names) > 1:
        return False
    # Only a rule's lesson must hold in every file.
    is_rule = fix.signature.startswith(LINT_PREFIX)
    return not is_rule or all(_QUALIFIED_NAME.fullmatch(name) for name in names)


def _is_proof_enough(fix: Fix) -> bool:
    """Say whether one fix shows something that lasts: a linter's rule, or how a tool is set up."""
    if fix.signature.startswith(LINT_PREFIX):
        return True
    # What git refuses depends on the state of one checkout.
    return not fix.is_edit and not commands.share_a_program(fix.command, "git")


def _agrees(fix: Fix, example: Fix) -> bool:
    if fix.session_id == example.session_id or choice.method_of(fix) != choice.method_of(example):
        return False
    if fix.is_edit and not fix.signature.startswith(LINT_PREFIX):
        # A rule holds in every file. Another error lasts only if one file has to change each time.
        return not set(fix.files).isdisjoint(example.files)
    return True


def _turns_of(tx: Tx, fix: Fix) -> list[Event]:
    seqs = {fix.failed_seq, fix.explained_seq or fix.seq, fix.seq}
    turns = select(Event).where(Event.session_id == fix.session_id, Event.seq.in_(seqs))
    return list(tx.scalars(turns.order_by(Event.seq)))
