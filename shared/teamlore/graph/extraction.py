"""Find entities and relations in a text, by rule."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from teamlore.common.tokens import STOP_WORDS

_LONGEST_NAME = 120
_MOST_ENTITIES = 40
_READ_CHARS = 20_000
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
_VERB = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _VERBS.items()))
_EXTENSIONS = "py|pyi|ts|tsx|js|jsx|go|rs|rb|java|kt|c|h|cpp|cs|sql|sh|md|json|ya?ml|toml|tf|proto"
_ENTITY = re.compile(
    r"(?<![\w/@.-])(?:"
    r"(?P<package>@[a-z][\w-]*/[\w.-]*\w|(?:(?<=install )|(?<=package )|(?<=library ))"
    r"(?!the |an? |it\b)[a-z][\w-]+)"
    r"|(?P<person>@[A-Za-z][\w-]+)"
    rf"|(?P<file>[\w./-]{{1,100}}\.(?:{_EXTENSIONS})\b|\.?[\w-]+/[\w-]+(?:/[\w.-]*\w)+)"
    r"|(?P<service>[a-z][a-z0-9-]{0,40}-(?:service|api|worker|db|gateway|server)\b"
    r"|[A-Za-z][\w-]{1,40} service\b)"
    r"|(?P<symbol>[A-Za-z_][\w.]{0,80}(?=\(\))|[a-z]+(?:[A-Z][a-z0-9]+)+\b|[A-Za-z]+(?:_[A-Za-z0-9]+)+)"
    r"|(?P<name>[A-ZÀ-ÖØ-ÞА-Я][\w+#]+(?: [A-ZÀ-ÖØ-ÞА-Я][\w+#]+){0,3})"
    r")"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;:])\s+|\n")
_COMMON = STOP_WORDS | frozenset(
    "user users always never please use note new every no not yes ok today yesterday redacted "
    "fyi btw reminder todo "
    "monday tuesday wednesday thursday friday saturday sunday".split()
)


class Named(NamedTuple):
    name: str
    type: str

    @property
    def key(self) -> str:
        return self.name.casefold()


class Link(NamedTuple):
    source: str
    target: str
    type: str


class Found(NamedTuple):
    entities: dict[str, Named]
    links: set[Link]


def extract(text: str) -> Found:
    found = Found({}, set())
    for sentence in _SENTENCE_END.split(text[:_READ_CHARS]):
        named = (
            [] if len(found.entities) >= _MOST_ENTITIES else [*_named(sentence)][:_MOST_ENTITIES]
        )
        for entity, _, _ in named:
            found.entities.setdefault(entity.key, entity)
        for (one, _, start), (other, end, _) in pairwise(named):
            between = sentence[start:end]
            verb = (
                None
                if re.search(r"\b(?:not|never|no longer)\b|n't", between)
                else _VERB.search(between)
            )
            if one.key != other.key:
                found.links.add(
                    Link(one.key, other.key, (verb and verb.lastgroup) or "mentioned_with")
                )
    return found


def _named(sentence: str) -> Iterator[tuple[Named, int, int]]:
    for match in _ENTITY.finditer(sentence):
        kind, words = match.lastgroup or "", match[0].split()
        is_first = not sentence[: match.start()].strip(" -*`\"'(")
        while kind in ("name", "service") and words and words[0].lower() in _COMMON:
            words, is_first = words[1:], False
        name = " ".join(words)
        # Any sentence starts with a capital, so there a plain word needs more to be a name.
        is_doubtful = kind == "name" and is_first and len(words) == 1 and name.istitle()
        if is_doubtful and not _VERB.match(sentence[match.end() :].lstrip().removeprefix("is ")):
            continue
        if name and name != "service" and len(name) <= _LONGEST_NAME:
            yield Named(name, kind), match.start(), match.end()
