"""Tell a prompt that sets a task from small talk, a reply or a routine order, by its words."""

from dataclasses import dataclass
from enum import Enum, auto

from teamlore.common.tokens import STOP_WORDS, plain_words, query_terms, terms

# Words of any conversation. They say nothing of what the work is about.
_SMALL_TALK = """
    yes yeah yep yup no nope not ok okay sure fine right wrong good great nice cool perfect better
    please thanks thank sorry hello hi hey morning bye hmm oh ah wait hold stop mind never lgtm
    let lets go ahead continue proceed carry keep going now next again once still just already yet
    maybe really actually quite instead more less most only even ever else rather briefly quick
    one two three four five six first second third last option same different another those rest
    thing things something anything everything nothing stuff way bit lot idea sense example
    ll ve re d m don doesn didn isn aren wasn won haven shouldn couldn wouldn
    get got give take put make made try use want need like think know see look say said tell mean
    meant ask show explain discuss understand sound seem help done back down over here
    """
# Words of the orders that are given every day, whatever the task is.
_ROUTINE = """
    add change check commit push pull branch run test fix file line list write read print open
    remove delete rename move update undo revert skip work error fail code create
    """
_SMALL_TALK_TERMS = frozenset(terms(_SMALL_TALK)) | frozenset(terms(" ".join(STOP_WORDS)))
_ROUTINE_TERMS = frozenset(terms(_ROUTINE))
# A prompt that opens with one of these answers the agent, or asks to be told something.
_REPLY_OPENINGS = frozenset("yes yeah yep no nope ok okay sure and but so also oh hmm".split())
_QUESTION_OPENINGS = frozenset("what how who which".split())

_MIN_TASK_TERMS = 4
_ROUTINE_WEIGHT = 0.5


class Intent(Enum):
    # Small talk or a routine order, such as "yes please" or "commit this".
    NO_SUBJECT = auto()
    # A reply, a question or a few words. It has a subject, but may not start new work.
    REMARK = auto()
    TASK = auto()


@dataclass(frozen=True)
class Prompt:
    intent: Intent
    # Its search terms, without small talk, and how much each says about its subject.
    weights: dict[str, float]


def read_prompt(text: str) -> Prompt:
    telling = [term for term in query_terms(text) if _is_telling(term)]
    weights = {term: _ROUTINE_WEIGHT if term in _ROUTINE_TERMS else 1 for term in telling}
    return Prompt(_intent(text, telling), weights)


def _is_telling(term: str) -> bool:
    is_choice = term.isdigit() and len(term) == 1
    return term not in _SMALL_TALK_TERMS and not is_choice


def _intent(text: str, telling: list[str]) -> Intent:
    if _ROUTINE_TERMS.issuperset(telling):
        return Intent.NO_SUBJECT
    opening = plain_words(text)[0]
    if opening in _REPLY_OPENINGS or opening in _QUESTION_OPENINGS:
        return Intent.REMARK
    if len(telling) < _MIN_TASK_TERMS:
        return Intent.REMARK
    return Intent.TASK
