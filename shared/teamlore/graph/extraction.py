"""Find entities and relations in a text, by rule."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from string import punctuation
from typing import NamedTuple

from teamlore.common.tokens import STOP_WORDS

MAX_NAME_CHARS = 120
# The relation of two entities that share a sentence, when no known verb joins them.
MENTIONED_WITH = "mentioned_with"
_MAX_ENTITIES = 40
_MAX_TEXT_CHARS = 20_000

# Each type of relation, and a pattern for the words that state it.
_VERBS = {
    "uses": "uses?|using",
    "depends_on": "depends? on|requires?|needs",
    "calls": "calls?|talks? to",
    "imports": "imports?",
    "owns": "owns?|maintains?|leads?|manages?",
    "owned_by": "(?:owned|maintained|led|managed) by",
    "works_at": "works? (?:at|for)",
    "works_on": "work(?:s|ing)? on",
    "works_with": "works? with",
    "runs_on": "runs? (?:on|in)|(?:hosted|deployed) (?:on|in|to)",
    "part_of": "(?:defined|lives?|located|implemented) in|part of|belongs? to",
    "replaces": "replace[sd]?",
    "reads": "reads?(?: from)?",
    "writes": "writes?(?: to)?|stores?.{0,20} in",
}
# Each type is a named group, so the name of the group that matched is the type.
_VERB = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _VERBS.items()))
_NEGATION = re.compile(r"\b(?:not|never|no longer)\b|n't")

_EXTENSIONS = "py|pyi|ts|tsx|js|jsx|go|rs|rb|java|kt|c|h|cpp|cs|sql|sh|md|json|ya?ml|toml|tf|proto"
_CAPITALISED_WORD = r"[A-ZÀ-ÖØ-ÞА-Я][\w+#]+"
# Each type of entity, and the ways to write one. The first that matches decides the type.
_PATTERNS_BY_TYPE = {
    "package": [
        # @types/node
        r"@[a-z][\w-]*/[\w.-]*\w",
        # httpx, in "pip install httpx"
        r"(?:(?<=install )|(?<=package )|(?<=library ))[a-z][\w-]+",
    ],
    "person": [
        # @platform
        r"@[A-Za-z][\w-]+",
    ],
    "file": [
        # src/user.ts
        rf"[\w./-]{{1,100}}\.(?:{_EXTENSIONS})\b",
        # deploy/kubernetes/base
        r"\.?[\w-]+/[\w-]+(?:/[\w.-]*\w)+",
    ],
    "service": [
        # billing-api
        r"[a-z][a-z0-9-]{0,40}-(?:service|api|worker|db|gateway|server)\b",
        # auth service
        r"[A-Za-z][\w-]{1,40} service\b",
    ],
    "symbol": [
        # db.connect, in "db.connect()"
        r"[A-Za-z_][\w.]{0,80}(?=\(\))",
        # getUser
        r"[a-z]+(?:[A-Z][a-z0-9]+)+\b",
        # get_user
        r"[A-Za-z]+(?:_[A-Za-z0-9]+)+",
    ],
    "name": [
        # Payment Gateway, but not the "Read README" of "Read README.md"
        rf"{_CAPITALISED_WORD}(?: (?!\w+\.\w){_CAPITALISED_WORD}){{0,3}}",
    ],
}
# As in `_VERB`, each type is a named group.
_ANY_TYPE = "|".join(
    f"(?P<{name}>{'|'.join(patterns)})" for name, patterns in _PATTERNS_BY_TYPE.items()
)
_NOT_INSIDE_A_WORD = r"(?<![\w/@.-])"
_ENTITY = re.compile(f"{_NOT_INSIDE_A_WORD}(?:{_ANY_TYPE})")

# The "@" with which a prompt attaches a file, as in "@docs/setup.md".
_FILE_MENTION = re.compile(rf"(?<!\w)@(?=[\w./-]{{1,100}}\.(?:{_EXTENSIONS})\b)")
_SENTENCE_END = re.compile(r"(?<=[.!?;:])\s+|\n")
# Bullets, quotes and brackets, which can come before a sentence's first word.
_OPENING_MARKS = " -*`\"'("
# No name starts with one of these, even if it has a capital.
_COMMON_WORDS = STOP_WORDS | frozenset(
    "user users always never please use note new every no not yes ok today yesterday redacted "
    "fyi btw reminder todo "
    "monday tuesday wednesday thursday friday saturday sunday".split()
)


class NamedEntity(NamedTuple):
    name: str
    type: str

    @property
    def key(self) -> str:
        return self.name.casefold()


class Link(NamedTuple):
    """A relation between the entities that have these two keys."""

    source: str
    target: str
    type: str


class Extraction(NamedTuple):
    """The entities that one text names, by key, and the links that it states between them."""

    entities: dict[str, NamedEntity]
    links: set[Link]


class _Occurrence(NamedTuple):
    """An entity, and where in a sentence it is named."""

    entity: NamedEntity
    start: int
    end: int


def extract(text: str) -> Extraction:
    """Find the entities in a text, and link each one to the next in its sentence."""
    entities: dict[str, NamedEntity] = {}
    links: set[Link] = set()
    text = _FILE_MENTION.sub("", text[:_MAX_TEXT_CHARS])
    for sentence in _SENTENCE_END.split(text):
        if len(entities) >= _MAX_ENTITIES:
            break
        occurrences = list(islice(_find_entities(sentence), _MAX_ENTITIES))
        for occurrence in occurrences:
            entities.setdefault(occurrence.entity.key, occurrence.entity)
        for first, second in pairwise(occurrences):
            if first.entity.key != second.entity.key:
                relation = _relation_stated_by(sentence[first.end : second.start])
                links.add(Link(first.entity.key, second.entity.key, relation))
    return Extraction(entities, links)


def _relation_stated_by(words_between: str) -> str:
    if _NEGATION.search(words_between):
        return MENTIONED_WITH
    verb = _VERB.search(words_between)
    return _group_name(verb) if verb else MENTIONED_WITH


def _find_entities(sentence: str) -> Iterator[_Occurrence]:
    for match in _ENTITY.finditer(sentence):
        entity_type = _group_name(match)
        name = match[0]
        if entity_type in ("name", "package", "service"):
            name = _drop_leading_common_words(name)
        # "The", "the service" and the "is" of "package is" have no name left.
        if name in ("", "service") or len(name) > MAX_NAME_CHARS:
            continue
        if entity_type == "name" and _is_plain_first_word(sentence, match):
            continue
        yield _Occurrence(NamedEntity(name, entity_type), match.start(), match.end())


def _drop_leading_common_words(name: str) -> str:
    words = name.split()
    while words and words[0].lower() in _COMMON_WORDS:
        del words[0]
    return " ".join(words)


def _is_plain_first_word(sentence: str, match: re.Match[str]) -> bool:
    """Say whether the word has a capital only because it opens the sentence.

    It counts as a name if a known verb follows, as in "Billing depends on Redis".
    """
    word = match[0]
    opens_sentence = not sentence[: match.start()].strip(_OPENING_MARKS)
    is_one_title_case_word = " " not in word and word.istitle()
    if not opens_sentence or not is_one_title_case_word:
        return False
    rest = sentence[match.end() :].lstrip()
    # "is" may come before the verb, as in "Billing is owned by Platform".
    if _VERB.match(rest.removeprefix("is ")) is None:
        return True
    # A bare verb needs a plural subject. So "Good call" and "Then use Redis" have none.
    is_bare_verb = not rest.split()[0].rstrip(punctuation).endswith(("s", "ed"))
    return is_bare_verb and not word.endswith("s")


def _group_name(match: re.Match[str]) -> str:
    assert match.lastgroup is not None
    return match.lastgroup
