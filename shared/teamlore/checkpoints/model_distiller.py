"""Distill a window with a language model.

The rules still supply files, checks, commits and the agent's to-do list. The model reads the prose.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from teamlore.checkpoints.handoff import (
    SHORT_SUMMARY_CHARS,
    Draft,
    Handoff,
    Note,
    OpenItem,
    Suggestion,
)
from teamlore.checkpoints.rules import assistant_turns, excerpts
from teamlore.checkpoints.rules import distiller as rules
from teamlore.checkpoints.rules.notes import NOTE_CHARS, NOTES_KEPT, AnyNote
from teamlore.checkpoints.rules.prose import lines_of, passages_of
from teamlore.checkpoints.rules.suggestions import MAX_SUGGESTIONS, still_meant
from teamlore.common.limits import PROMPT_CHARS
from teamlore.common.redaction import MARKER, redact
from teamlore.common.text import excerpt, one_line, storable
from teamlore.evidence import withdrawals
from teamlore.evidence.models import Event, EventRole
from teamlore.memories.keys import fingerprint, key_from_content
from teamlore.providers.chat import Chat
from teamlore.providers.structured import StructuredPrompt, asking_for

# The maximum size of the recap of earlier windows. It keeps a session's total input linear.
MAX_RECAP_BYTES = 1_600
# The maximum size of the label before each turn in a prompt, such as "#12 assistant: ".
TURN_FRAME_BYTES = 24
_RECAP_OBJECTIVE_CHARS = 120
_RECAP_ITEM_CHARS = 140
_MIN_TURN_CHARS = 80

_SUMMARY_CHARS = 600
_STATE_LINES = 6
# An item that the model never closes expires after this many further requests.
_TODO_LIFETIME_REQUESTS = 10
_QUESTION_LIFETIME_REQUESTS = 1
# How far a suggested memory is trusted, by whether it cites a turn that a person typed.
_CONFIDENCE_FROM_PERSON = 0.7
_CONFIDENCE_FROM_AGENT = 0.6

# Small models write null for an empty list.
_NULL_IS_EMPTY = BeforeValidator(lambda value: value or [])
Numbers = Annotated[list[Annotated[int, asking_for(minimum=1)]], _NULL_IS_EMPTY]


class Claim(BaseModel):
    """A sentence of the model's, and the numbers of the turns that show it."""

    text: Annotated[str, asking_for(maxLength=240)]
    turns: Annotated[Numbers, asking_for(maxItems=3)] = Field(default_factory=list)


Claims = Annotated[list[Claim], _NULL_IS_EMPTY, asking_for(maxItems=5)]


class Distilled(BaseModel):
    """A model's reply about a window. The prompt below explains each field."""

    summary: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1), asking_for(maxLength=400)
    ]
    state: Claims = Field(default_factory=list)
    decisions: Claims = Field(default_factory=list)
    todos: Claims = Field(default_factory=list)
    questions: Claims = Field(default_factory=list)
    memories: Claims = Field(default_factory=list)
    closed: Annotated[Numbers, asking_for(maxItems=12)] = Field(default_factory=list)


DISTILL_PROMPT = StructuredPrompt(
    "You write the handoff of a coding session for the next agent. Each turn starts with its "
    "number. Reply with one JSON object, in the session's language:\n"
    "summary: one or two sentences on what these turns did.\n"
    "state: where the work stands. decisions: choices made, with the reason. todos: work still "
    "open. questions: unanswered ones. memories: at most 3 facts or rules that will hold for "
    "months in this repo; usually none.\n"
    'These five are lists of {"text": one sentence, "turns": [numbers of the turns that show it]}. '
    "Use [] when there is nothing. Invent nothing.\n"
    "closed: numbers of the earlier open items that these turns finished.",
    Distilled,
)


class _Recap(NamedTuple):
    """What a prompt says about earlier windows."""

    text: str
    # The open items that the text lists, by their number in it.
    open_items: dict[int, OpenItem]


def distill(chat: Chat, previous: Handoff | None, events: Sequence[Event]) -> Draft:
    """Draft a window's checkpoint by rule, and merge the model's reply into it."""
    draft = rules.distill(previous, events)
    recap = _recap(previous)
    events = withdrawals.standing(events)
    reply = DISTILL_PROMPT.ask(chat, recap.text + _format_turns(events))

    closed_items = [item for number, item in recap.open_items.items() if number in reply.closed]
    _apply_reply(draft.handoff, reply, events, closed_items)
    summary = _clean(reply.summary, _SUMMARY_CHARS)
    return Draft(
        provider=chat.model.name,
        summary_short=one_line(summary, SHORT_SUMMARY_CHARS) or draft.summary_short,
        summary_text=f"{summary}\n\n{draft.summary_text}".strip(),
        handoff=draft.handoff,
        suggestions=_merge_suggestions(draft.suggestions, reply.memories, events),
    )


def _recap(previous: Handoff | None) -> _Recap:
    """Restate the objective, and as many open items as fit: to-dos first, and the newest first."""
    if previous is None:
        return _Recap("", {})
    text = ""
    if previous.objective:
        objective = one_line(previous.objective.text, _RECAP_OBJECTIVE_CHARS)
        text = f"Objective so far: {objective}\n"

    open_items: dict[int, OpenItem] = {}
    for item in reversed(previous.questions + previous.todos):
        number = len(open_items) + 1
        line = f"Earlier open item {number}: {one_line(item.text, _RECAP_ITEM_CHARS)}\n"
        if len((text + line).encode()) <= MAX_RECAP_BYTES:
            text += line
            open_items[number] = item
    return _Recap(text, open_items)


