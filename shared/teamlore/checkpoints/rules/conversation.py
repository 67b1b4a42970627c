"""Fold turns into a handoff, one at a time, so the result does not depend on where windows end."""

from collections.abc import Iterable, Sequence

from teamlore.checkpoints.handoff import Handoff, Note, OpenItem, UserRequest
from teamlore.checkpoints.rules import activity, prompts, replies
from teamlore.checkpoints.rules.prose import (
    Passage,
    is_question,
    lines_of,
    passages_of,
    share_covered,
)
from teamlore.common import facts
from teamlore.common.facts import fact_in
from teamlore.common.text import one_line, shorten
from teamlore.evidence.models import Event, EventRole

_REQUESTS_KEPT = 8
_NOTES_KEPT = 12
_REMARKS_KEPT = 4
_ANNOUNCED = "The agent last announced: "
_STATE_CHARS = 1_600
_STATE_LINE_CHARS = 600
_NOTE_CHARS = 400
_OUTCOME_CHARS = 280
# The assistant's asides go stale as the person steers elsewhere. The person's own do not.
_ASIDE_REQUESTS = 3


def fold(previous: Handoff | None, events: Iterable[Event]) -> Handoff:
    handoff = previous.model_copy(deep=True) if previous else Handoff()
    for event in events:
        apply_event(handoff, event)
    return handoff


def apply_event(handoff: Handoff, event: Event) -> None:
    activity.note_commit(handoff, (event.details or {}).get("commit"))
    details = event.details or {}
    if event.role == EventRole.USER:
        _hear_person(handoff, event.content, event.seq)
    elif event.role == EventRole.ASSISTANT and details.get("proposal"):
        _hear_proposal(handoff, event)
    elif event.role == EventRole.ASSISTANT:
        _hear_assistant(handoff, event)
    elif fact := fact_in(details):
        _hear_fact(handoff, fact, event.seq, by_person=bool(details.get("typed")))
    activity.note_checkout(handoff, details)


def _hear_fact(handoff: Handoff, fact: facts.Fact, seq: int, *, by_person: bool) -> None:
    if isinstance(fact, facts.SlashCommand):
        _hear_person(handoff, fact.name, seq)
        return
    if isinstance(fact, facts.Stopped):
        handoff.stopped = True
        if withdrawn := handoff.requests[::-1][: fact.withdrawn_requests]:
            _withdraw_from(handoff, withdrawn[-1].seq)
        return
    if isinstance(fact, facts.FileChanged) and not handoff.files:
        _sharpen_objective(handoff)
    if isinstance(fact, facts.Answered):
        _add_notes(handoff.decisions, [str(fact)], seq)
        handoff.questions = _unlapsed(handoff.questions, handoff.request_count + 1)
    activity.apply_fact(handoff, fact, seq)
    # After a closing reply, agents still tidy their list and people run commands of their own.
    handoff.mid_turn |= not (isinstance(fact, facts.PlanSet) or by_person)


def _sharpen_objective(handoff: Handoff) -> None:
    """An opening question gives way to an unrelated request that leads to the first edit."""
    if not (handoff.objective and handoff.requests and is_question(handoff.objective.text)):
        return
    latest = handoff.requests[-1]
    if prompts.states_a_goal(latest.text) and not share_covered(
        handoff.objective.text, latest.text
    ):
        handoff.objective = Note(text=latest.text, seq=latest.seq)


def _withdraw_from(handoff: Handoff, seq: int) -> None:
    """Forget what was said from this turn on. Files stay changed, so they stay listed."""
    for name in ("requests", "state", "decisions", "findings", "todos", "questions"):
        setattr(handoff, name, [note for note in getattr(handoff, name) if note.seq < seq])
    if handoff.objective and handoff.objective.seq >= seq:
        handoff.objective = None
    if handoff.plan_seq >= seq:
        handoff.plan = []
    handoff.mid_turn = False


def _hear_person(handoff: Handoff, message: str, seq: int) -> None:
    lines = lines_of(message)
    text = prompts.request_text(message, lines, 700)
    if not text or prompts.asks_nothing(text):
        return
    if handoff.requests and prompts.retracts(text):
        handoff.decisions = [
            note for note in handoff.decisions if note.seq < handoff.requests[-1].seq
        ]
    if handoff.objective is None and prompts.states_a_goal(text):
        handoff.objective = Note(text=text, seq=seq)
    if prompts.is_approval(text) and handoff.questions:
        text = f"{text} (in answer to: {handoff.questions[-1].text})"
    handoff.requests = [*handoff.requests, UserRequest(text=text, seq=seq)][-_REQUESTS_KEPT:]
    handoff.request_count += 1
    handoff.mid_turn, handoff.stopped = True, False

    handoff.todos = _unlapsed(handoff.todos, handoff.request_count)
    handoff.questions = _unlapsed(handoff.questions, handoff.request_count)
    _add_loose(handoff.todos, prompts.todos(lines), seq, None)
    said = (f"The user said: {found.text}" for found in prompts.statements(message, lines))
    _add_notes(handoff.decisions, said, seq)


