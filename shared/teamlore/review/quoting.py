"""Quote a turn so that the statement which was proposed from it comes early."""

import re

from teamlore.common.tokens import query_terms, terms

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
# Pages and terminals show some 600 characters. A statement that starts later than this may be cut.
_MAX_CHARS_BEFORE = 300
# A heading or the sentence before may limit a statement, so this much of them is kept.
_CONTEXT_CHARS = 150
_CUT = "[…] "


def from_statement(turn_text: str, statement: str) -> str:
    """Drop most of what comes before the sentence that shares most words with the statement."""
    start = _place_of(statement, turn_text)
    if start <= _MAX_CHARS_BEFORE:
        return turn_text
    context = turn_text[start - _CONTEXT_CHARS : start]
    _, _, whole_words = context.partition(" ")
    return _CUT + whole_words + turn_text[start:]


def _place_of(statement: str, turn_text: str) -> int:
    if statement in turn_text:
        return turn_text.index(statement)
    stated_terms = set(query_terms(statement))
    best_start = 0
    most_shared = 0
    for sentence in _SENTENCE.finditer(turn_text):
        shared = len(stated_terms.intersection(terms(sentence[0])))
        if shared > most_shared:
            best_start = sentence.start()
            most_shared = shared
    return best_start
