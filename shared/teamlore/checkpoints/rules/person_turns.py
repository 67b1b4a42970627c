"""Apply a person's prompts, and their answers in the agent's dialogs, to a handoff."""

from collections.abc import Sequence

from teamlore.checkpoints.handoff import Goal, Handoff, Offer, UserRequest, Voice
from teamlore.checkpoints.rules import (
    cutting,
    excerpts,
    forgetting,
    goals,
    notes,
    offers,
    plans,
    prompts,
    prose,
)
from teamlore.checkpoints.rules import prompt_patterns as patterns
from teamlore.checkpoints.rules.cutting import Piece
from teamlore.checkpoints.rules.prompts import Statement
from teamlore.checkpoints.rules.prose import Line, lines_of
from teamlore.common import facts
from teamlore.common.text import one_line

_MAX_REQUESTS = 8
_MAX_REQUEST_SEQS = 100
_REQUEST_CHARS = 700
_GOAL_CHARS = 360
# People seldom type more than this. Of a longer prompt, only the start is taken as their own.
_MAX_TYPED_PIECES = 3
_PLAN_TITLE_CHARS = 70
# A shorter reason for stopping the agent needs what it was about to do.
_MIN_CLEAR_WORDS = 10
_ANNOUNCEMENT_CHARS = 120
_REFUSAL = "no."


def apply_prompt(handoff: Handoff, message: str, seq: int) -> None:
    handoff.request_seqs = [*handoff.request_seqs, seq][-_MAX_REQUEST_SEQS:]
    lines = lines_of(message)
    text = prompts.request_text(message, lines, _REQUEST_CHARS)
    if not text or prompts.asks_nothing(text):
        return
    if not handoff.mid_turn:
        excerpts.note_that_reply_closed(handoff)
    _apply_objections(handoff, text)

    states_a_rule = any(statement.durable for statement in prompts.statements(message, lines))
    referent = "" if states_a_rule else offers.referent(text, handoff.offer)
    agreed_to = offers.agreed_to(text, handoff.offer)
    request = _start_request(handoff, text, seq)
    if plans.CARRIED_PLAN.match(message):
        request.text = f"Implement the plan: {plans.apply_carried(handoff, message, seq)}"
    elif referent:
        request.text = f"{text} (in answer to: {referent})"
        if not prompts.is_chore(f"{text} {referent}"):
            excerpts.add(handoff, [Piece(request.text)], Voice.PERSON, seq)
            goals.add(handoff, Goal(text=request.text, seq=seq))
    elif not prompts.is_chore(text):
        _note_todos(handoff, lines, seq)
        sentences = _note_words(handoff, message, seq, agreed_to)
        goal = cutting.gist_of_prompt(sentences, _GOAL_CHARS)
        if prompts.states_a_goal(goal):
            goals.add(handoff, Goal(text=goal, seq=seq, is_opening=_is_opening(handoff, text)))


def apply_answer(handoff: Handoff, answer: facts.Answered, seq: int) -> None:
    # An answer in a dialog closes questions just as a new prompt would.
    handoff.questions = notes.without_lapsed(handoff.questions, handoff.request_count + 1)
    handoff.unanswered_plan = None
    handoff.offer = Offer()
    reason = answer.answer.removeprefix(_REFUSAL).strip()
    if answer.accepted_plan:
        plans.apply_acceptance(handoff, answer.accepted_plan)
    elif answer.question.startswith(facts.PLAN_QUESTION):
        _apply_refused_plan(handoff, answer.question, reason, seq)
    elif answer.question == facts.TOOL_QUESTION:
        _apply_refused_call(handoff, reason, seq)
    else:
        _note_decision(handoff, str(answer), seq)
    handoff.announced = None


def _apply_objections(handoff: Handoff, text: str) -> None:
    """Drop what a prompt takes back, disputes or turns down."""
    if prompts.retracts(text):
        forgetting.forget_last_request(handoff)
    if prompts.corrects(text, was_asked=bool(handoff.questions)):
        excerpts.withdraw(handoff, text)
    if handoff.unanswered_plan and prompts.says_no(text):
        excerpts.drop_proposed_plan(handoff)
    for sentence in filter(prompts.lifts_a_rule, prose.sentences(text)):
        forgetting.lift_rule(handoff, sentence)