def _hear_proposal(handoff: Handoff, event: Event) -> None:
    """Until it is approved, nothing in a plan is a decision or a to-do."""
    gist = replies.gist(passages_of(lines_of(event.content)))
    _note_state(handoff, [f"Proposed: {line}" for line in gist or [event.content]], event.seq)
    _add_loose(
        handoff.questions, ["Is the proposed plan approved?"], event.seq, handoff.request_count
    )
    handoff.mid_turn = False


def _hear_assistant(handoff: Handoff, event: Event) -> None:
    lines = lines_of(event.content)
    passages = passages_of(lines)
    _add_notes(handoff.decisions, replies.decisions(passages), event.seq)
    _add_notes(handoff.findings, replies.findings(passages), event.seq)
    if handoff.todos:
        claims = list(replies.claims_of_completion(passages))
        handoff.todos = [
            todo
            for todo in handoff.todos
            if not any(share_covered(todo.text, by=claim) >= 0.7 for claim in claims)
        ]

    final = (event.details or {}).get("final")
    interim = not final if isinstance(final, bool) else bool(replies.announcement(lines))
    answers_a_request = handoff.mid_turn or not handoff.requests
    # Only the last reply's closing question still waits for an answer.
    handoff.questions = [
        question
        for question in handoff.questions
        if question.until_request != handoff.request_count or not answers_a_request
    ]
    if not interim:
        _note_open_ends(handoff, passages, event.seq)

    gist = replies.gist(passages)
    # "You're welcome" must not displace the report before it.
    if not answers_a_request and sum(map(len, gist)) <= 80:
        return
    handoff.mid_turn = interim and bool(handoff.requests)
    if handoff.mid_turn:
        _note_progress(handoff, gist, replies.announcement(lines), event.seq)
    else:
        _note_state(handoff, gist or [one_line(event.content, _NOTE_CHARS)], event.seq)


def _note_open_ends(handoff: Handoff, passages: Sequence[Passage], seq: int) -> None:
    now = handoff.request_count
    todos = list(replies.todos(passages))
    if len(todos) > 1:
        # A new list of what is left replaces the assistant's earlier one.
        handoff.todos = [todo for todo in handoff.todos if todo.until_request is None]
    _add_loose(handoff.todos, todos, seq, now + _ASIDE_REQUESTS)
    _add_loose(handoff.questions, replies.closing_questions(passages), seq, now)
    _add_loose(handoff.questions, replies.standing_questions(passages), seq, now + _ASIDE_REQUESTS)


def _note_state(handoff: Handoff, gist: list[str], seq: int) -> None:
    lines = [shorten(line, _STATE_LINE_CHARS) for line in gist]
    # A report opens with its result and closes with its caveats, so the middle goes first.
    cut = False
    while len(lines) > 2 and sum(map(len, lines)) > _STATE_CHARS:
        del lines[-2]
        cut = True
    if cut:
        lines[-2] += " […]"
    handoff.state = [Note(text=line, seq=seq) for line in lines]
    if handoff.requests:
        handoff.requests[-1].outcome = Note(text=one_line(" ".join(gist), _OUTCOME_CHARS), seq=seq)


def _note_progress(handoff: Handoff, gist: list[str], announced: str | None, seq: int) -> None:
    """Mid-turn there is no report yet, so the latest remarks together stand in for one."""
    remarks = [note for note in handoff.state if not note.text.startswith(_ANNOUNCED)]
    if any(note.seq < handoff.requests[-1].seq for note in remarks):
        remarks = []
    if gist:
        remarks.append(Note(text=one_line(" ".join(gist), _STATE_LINE_CHARS), seq=seq))
        handoff.requests[-1].outcome = Note(text=one_line(" ".join(gist), _OUTCOME_CHARS), seq=seq)
    if announced:
        remarks.append(Note(text=_ANNOUNCED + one_line(announced, _NOTE_CHARS), seq=seq))
    handoff.state = remarks[-_REMARKS_KEPT:]


def _unlapsed(items: list[OpenItem], request_count: int) -> list[OpenItem]:
    return [
        item for item in items if item.until_request is None or item.until_request >= request_count
    ]


def _add_notes(notes: list[Note], texts: Iterable[str], seq: int) -> None:
    for text in texts:
        notes[:] = [note for note in notes if not _same(note.text, text)][1 - _NOTES_KEPT :]
        notes.append(Note(text=one_line(text, _NOTE_CHARS), seq=seq))


def _add_loose(items: list[OpenItem], texts: Iterable[str], seq: int, until: int | None) -> None:
    for text in texts:
        if not any(_same(item.text, text) and item.until_request is None for item in items):
            items[:] = [item for item in items if not _same(item.text, text)][1 - _NOTES_KEPT :]
            items.append(OpenItem(text=one_line(text, _NOTE_CHARS), seq=seq, until_request=until))


def _same(one: str, other: str) -> bool:
    return one == other or min(share_covered(one, other), share_covered(other, one)) > 0.8
