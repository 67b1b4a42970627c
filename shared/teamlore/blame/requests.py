"""Say what a person had asked for when an edit was made."""

from sqlalchemy import or_, select

from teamlore.checkpoints.handoff import Handoff, Offer
from teamlore.checkpoints.rules import assistant_turns, cutting, offers, plans, prompts, prose
from teamlore.common import facts
from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.evidence.models import IS_KEPT, Event, EventRole

_REQUEST_CHARS = 400
_TITLE_CHARS = 120
_MAX_PROMPTS_READ = 12
# A shorter prompt, such as "try again", needs the request before it.
_MIN_CLEAR_WORDS = 4
_REFUSAL = "no."
# How the turns start in which a person asks for something without typing a prompt.
_DIALOG_OPENINGS = (facts.PLAN_QUESTION, facts.TOOL_QUESTION, str(facts.SlashCommand(name="/")))


def behind(tx: Tx, edit: Event) -> str:
    """Quote the last request before an edit. One such as "go on" gives way to an earlier one."""
    is_dialog = or_(*(Event.content.startswith(opening) for opening in _DIALOG_OPENINGS))
    turns = (
        select(Event)
        .where(Event.session_id == edit.session_id, Event.seq < edit.seq, IS_KEPT)
        .where((Event.role == EventRole.USER) | ((Event.role == EventRole.TOOL) & is_dialog))
        .order_by(Event.seq.desc())
        .limit(_MAX_PROMPTS_READ)
    )
    unclear = ""
    for turn in tx.scalars(turns).all():
        text = _prompt(tx, turn) if turn.role == EventRole.USER else _dialog(tx, turn)
        if not text or prompts.asks_nothing(text):
            continue
        is_chore = prompts.is_chore(text) and not text.startswith("/")
        if not is_chore and len(text.split()) >= _MIN_CLEAR_WORDS:
            is_worth_adding = unclear and not prompts.is_chore(unclear)
            return f"{unclear} (after: {text})" if is_worth_adding else text
        unclear = unclear or text
    return unclear


def _prompt(tx: Tx, turn: Event) -> str:
    if plans.CARRIED_PLAN.match(turn.content):
        return _naming_plan(plans.CARRIED_PLAN.sub("", turn.content, count=1))
    text = one_line(turn.content, _REQUEST_CHARS + 1)
    if len(turn.content) > _REQUEST_CHARS:
        text = cutting.gist_of_prompt(cutting.sentences_of_prompt(turn.content), _REQUEST_CHARS)

    reply = _reply_before(tx, turn)
    if reply is None:
        return text
    if _is_proposal(reply):
        return _naming_plan(reply.content) if prompts.is_approval(text) else text
    handoff = Handoff()
    assistant_turns.apply_reply(handoff, reply)
    referent = _referent(text, handoff.offer)
    return f"{text} (in answer to: {referent})" if referent else text


def _referent(prompt: str, offer: Offer) -> str:
    # As in "3, but on by default".
    opening, _, _ = prompt.partition(",")
    picked = offers.referent(opening, offer) if opening.upper() in offer.options else ""
    if referent := picked or offers.referent(prompt, offer) or offers.agreed_to(prompt, offer):
        return referent
    is_unclear = len(prompt.split()) < _MIN_CLEAR_WORDS and not prompts.is_chore(prompt)
    return offer.question if is_unclear else ""


def _dialog(tx: Tx, turn: Event) -> str:
    fact = facts.fact_in(turn.details)
    if isinstance(fact, facts.SlashCommand):
        return fact.name
    if not isinstance(fact, facts.Answered):
        return ""
    if fact.accepted_plan:
        reply = _reply_before(tx, turn)
        return _naming_plan(reply.content if reply and _is_proposal(reply) else fact.accepted_plan)
    if fact.answer.startswith(_REFUSAL):
        return one_line(fact.answer.removeprefix(_REFUSAL), _REQUEST_CHARS)
    return ""


def _naming_plan(plan: str) -> str:
    handoff = Handoff()
    plans.apply_proposal(handoff, plan, seq=1)
    title = plans.proposed_title(handoff) or " ".join(prose.sentences(plan)[:1])
    return f"Implement the plan: {one_line(title, _TITLE_CHARS)}"


def _reply_before(tx: Tx, turn: Event) -> Event | None:
    """Return the agent's reply that a turn answers. There is none if a prompt came between."""
    spoken = select(Event).where(
        Event.session_id == turn.session_id,
        Event.seq < turn.seq,
        Event.role != EventRole.TOOL,
        IS_KEPT,
    )
    last = tx.scalar(spoken.order_by(Event.seq.desc()).limit(1))
    return last if last and last.role == EventRole.ASSISTANT else None


def _is_proposal(reply: Event) -> bool:
    return (reply.details or {}).get("proposal") is True
