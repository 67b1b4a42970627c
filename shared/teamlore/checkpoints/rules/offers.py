"""Work out what a short answer, such as "yes" or "2 and 3", refers to."""

import re
from collections.abc import Iterable

from teamlore.checkpoints.handoff import Offer
from teamlore.checkpoints.rules import prompts
from teamlore.checkpoints.rules.prose import MAX_READ_CHARS, lines_of, phrase, with_stop
from teamlore.common.text import excerpt, one_line

_QUESTION_CHARS = 240
_OPTION_CHARS = 130
# A longer prompt says for itself what it wants.
_MAX_ANSWER_WORDS = 9

# Examples: "2. Simulate the hook", "### Option B: Ask once", "**3)** Do nothing"
_OPTION = re.compile(
    r"^(?P<marks>[#*\- ]{0,8})(?P<word>(?i:option|approach) )?(?P<label>[1-9A-E])[.):]\** +"
    r"(?P<text>\S.*)",
    re.MULTILINE,
)
_AGREES = phrase(
    r"\W*(?:y|yes|yeah|yep|yup|ok|okay|sure|approved?|agreed|lgtm|sounds good|proceed|go ahead"
    r"|go for it|please do|(?:let'?s )?(?:do|fix|implement) (?:it|that|this|both|them|all))\b"
)
_ASKS_TO_CHOOSE = phrase(r"^which\b|\b(?:either|options?)\b")
_SAYS_YES = phrase(r"\W*(?:yes|yeah|yep)\b")
# A number or a letter that stands by itself. A lower-case "a" is an article.
_LABEL = re.compile(r"(?<![\w./#-])(?:[1-9]|[A-E]|(?<=ption )[a-e])(?![\w/-]|\.\w)")
_ORDINALS = {"first": "1", "second": "2", "third": "3", "fourth": "4"}
# All that an answer may say beside the labels. "Wait 5 seconds" picks no option.
_PICKING_WORDS = frozenset(
    "y yes yeah yep ok okay sure please let s lets us do go with for the fix implement try use "
    "take pick i d like prefer think want option options approach and then first too also only "
    "just now next is it seems to be right one best good fine sounds".split()
)


def offer_in(reply: str, question: str) -> Offer:
    """Note a reply's numbered options, and the question or the advice that it ends with."""
    return Offer(question=one_line(question, _QUESTION_CHARS), options=_options_in(reply))


def referent(answer: str, offer: Offer) -> str:
    """Say what a prompt answers, or nothing if it needs no such help."""
    if len(answer.split()) > _MAX_ANSWER_WORDS:
        return ""
    for ordinal, number in _ORDINALS.items():
        answer = answer.replace(f"the {ordinal}", number)
    labels = [label.upper() for label in _LABEL.findall(answer)]
    other_words = set(re.findall(r"\w+", _LABEL.sub("", answer).lower()))
    if labels and other_words <= _PICKING_WORDS and set(labels) <= offer.options.keys():
        return _listed(labels, offer.options)
    if _AGREES.match(answer) or prompts.says_no(answer):
        return offer.question
    return ""


def agreed_to(prompt: str, offer: Offer) -> str:
    """Return the question that a prompt of any length begins by saying yes to."""
    return offer.question if _SAYS_YES.match(prompt) else ""


def with_options(question: str, reply: str) -> str:
    """Add a reply's numbered options to a question that asks to choose among them."""
    options = _options_in(reply) if _ASKS_TO_CHOOSE.search(question) else {}
    if not options:
        return question
    return f"{question} Options: {_listed(options, options)}"


def _listed(labels: Iterable[str], options: dict[str, str]) -> str:
    return " ".join(f"{label}. {with_stop(options[label])}" for label in labels)


def _options_in(reply: str) -> dict[str, str]:
    """Read the reply's last numbered list. One that calls its items options is preferred."""
    matches = list(_OPTION.finditer(excerpt(reply, MAX_READ_CHARS)))
    named = [match for match in matches if match["word"]]
    headings = [match for match in matches if "#" in match["marks"]]
    options: dict[str, str] = {}
    for match in named or headings or matches:
        if match["label"] in ("1", "A"):
            options = {}
        for line in lines_of(match["text"]):
            options[match["label"]] = one_line(line.text.rstrip(":"), _OPTION_CHARS)
    return options