def _is_opening(handoff: Handoff, text: str) -> bool:
    """Say whether the last request had only slash commands before it, or its own first draft."""
    if handoff.request_count > len(handoff.requests):
        return False
    earlier_texts = [request.text for request in handoff.requests[:-1]]
    return all(
        earlier.startswith("/") or text.startswith(earlier[:-1]) for earlier in earlier_texts
    )


def _start_request(handoff: Handoff, text: str, seq: int) -> UserRequest:
    request = UserRequest(text=text, seq=seq)
    handoff.requests = [*handoff.requests, request][-_MAX_REQUESTS:]
    handoff.request_count += 1
    handoff.mid_turn = True
    handoff.stopped = False
    handoff.announced = None
    handoff.unanswered_plan = None
    handoff.offer = Offer()
    handoff.todos = notes.without_lapsed(handoff.todos, handoff.request_count)
    handoff.questions = notes.without_lapsed(handoff.questions, handoff.request_count)
    return request


def _note_todos(handoff: Handoff, lines: Sequence[Line], seq: int) -> None:
    """Keep what is put off until it is done. "We still need to…" may be meant for now."""
    is_put_off = any(patterns.PUTS_OFF.search(line.text) for line in lines)
    until_request = None if is_put_off else handoff.request_count + notes.TODO_LIFETIME_REQUESTS
    notes.add_open_items(handoff.todos, prompts.todos(lines), seq, until_request=until_request)


def _note_words(handoff: Handoff, message: str, seq: int, agreed_to: str = "") -> list[str]:
    """Keep a message's rules as decisions, and the rest of it as excerpts. Return the rest."""
    lines = lines_of(message)
    statements = list(prompts.statements(message, lines))
    quotes = [notes.QUOTE_LABEL + statement.quote for statement in statements]
    earlier_decisions = {note.text for note in handoff.decisions}
    notes.add_quotes(handoff.decisions, quotes, seq)
    excerpts.drop_decisions(handoff, earlier_decisions - {note.text for note in handoff.decisions})
    excerpts.add(handoff, [Piece(quote, is_decision=True) for quote in quotes], Voice.PERSON, seq)

    sentences = [
        sentence
        for sentence in cutting.sentences_of_prompt(message)
        if not any(_quotes(statement, sentence) for statement in statements)
    ]
    pieces = cutting.pieces_of_prompt(sentences, lines)
    if pieces and agreed_to:
        pieces[0] = Piece(f"{pieces[0].text} (in answer to: {agreed_to})")
    if len(pieces) <= _MAX_TYPED_PIECES:
        excerpts.add(handoff, pieces, Voice.PERSON, seq)
    else:
        excerpts.add(handoff, pieces[:1], Voice.PERSON, seq)
        excerpts.add(handoff, pieces[1:], Voice.PASTED, seq)
    return sentences


def _quotes(statement: Statement, sentence: str) -> bool:
    return statement.text in sentence or sentence in statement.quote


def _apply_refused_plan(handoff: Handoff, question: str, reason: str, seq: int) -> None:
    start = plans.proposed_title(handoff) or question.removeprefix(facts.PLAN_QUESTION)
    excerpts.drop_proposed_plan(handoff)
    # With no reason it says little: closing the dialog to type a prompt is logged like this too.
    if reason:
        title = one_line(start, _PLAN_TITLE_CHARS)
        notes.add_notes(
            handoff.decisions, [f'The user sent back the plan "{title}": {reason}'], seq
        )
        piece = Piece(f'(sending back the plan "{title}") {reason}')
        excerpts.add(handoff, [piece], Voice.PERSON, seq)


def _apply_refused_call(handoff: Handoff, reason: str, seq: int) -> None:
    if prompts.corrects(reason):
        excerpts.withdraw(handoff, reason)
    announced = handoff.next_move
    if announced and len(reason.split()) < _MIN_CLEAR_WORDS:
        announcement = one_line(announced.text, _ANNOUNCEMENT_CHARS)
        piece = Piece(f"{reason} (stopping the agent at: {announcement})")
        excerpts.add(handoff, [piece], Voice.PERSON, seq)
    else:
        _note_words(handoff, reason, seq)


def _note_decision(handoff: Handoff, text: str, seq: int) -> None:
    notes.add_notes(handoff.decisions, [text], seq)
    excerpts.add(handoff, [Piece(handoff.decisions[-1].text, is_decision=True)], Voice.PERSON, seq)
