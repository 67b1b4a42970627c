"""Distill a window with a language model.

The rules still supply files, checks, commits and the agent's own list. The model reads the prose.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from teamlore.checkpoints.handoff import Draft, Handoff, Note, OpenItem, Suggestion
from teamlore.checkpoints.rules import distiller as rules
from teamlore.checkpoints.rules.suggestions import MOST_PER_WINDOW
from teamlore.common.limits import PROMPT_CHARS
from teamlore.common.redaction import MARKER, redact
from teamlore.common.text import excerpt, one_line, storable
from teamlore.evidence.models import Event, EventRole
from teamlore.memories.keys import fingerprint, key_from_content
from teamlore.providers.chat import Chat
from teamlore.providers.structured import StructuredPrompt, asking_for

Item = TypeVar("Item", bound=Note)

# Each prompt holds one window and this much of the past, so total input grows linearly.
MOST_CARRIED_BYTES = 1_600
TURN_FRAME_BYTES = 24
_NOTES_KEPT = 12
# What the model forgets to close lapses after so many further requests.
_TODO_REQUESTS = 10
_QUESTION_REQUESTS = 1


# Small models write null for an empty list.
_NULL_IS_EMPTY = BeforeValidator(lambda value: value or [])
Numbers = Annotated[list[Annotated[int, asking_for(minimum=1)]], _NULL_IS_EMPTY]


class Claim(BaseModel):
    text: Annotated[str, asking_for(maxLength=240)]
    turns: Annotated[Numbers, asking_for(maxItems=3)] = Field(default_factory=list)


Claims = Annotated[list[Claim], _NULL_IS_EMPTY, asking_for(maxItems=5)]


class Distilled(BaseModel):
    summary: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1), asking_for(maxLength=400)
    ]
    state: Claims = Field(default_factory=list)
    decisions: Claims = Field(default_factory=list)
    todos: Claims = Field(default_factory=list)
    questions: Claims = Field(default_factory=list)
    memories: Claims = Field(default_factory=list)
    closed: Annotated[Numbers, asking_for(maxItems=12)] = Field(default_factory=list)


QUESTION = StructuredPrompt(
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


def distill(chat: Chat, previous: Handoff | None, events: Sequence[Event]) -> Draft:
    draft = rules.distill(previous, events)
    carried, open_items = _carried(previous)
    answer = QUESTION.ask(chat, carried + _turns(events))
    window, handoff = {event.seq for event in events}, draft.handoff

    state = _notes(answer.state, window)[:6]
    # A state that stops before the last request is out of date, and the last reply says more.
    if any(note.seq >= (handoff.requests[-1].seq if handoff.requests else 0) for note in state):
        handoff.state = state
    closed = [item for number, item in enumerate(open_items, 1) if number in answer.closed]
    handoff.decisions = _merged(handoff.decisions, _notes(answer.decisions, window))
    handoff.todos = _merged(
        [todo for todo in handoff.todos if todo not in closed],
        _loose(_notes(answer.todos, window), handoff.request_count + _TODO_REQUESTS),
    )
    handoff.questions = _merged(
        [question for question in handoff.questions if question not in closed],
        _loose(_notes(answer.questions, window), handoff.request_count + _QUESTION_REQUESTS),
    )
    summary = _cleaned(answer.summary, 600)
    return Draft(
        provider=chat.model.name,
        summary_short=one_line(summary, 200) or draft.summary_short,
        summary_text=f"{summary}\n\n{draft.summary_text}".strip(),
        handoff=handoff,
        suggestions=_suggestions(answer.memories, events, draft.suggestions),
    )


def _carried(previous: Handoff | None) -> tuple[str, list[OpenItem]]:
    if previous is None:
        return "", []
    text = (
        f"Objective so far: {one_line(previous.objective.text, 120)}\n"
        if previous.objective
        else ""
    )
    shown: list[OpenItem] = []
    for item in reversed([*previous.questions, *previous.todos]):
        line = f"Earlier open item {len(shown) + 1}: {one_line(item.text, 140)}\n"
        if len((text + line).encode()) <= MOST_CARRIED_BYTES:
            text += line
            shown.append(item)
    return text, shown


def _turns(events: Sequence[Event]) -> str:
    too_long = sum(len(event.content) for event in events) > PROMPT_CHARS
    share = max(PROMPT_CHARS // len(events), 80) if too_long else PROMPT_CHARS
    # One line each, so that a turn's text cannot pose as another turn.
    return "\n".join(
        f"#{event.seq} {event.role}: {' '.join(excerpt(event.content, share).split())}"
        for event in events
    )


def _supported(claims: Iterable[Claim], window: set[int]) -> list[Claim]:
    """A claim that cites nothing, or anything outside the window, is dropped."""
    cleaned = (Claim(text=_cleaned(claim.text, 400), turns=claim.turns) for claim in claims)
    distinct = {
        claim.text: claim for claim in cleaned if claim.turns and window >= set(claim.turns)
    }
    return [claim for text, claim in distinct.items() if text]


def _notes(claims: Iterable[Claim], window: set[int]) -> list[Note]:
    return [Note(text=claim.text, seq=max(claim.turns)) for claim in _supported(claims, window)]


def _loose(notes: list[Note], until_request: int) -> list[OpenItem]:
    return [OpenItem(text=note.text, seq=note.seq, until_request=until_request) for note in notes]


def _merged(by_rule: list[Item], by_model: list[Item]) -> list[Item]:
    """Where both read the same turn, the model's reading stands."""
    turns, texts = {note.seq for note in by_model}, {note.text for note in by_model}
    kept = [note for note in by_rule if note.seq not in turns and note.text not in texts]
    return sorted([*kept, *by_model], key=lambda note: note.seq)[-_NOTES_KEPT:]


def _suggestions(
    claims: Iterable[Claim], events: Sequence[Event], by_rule: list[Suggestion]
) -> list[Suggestion]:
    """A rule that a person stated stays in their own words."""
    stated = {seq for suggestion in by_rule for seq in suggestion.seqs}
    typed = {event.seq for event in events if event.role == EventRole.USER}
    found = {fingerprint(suggestion.content): suggestion for suggestion in by_rule}
    for claim in _supported(claims, {event.seq for event in events}):
        if stated.isdisjoint(claim.turns) and MARKER not in claim.text:
            confidence = 0.6 if typed.isdisjoint(claim.turns) else 0.7
            suggestion = Suggestion(
                key=key_from_content(claim.text),
                content=claim.text,
                category="note",
                candidate_type="fact",
                reason="A model read this as lasting.",
                confidence=confidence,
                stability=confidence,
                seqs=claim.turns,
            )
            found.setdefault(fingerprint(claim.text), suggestion)
    return list(found.values())[:MOST_PER_WINDOW]


def _cleaned(text: str, limit: int) -> str:
    return one_line(redact(storable(text)), limit)
