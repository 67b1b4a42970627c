"""Store what the judge found, as far as the paragraphs that it cites bear that out."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from teamlore.common.cited_files import mentioned_paths
from teamlore.common.lessons import LessonKind
from teamlore.common.redaction import redact
from teamlore.common.text import one_line, storable
from teamlore.db.database import Tx
from teamlore.evidence.models import EventRole
from teamlore.jobs.ledger import JobOptions
from teamlore.lessons import agreement, known, store, support
from teamlore.lessons.filtering import Kept
from teamlore.lessons.judge import MAX_LESSON_CHARS, Batch, Judgement, NewLesson, Reference
from teamlore.lessons.known import Known, Standing
from teamlore.lessons.likeness import Likeness, shared_words
from teamlore.lessons.paragraphs import Voice
from teamlore.memories import packages, visibility
from teamlore.memories import store as memories
from teamlore.memories.details import LessonDetails
from teamlore.memories.models import Memory, Trust
from teamlore.review import audit, proposals, risks
from teamlore.review.models import SAYS_OTHERWISE, Action, Proposal, ProposalStatus

_SURE_CONFIDENCE = 0.9
_UNSURE_CONFIDENCE = 0.7
# The judge is told not to write a known lesson again. These catch it if it does.
_REWORDING = 0.85
_REWORDING_OF_REJECTED = 0.75
# A paragraph that repeats or refutes a lesson has at least this much of its words.
_MIN_SHARED_WORDS = 0.1
_MAX_SOURCES = 8
_MAX_FILES = 5
_MAX_COMMAND_CHARS = 200
_QUOTE_CHARS = 200


def text_of(lesson: NewLesson) -> str:
    # Some models run over the length that they were given.
    return one_line(redact(storable(lesson.text)), 2 * MAX_LESSON_CHARS)


class Verdicts:
    """Applies one judgement to a scope, whose lock the caller holds."""

    def __init__(
        self, tx: Tx, scope_id: int, batch: Batch, likeness: Likeness, options: JobOptions
    ) -> None:
        self._tx = tx
        self._scope_id = scope_id
        self._batch = batch
        self._batch_text = batch.as_text()
        self._likeness = likeness
        self._options = options
        self._known: list[Known] = []
        # By what became of them: "added", "inUse", "repeated", "refuted" or "dropped".
        self.counts: Counter[str] = Counter()

    def apply(self, judgement: Judgement) -> None:
        self._withdraw_unjudged()
        for reference in judgement.refuted:
            if entry_and_sources := self._follow(reference):
                self._refute(*entry_and_sources)
        for reference in judgement.repeated:
            if entry_and_sources := self._follow(reference):
                self._repeat(*entry_and_sources)

        # Read again, because a person may have decided something while the model was answering.
        current = known.load(self._tx, self._scope_id)
        self._known = [entry for entry in current if not entry.is_unjudged]
        for lesson in judgement.lessons:
            self._add(lesson)

    def _withdraw_unjudged(self) -> None:
        """Take the paragraphs that were proposed as they were out of the inbox."""
        judged = {(kept.turn.session_id, kept.turn.external_id) for kept in self._batch.paragraphs}
        for entry in list(known.proposals(self._tx, self._scope_id)):
            if entry.is_raw_paragraph:
                proposal = self._tx.get_one(Proposal, entry.proposal_id)
                if (proposal.session_id, proposal.source_event_ids[0]) in judged:
                    store.set_aside(self._tx, proposal, "A model has judged this paragraph since.")

    def _cited(self, numbers: Sequence[int]) -> list[Kept]:
        paragraphs = self._batch.paragraphs
        valid = [number for number in dict.fromkeys(numbers) if 1 <= number <= len(paragraphs)]
        return [paragraphs[number - 1] for number in valid[:_MAX_SOURCES]]

    def _follow(self, reference: Reference) -> tuple[Known, list[Kept]] | None:
        """Return a known lesson, and those of the cited paragraphs that are about it."""
        if not 1 <= reference.known <= len(self._batch.known):
            return None
        entry = self._batch.known[reference.known - 1]
        sources = [
            source
            for source in self._cited(reference.sources)
            if shared_words(entry.text, source.with_context) >= _MIN_SHARED_WORDS
        ]
        return (entry, sources) if sources else None

    def _add(self, lesson: NewLesson) -> None:
        text = text_of(lesson)
        sources = self._cited(lesson.sources)
        if risks.is_unsafe(text) or not support.is_supported(text, sources, self._batch_text):
            self.counts["dropped"] += 1
            return
        if self._was_rejected(sources[0]):
            self.counts["dropped"] += 1
            return
        if entry := self._reworded_by(text):
            self._repeat(entry, sources)
            return

        # A distiller may have proposed these very words.
        proposal = store.find_by_text(self._tx, self._scope_id, text)
        if proposal is None:
            new_lesson = self._as_stored(lesson, text, sources)
            proposal = store.propose(self._tx, self._scope_id, new_lesson, self._options)
            self._known.append(known.of_proposal(proposal))
            self.counts["added"] += 1
        if lesson.sure:
            self._use(proposal, sources, "The judge is sure of it.")
        elif _are_independent(sources):
            self._use(proposal, sources, "Separate conversations agree on it.")

    def _was_rejected(self, paragraph: Kept) -> bool:
        """Say whether a person rejected this paragraph when it was proposed as it was said."""
        rejected = [entry.text for entry in self._known if entry.standing == Standing.REJECTED]
        return paragraph.with_context in rejected

    def _reworded_by(self, text: str) -> Known | None:
        likenesses = self._likeness.to_each(text, known.texts_of(self._known))
        for entry, likeness in zip(self._known, likenesses, strict=True):
            is_rejected = entry.standing == Standing.REJECTED
            threshold = _REWORDING_OF_REJECTED if is_rejected else _REWORDING
            if likeness >= threshold and (
                is_rejected or not agreement.may_differ(entry.text, text)
            ):
                return entry
        return None

    def _as_stored(self, lesson: NewLesson, text: str, sources: Sequence[Kept]) -> store.Lesson:
        named_files = mentioned_paths(" ".join(lesson.files))
        files = [path for path in named_files if path in self._batch_text]
        command = one_line(redact(storable(lesson.command)), _MAX_COMMAND_CHARS)
        details = LessonDetails(
            found_by="judge",
            files=files[:_MAX_FILES],
            command=command if command and command in self._batch_text else None,
        )
        return store.Lesson(
            text=text,
            kind=lesson.kind,
            details=details,
            sources=list(dict.fromkeys(source.turn for source in sources)),
            confidence=_SURE_CONFIDENCE if lesson.sure else _UNSURE_CONFIDENCE,
            reason=f'A model drew this from: "{one_line(sources[0].text, _QUOTE_CHARS)}"',
        )

    def _use(self, proposal: Proposal, sources: Sequence[Kept], reason: str) -> None:
        # An agent may have read a rule anywhere. Only the team can make it theirs.
        is_agents_word = all(map(_is_by_an_agent, sources))
        if is_agents_word and proposal.category == LessonKind.CONVENTION:
            return
        if store.put_in_use(self._tx, proposal, reason):
            self.counts["inUse"] += 1

    def _repeat(self, entry: Known, sources: Sequence[Kept]) -> None:
        proposal = self._tx.get(Proposal, entry.proposal_id) if entry.proposal_id else None
        if proposal is None or entry.standing == Standing.REJECTED:
            return
        fresh = [
            source
            for source in sources
            if source.turn.session_id != proposal.session_id and not entry.is_echoed_by(source)
        ]
        if fresh:
            self.counts["repeated"] += 1
            store.add_sightings(self._tx, proposal, [source.turn for source in fresh])
            self._use(proposal, fresh, "Separate conversations agree on it.")

    def _refute(self, entry: Known, sources: Sequence[Kept]) -> None:
        """Retire a lesson that teamlore learned by itself. For any other, ask a person."""
        tx = self._tx
        memory = tx.get(Memory, entry.memory_id) if entry.memory_id else None
        proposal = tx.get(Proposal, entry.proposal_id) if entry.proposal_id else None
        refuted = memory or proposal
        package = packages.of_turns(source.turn for source in sources)
        if refuted and packages.are_apart(refuted.details.package, package):
            return
        newest = max(sources, key=lambda source: source.turn.created_at)
        said_at = self._last_said_at(proposal) or entry.stored_at
        if said_at is None or newest.turn.created_at <= said_at:
            return

        # It does not quote the turn, so that a purge of the turn leaves nothing here.
        reason = f"A conversation of {newest.turn.created_at:%Y-%m-%d} {SAYS_OTHERWISE}"
        if memory and visibility.is_current(memory, tx.now()) and visibility.is_editable(memory):
            self.counts["refuted"] += 1
            if memory.trust == Trust.DERIVED:
                memories.deactivate(tx, memory, author=store.AUTOMATIC.name, reason=reason)
                return
            origin = proposals.Origin(newest.turn.session_id, event_ids=[newest.turn.external_id])
            wording = memories.wording_of(memory)
            author = store.AUTOMATIC.name
            proposals.propose_change(tx, memory, wording, author, reason, Action.DEACTIVATE, origin)
        elif proposal and proposal.status == ProposalStatus.PENDING and proposal.action is None:
            self.counts["refuted"] += 1
            store.set_aside(tx, proposal, reason)

    def _last_said_at(self, proposal: Proposal | None) -> datetime | None:
        turns = audit.sources(self._tx, proposal) if proposal else []
        return max((turn.created_at for turn in turns), default=None)


def _is_by_an_agent(paragraph: Kept) -> bool:
    # A plan in a person's turn is one that they accepted.
    return paragraph.turn.role == EventRole.ASSISTANT and paragraph.voice != Voice.COMMIT


def _are_independent(sources: Sequence[Kept]) -> bool:
    """Say whether two of the sources are of separate conversations, and neither is a copy."""
    first = sources[0]
    return any(
        other.turn.session_id != first.turn.session_id and other.text != first.text
        for other in sources
    )
