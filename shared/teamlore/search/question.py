"""Parse a query into its terms, and the speakers and periods that it names. English only."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from teamlore.common.agent_names import AGENT_NAMES
from teamlore.common.tokens import query_terms
from teamlore.search import periods
from teamlore.search.catalog import Catalog
from teamlore.search.periods import Period

# `signals.py` gives each term one bit of a signed 64-bit integer.
MAX_TERMS = 63
_MAX_PARTS = 4
# A speaker's name has a low weight as a term, because it mostly matches greetings ("Hi Alice").
# It is not zero, because a name such as `admin` may be meant as an ordinary word.
_NAME_WEIGHT = 0.25

# A word after one of these may be a name even in lower case: "what did alice say".
_BEFORE_A_NAME = frozenset("did does has had was is by from with to and what how why".split())
# Two or more letters.
_PART_OF_A_NAME = re.compile(r"[^\W\d_]{2,}")
_POSSIBLE_NAME = re.compile(
    r"""
    (?<![\w/.-])            # not the end of a path or an identifier
    (?P<word>[^\W\d_]+)     # letters alone
    (?P<possessive>['’]s)?
    (?![\w/-]|\.\w)         # nor the start of one
    """,
    re.VERBOSE,
)
# Splits "Who owns it? Why?" and "who owns it, and why" into two questions each.
_BETWEEN_PARTS = re.compile(
    r"""
    [?;？]\s*
    | ,?\ (?:and|or)\ (?=(?:also|what|when|where|who|why|which|how)\b)
    """,
    re.VERBOSE | re.IGNORECASE,
)

# The first word of each agent's name, such as "claude".
_AGENT_WORDS = {
    agent.title.split()[0].lower() for agent in AGENT_NAMES if not agent.is_ordinary_word
}
_ASSISTANT_WORDS = ["you", "your", "agent", "assistant", *sorted(_AGENT_WORDS)]
_NAMES_THE_ASSISTANT = re.compile(
    rf"\b(?:{'|'.join(map(re.escape, _ASSISTANT_WORDS))})\b", re.IGNORECASE
)
_NAMES_THE_ASKER = re.compile(r"\b(?:I|[Mm]y|[Mm]e|[Mm]ine)\b")


@dataclass(frozen=True)
class Question:
    text: str
    # The text without the speakers' names, for the embedding model.
    topic: str
    # The terms to search for, each with its weight.
    weights: dict[str, float]
    # The terms of each question, if the text holds several.
    parts: list[list[str]]
    # The numbers in the catalog of the speakers that it names.
    speakers: list[int]
    periods: list[Period]
    asks_when: bool
    # It says "I" or "my", and not "you".
    is_about_the_asker: bool


def read_question(text: str, catalog: Catalog, now: datetime) -> Question:
    speakers, topic = _take_out_speakers(text, catalog.speakers)
    topic_terms = query_terms(topic)[:MAX_TERMS]
    names_the_asker = _NAMES_THE_ASKER.search(text) is not None
    names_the_assistant = _NAMES_THE_ASSISTANT.search(text) is not None
    return Question(
        text=text,
        topic=topic if topic_terms else text,
        weights=_weigh_terms(text, topic_terms),
        parts=_split_into_parts(topic, topic_terms),
        speakers=speakers,
        periods=periods.periods_in(text, now, _local_years(catalog.years, now)),
        asks_when=periods.asks_when(text),
        is_about_the_asker=names_the_asker and not names_the_assistant,
    )


def _local_years(utc_years: Sequence[int], now: datetime) -> Sequence[int]:
    """Add a year at each end, since around New Year a local day may lie in another than UTC's."""
    if not utc_years or not now.utcoffset():
        return utc_years
    return range(min(utc_years) - 1, max(utc_years) + 2)


def _weigh_terms(text: str, topic_terms: list[str]) -> dict[str, float]:
    """Give the topic's terms full weight, and names less, unless the text is only names."""
    weights = dict.fromkeys(topic_terms, 1.0)
    name_weight = _NAME_WEIGHT if topic_terms else 1.0
    for term in query_terms(text):
        if len(weights) < MAX_TERMS:
            weights.setdefault(term, name_weight)
    return weights


def _split_into_parts(topic: str, topic_terms: list[str]) -> list[list[str]]:
    """List the terms of each question in the topic. A single question has no parts."""
    parts = []
    for part in _BETWEEN_PARTS.split(topic):
        if terms := [term for term in query_terms(part) if term in topic_terms]:
            parts.append(terms)
    return parts[:_MAX_PARTS] if len(parts) > 1 else []


def _take_out_speakers(text: str, speakers: Sequence[str]) -> tuple[list[int], str]:
    """Return the numbers of the speakers that the text names, and the text without the names."""
    if len(speakers) < 2:
        return [], text
    speakers_by_word = _speakers_by_word(speakers)
    named = []
    between_names = []
    end_of_last_name = 0
    previous_word = ""
    for match in _POSSIBLE_NAME.finditer(text):
        word = match["word"].casefold()
        is_capitalised = match["word"][0].isupper()
        is_used_as_a_name = is_capitalised or match["possessive"] or previous_word in _BEFORE_A_NAME
        if word in speakers_by_word and is_used_as_a_name:
            named += speakers_by_word[word]
            between_names.append(text[end_of_last_name : match.start()])
            end_of_last_name = match.end()
        previous_word = word
    between_names.append(text[end_of_last_name:])
    remaining_words = "".join(between_names).split()
    return named, " ".join(remaining_words)


def _speakers_by_word(speakers: Sequence[str]) -> dict[str, list[int]]:
    """Index speakers by each part of their name. Of an e-mail address, the domain is left out."""
    by_word = defaultdict(list)
    for number, speaker in enumerate(speakers):
        name, _, _ = speaker.partition("@")
        for word in _PART_OF_A_NAME.findall(name.casefold()):
            by_word[word].append(number)
    return by_word
