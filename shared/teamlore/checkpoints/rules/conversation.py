"""Apply turns to a handoff one at a time, so the result does not depend on where windows end."""

from collections.abc import Iterable

from teamlore.checkpoints.handoff import Handoff, Note, UserRequest
from teamlore.checkpoints.rules import activity, assistant_turns, notes, prompts
from teamlore.checkpoints.rules.prose import is_question, lines_of, share_covered
from teamlore.common import facts
from teamlore.evidence.models import Event, EventRole

_MAX_REQUESTS = 8
_MAX_REQUEST_SEQS = 100
_REQUEST_CHARS = 700


def continue_from(previous: Handoff | None) -> Handoff:
    """Return a copy of the previous handoff, or an empty one, to apply further turns to."""
    return previous.model_copy(deep=True) if previous else Handoff()


def fold(previous: Handoff | None, events: Iterable[Event]) -> Handoff:
    """Return the handoff as it stands after these events."""
    handoff = continue_from(previous)
    for event in events:
        apply_event(handoff, event)
    return handoff


def apply_event(handoff: Handoff, event: Event) -> None:
    """Update the handoff in place with the session's next event."""
    details = event.details or {}
    activity.note_commit(handoff, details.get("commit"))
    if event.role == EventRole.USER:
        _apply_prompt(handoff, event.content, event.seq)
    elif event.role == EventRole.ASSISTANT and details.get("proposal"):
        assistant_turns.apply_proposal(handoff, event)
    elif event.role == EventRole.ASSISTANT:
        assistant_turns.apply_reply(handoff, event)
    elif fact := facts.fact_in(details):
        # "typed" marks a command that the person typed, and not one that the agent ran.
        by_person = bool(details.get("typed"))
        _apply_fact(handoff, fact, event.seq, by_person=by_person)
    activity.note_checkout(handoff, details)


def _apply_prompt(handoff: Handoff, message: str, seq: int) -> None:
    handoff.request_seqs = [*handoff.request_seqs, seq][-_MAX_REQUEST_SEQS:]
    lines = lines_of(message)
    text = prompts.request_text(message, lines, _REQUEST_CHARS)
    if not text or prompts.asks_nothing(text):
        return
    if handoff.requests and prompts.retracts(text):
        # "Scrap that" takes back the decisions made since the last request.
        handoff.decisions = notes.before(handoff.decisions, handoff.requests[-1].seq)
    if handoff.objective is None and prompts.states_a_goal(text):
        handoff.objective = Note(text=text, seq=seq)
    if handoff.questions and prompts.is_approval(text):
        text = f"{text} (in answer to: {handoff.questions[-1].text})"
    _start_request(handoff, UserRequest(text=text, seq=seq))

    notes.add_open_items(handoff.todos, prompts.todos(lines), seq, until_request=None)
    statements = prompts.statements(message, lines)
    quotes = [f"The user said: {statement.quote}" for statement in statements]
    notes.add_quotes(handoff.decisions, quotes, seq)


def _start_request(handoff: Handoff, request: UserRequest) -> None:
    handoff.requests.append(request)
    handoff.requests = handoff.requests[-_MAX_REQUESTS:]
    handoff.request_count += 1
    handoff.mid_turn = True
    handoff.stopped = False
    handoff.unanswered_plan = None
    handoff.todos = notes.without_lapsed(handoff.todos, handoff.request_count)
    handoff.questions = notes.without_lapsed(handoff.questions, handoff.request_count)


def _apply_fact(handoff: Handoff, fact: facts.Fact, seq: int, *, by_person: bool) -> None:
    if isinstance(fact, facts.SlashCommand):
        _apply_prompt(handoff, fact.name, seq)
        return
    if isinstance(fact, facts.Stopped):
        handoff.stopped = True
        _withdraw_requests(handoff, fact.withdrawn_requests)
        return

    if isinstance(fact, facts.FileChanged) and not handoff.files:
        _replace_question_objective(handoff)
    if isinstance(fact, facts.Answered):
        _apply_answer(handoff, fact, seq)
    activity.apply_fact(handoff, fact, seq)
    # Any other activity means that work has resumed. An update of the to-do list, or a command that
    # the person typed, can follow the final reply.
    if not isinstance(fact, facts.PlanSet) and not by_person:
        handoff.mid_turn = True


def _apply_answer(handoff: Handoff, answer: facts.Answered, seq: int) -> None:
    notes.add_notes(handoff.decisions, [str(answer)], seq)
    # An answer in a dialog closes questions just as a new prompt would.
    handoff.questions = notes.without_lapsed(handoff.questions, handoff.request_count + 1)
    handoff.unanswered_plan = None
    if answer.accepted_plan:
        handoff.accepted_plan = facts.plan_key(answer.accepted_plan)


def _replace_question_objective(handoff: Handoff) -> None:
    """If the objective is a question, replace it with an unrelated request that led to an edit."""
    objective = handoff.objective
    if objective is None or not is_question(objective.text) or not handoff.requests:
        return
    request = handoff.requests[-1]
    is_unrelated = share_covered(objective.text, by=request.text) == 0
    if is_unrelated and prompts.states_a_goal(request.text):
        handoff.objective = Note(text=request.text, seq=request.seq)


def _withdraw_requests(handoff: Handoff, count: int) -> None:
    """Forget the last requests and what was said since. Files stay changed, so they stay listed."""
    # A handoff that was stored without `request_seqs` has only its requests.
    request_seqs = sorted({*handoff.request_seqs, *(request.seq for request in handoff.requests)})
    if count == 0 or not request_seqs:
        return
    seq = min(request_seqs[-count:])
    handoff.request_seqs = [earlier for earlier in request_seqs if earlier < seq]
    handoff.requests = notes.before(handoff.requests, seq)
    handoff.state = notes.before(handoff.state, seq)
    handoff.decisions = notes.before(handoff.decisions, seq)
    handoff.findings = notes.before(handoff.findings, seq)
    handoff.todos = notes.before(handoff.todos, seq)
    handoff.questions = notes.before(handoff.questions, seq)
    if handoff.objective and handoff.objective.seq >= seq:
        handoff.objective = None
    if handoff.plan_seq >= seq:
        handoff.plan = []
    handoff.mid_turn = False
