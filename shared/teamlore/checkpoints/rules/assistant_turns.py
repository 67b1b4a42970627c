"""Apply the assistant's replies and proposed plans to a handoff."""

from collections.abc import Sequence

from teamlore.checkpoints.handoff import Handoff, Note, Voice
from teamlore.checkpoints.rules import cutting, excerpts, goals, notes, offers, plans, replies
from teamlore.checkpoints.rules import reply_patterns as patterns
from teamlore.checkpoints.rules.notes import NOTE_CHARS
from teamlore.checkpoints.rules.prose import Line, Passage, lines_of, passages_of, sentences_of
from teamlore.common.facts import plan_key
from teamlore.common.text import one_line, shorten
from teamlore.evidence.models import Event

_ANNOUNCEMENT_PREFIX = "The agent last announced: "
_MAX_REMARKS = 4
_STATE_CHARS = 1_600
_STATE_LINE_CHARS = 600
_OUTCOME_CHARS = 280
# A reply this short that answers no request is treated as a courtesy, such as "You're welcome".
_COURTESY_CHARS = 80
_MIN_CLEAR_WORDS = 9


def apply_proposal(handoff: Handoff, event: Event) -> None:
    """Record a proposed plan. Until it is approved, nothing in it is a decision or a to-do."""
    passages = passages_of(lines_of(event.content))
    gist = replies.gist(passages) or [event.content]
    _note_report(handoff, [f"Proposed: {line}" for line in gist], event.seq)
    notes.add_open_items(
        handoff.questions,
        ["Is the proposed plan approved?"],
        event.seq,
        until_request=handoff.request_count,
    )
    handoff.mid_turn = False
    handoff.announced = None
    handoff.unanswered_plan = plan_key(event.content)
    plans.apply_proposal(handoff, event.content, event.seq)


def apply_reply(handoff: Handoff, event: Event) -> None:
    """Record a reply: a remark in the middle of the work, or the report that closes a request."""
    lines = lines_of(event.content)
    passages = passages_of(lines)
    if lines and patterns.CONCEDES.search(lines[0].text):
        excerpts.withdraw(handoff, correction="")
    notes.add_notes(handoff.decisions, replies.decisions(passages), event.seq)
    notes.add_notes(handoff.findings, replies.findings(passages), event.seq)
    close_finished_todos(handoff, passages, event.seq)
    _note_disputed_failures(handoff, lines)

    announcement = replies.announcement(lines)
    is_final = _is_final(event, announcement)
    answers_a_request = handoff.mid_turn or not handoff.requests
    if answers_a_request:
        # Drop the closing questions of earlier replies to this request.
        handoff.questions = [
            question
            for question in handoff.questions
            if question.until_request != handoff.request_count
        ]
    if is_final:
        _note_open_items(handoff, passages, event)

    gist = replies.gist(passages)
    if not patterns.WELCOME.match(event.content):
        pieces = list(cutting.pieces_of(event.content, replies.as_quoted))
        excerpts.add(handoff, pieces, Voice.AGENT, event.seq)
        goals.note_descriptions(handoff, pieces, event.seq)
    if not answers_a_request and _length(gist) <= _COURTESY_CHARS:
        # "You're welcome" must not displace the report before it.
        return
    handoff.offer = offers.offer_in(event.content, _what_it_asks(passages))
    handoff.announced = None
    if announcement and not is_final:
        handoff.announced = Note(text=one_line(announcement, NOTE_CHARS), seq=event.seq)
    if handoff.requests and not is_final:
        handoff.mid_turn = True
        _note_progress(handoff, gist, announcement, event.seq)
    else:
        handoff.mid_turn = False
        _note_report(handoff, gist or [one_line(event.content, NOTE_CHARS)], event.seq)


def _is_final(event: Event, announcement: str | None) -> bool:
    """Say whether a reply ends its turn. By default it does, unless it announces more work."""
    details = event.details or {}
    final = details.get("final")
    if isinstance(final, bool):
        return final
    return not announcement