def _format_turns(events: Sequence[Event]) -> str:
    """Write the turns for the prompt. If they are too long together, each gets an equal share."""
    chars_each = PROMPT_CHARS
    if sum(len(event.content) for event in events) > PROMPT_CHARS:
        chars_each = max(PROMPT_CHARS // len(events), _MIN_TURN_CHARS)
    lines = []
    for event in events:
        # One line each, so that a turn's text cannot pose as another turn.
        text = " ".join(excerpt(event.content, chars_each).split())
        lines.append(f"#{event.seq} {event.role}: {text}")
    return "\n".join(lines)


def _apply_reply(
    handoff: Handoff, reply: Distilled, events: Sequence[Event], closed_items: list[OpenItem]
) -> None:
    """Merge the model's notes into the handoff that the rules made."""
    state = excerpts.without_withdrawn(handoff, _as_notes(reply.state, events))[:_STATE_LINES]
    last_request_seq = handoff.requests[-1].seq if handoff.requests else 0
    # Use the model's state only if it covers the last request. Otherwise keep that of the rules.
    if any(note.seq >= last_request_seq for note in state):
        handoff.state = state
        excerpts.replace_written_state(handoff, state)

    decisions = excerpts.without_withdrawn(handoff, _as_notes(reply.decisions, events))
    handoff.decisions = _merge_notes(handoff.decisions, decisions)
    excerpts.add_written_decisions(handoff, decisions)

    open_todos = [todo for todo in handoff.todos if todo not in closed_items]
    new_todos = _as_open_items(reply.todos, events, handoff.request_count + _TODO_LIFETIME_REQUESTS)
    handoff.todos = _merge_notes(open_todos, new_todos)

    open_questions = [question for question in handoff.questions if question not in closed_items]
    new_questions = _as_open_items(
        reply.questions, events, handoff.request_count + _QUESTION_LIFETIME_REQUESTS
    )
    handoff.questions = _merge_notes(open_questions, new_questions)
    _check_against_later_turns(handoff, events)


def _check_against_later_turns(handoff: Handoff, events: Sequence[Event]) -> None:
    """Drop what the model took from a turn that a later one of the window answers or finishes."""
    for event in events:
        if event.role == EventRole.ASSISTANT:
            passages = passages_of(lines_of(event.content))
            assistant_turns.close_finished_todos(handoff, passages, event.seq)
    last_request_seq = handoff.requests[-1].seq if handoff.requests else 0
    handoff.questions = [
        question
        for question in handoff.questions
        if question.seq >= last_request_seq or question.seq < events[0].seq
    ]


def _valid_claims(claims: Iterable[Claim], events: Sequence[Event]) -> list[Claim]:
    """Clean the claims. Drop repeats, and any that cite no turn that stands in the window."""
    window_seqs = {event.seq for event in still_meant(events)}
    by_text = {}
    for claim in claims:
        text = _clean(claim.text, NOTE_CHARS)
        if text and claim.turns and window_seqs.issuperset(claim.turns):
            by_text[text] = Claim(text=text, turns=claim.turns)
    return list(by_text.values())


def _as_notes(claims: Iterable[Claim], events: Sequence[Event]) -> list[Note]:
    return [Note(text=claim.text, seq=max(claim.turns)) for claim in _valid_claims(claims, events)]


def _as_open_items(
    claims: Iterable[Claim], events: Sequence[Event], until_request: int
) -> list[OpenItem]:
    return [
        OpenItem(text=note.text, seq=note.seq, until_request=until_request)
        for note in _as_notes(claims, events)
    ]


def _merge_notes(by_rule: list[AnyNote], by_model: list[AnyNote]) -> list[AnyNote]:
    """Merge two lists of notes in order of turns. For the same turn or text, the model's wins."""
    model_seqs = {note.seq for note in by_model}
    model_texts = {note.text for note in by_model}
    kept = [note for note in by_rule if note.seq not in model_seqs and note.text not in model_texts]
    merged = sorted(kept + by_model, key=lambda note: note.seq)
    return merged[-NOTES_KEPT:]


def _merge_suggestions(
    by_rule: list[Suggestion], claims: Iterable[Claim], events: Sequence[Event]
) -> list[Suggestion]:
    """Add the model's suggestions to the rules', unless they cite a turn that the rules used."""
    suggestions = {}
    rule_seqs = set()
    for suggestion in by_rule:
        suggestions[fingerprint(suggestion.content)] = suggestion
        rule_seqs.update(suggestion.seqs)

    person_seqs = {event.seq for event in events if event.role == EventRole.USER}
    for claim in _valid_claims(claims, events):
        has_redacted_secret = MARKER in claim.text
        if rule_seqs.isdisjoint(claim.turns) and not has_redacted_secret:
            suggestions.setdefault(fingerprint(claim.text), _as_suggestion(claim, person_seqs))
    return list(suggestions.values())[:MAX_SUGGESTIONS]


def _as_suggestion(claim: Claim, person_seqs: set[int]) -> Suggestion:
    cites_a_person = any(seq in person_seqs for seq in claim.turns)
    confidence = _CONFIDENCE_FROM_PERSON if cites_a_person else _CONFIDENCE_FROM_AGENT
    return Suggestion(
        key=key_from_content(claim.text),
        content=claim.text,
        category="note",
        candidate_type="fact",
        reason="A model read this as lasting.",
        confidence=confidence,
        stability=confidence,
        seqs=claim.turns,
    )


def _clean(text: str, limit: int) -> str:
    """Make a model's text fit to store: on one line, and without secrets."""
    return one_line(redact(storable(text)), limit)