def _note_disputed_failures(handoff: Handoff, lines: Sequence[Line]) -> None:
    """Mark the failures that a reply excuses, or says are gone after a run that we did not read."""
    failures = [check for check in handoff.checks if check.outcome == "failed"]
    if not failures:
        return
    sentences = list(sentences_of(lines))
    if any(map(patterns.EXCUSES_FAILURE.match, sentences)):
        failures[-1].is_disputed = True
    if any(map(patterns.CLAIMS_PASS.match, sentences)):
        for failure in failures:
            failure.is_disputed = failure.is_disputed or failure.seq < handoff.last_check_seq


def _what_it_asks(passages: Sequence[Passage]) -> str:
    """Say what a "yes" would agree to. "Shall I do that?" needs the advice before it."""
    question = " ".join(replies.closing_questions(passages))
    if len(question.split()) >= _MIN_CLEAR_WORDS:
        return question
    return f"{replies.advice(passages)} {question}".strip()


def close_finished_todos(handoff: Handoff, passages: Sequence[Passage], seq: int) -> None:
    """Drop the earlier to-dos that a reply says are done."""
    earlier = notes.before(handoff.todos, seq)
    if earlier:
        claims = list(replies.claims_of_completion(passages))
        later = [todo for todo in handoff.todos if todo.seq >= seq]
        handoff.todos = notes.without_done(earlier, claims) + later


def _note_open_items(handoff: Handoff, passages: Sequence[Passage], reply: Event) -> None:
    """Record the to-dos and the questions that a closing reply leaves."""
    seq = reply.seq
    this_request = handoff.request_count
    later_request = this_request + notes.TODO_LIFETIME_REQUESTS

    todos = list(replies.todos(passages))
    if len(todos) > 1:
        # A new list replaces the assistant's earlier to-dos. The person's have no expiry, and stay.
        handoff.todos = [todo for todo in handoff.todos if todo.until_request is None]
    notes.add_open_items(handoff.todos, todos, seq, until_request=later_request)

    closing_questions = [
        offers.with_options(question, reply.content)
        for question in replies.closing_questions(passages)
    ]
    notes.add_open_items(handoff.questions, closing_questions, seq, until_request=this_request)
    open_questions = replies.open_questions(passages)
    notes.add_open_items(handoff.questions, open_questions, seq, until_request=later_request)


def _note_report(handoff: Handoff, gist: list[str], seq: int) -> None:
    """Make a closing reply the state of the work, and the outcome of the last request."""
    handoff.state = [Note(text=line, seq=seq) for line in _shorten_report(gist)]
    if handoff.requests:
        handoff.requests[-1].outcome = _as_outcome(gist, seq)


def _shorten_report(gist: list[str]) -> list[str]:
    """Cut lines from a long report's middle, to keep its result (first) and its caveats (last)."""
    *opening, closing = [shorten(line, _STATE_LINE_CHARS) for line in gist]
    was_cut = False
    while len(opening) > 1 and _length(opening) + len(closing) > _STATE_CHARS:
        opening.pop()
        was_cut = True
    if was_cut:
        opening[-1] += " […]"
    return [*opening, closing]


def _note_progress(handoff: Handoff, gist: list[str], announcement: str | None, seq: int) -> None:
    """Add a progress remark. Until the final reply, the state holds the latest remarks."""
    request = handoff.requests[-1]
    remarks = [note for note in handoff.state if not note.text.startswith(_ANNOUNCEMENT_PREFIX)]
    is_about_earlier_request = any(note.seq < request.seq for note in remarks)
    if is_about_earlier_request:
        remarks = []
    if gist:
        remarks.append(Note(text=one_line(" ".join(gist), _STATE_LINE_CHARS), seq=seq))
        request.outcome = _as_outcome(gist, seq)
    if announcement:
        text = _ANNOUNCEMENT_PREFIX + one_line(announcement, NOTE_CHARS)
        remarks.append(Note(text=text, seq=seq))
    handoff.state = remarks[-_MAX_REMARKS:]


def _as_outcome(gist: list[str], seq: int) -> Note:
    return Note(text=one_line(" ".join(gist), _OUTCOME_CHARS), seq=seq)


def _length(lines: list[str]) -> int:
    return sum(len(line) for line in lines)
