"""Cut a search hit's text down to a line that shows why it was found."""

import re
from string import punctuation

from teamlore.common.text import one_line

_MAX_CHARS = 300
# If the match is within this many characters of the start, the line begins at the start.
_NEAR_START_CHARS = 160
_CHARS_BEFORE_MATCH = 80


def around_match(text: str, query: str) -> str:
    """Cut the text so that it shows the longest word of the query that it contains."""
    position = _find_longest_word(text, query)
    if position < _NEAR_START_CHARS:
        return one_line(text, _MAX_CHARS)
    tail = text[position - _CHARS_BEFORE_MATCH :]
    # The cut may fall inside a word, so the first word is dropped.
    rest = tail.split(maxsplit=1)[-1]
    return "…" + one_line(rest, _MAX_CHARS)


def _find_longest_word(text: str, query: str) -> int:
    """Return the position of the longest word that the text holds, or 0 if it holds none."""
    words = [word.strip(punctuation) for word in query.split()]
    for word in sorted(words, key=len, reverse=True):
        if match := re.search(re.escape(word), text, re.IGNORECASE):
            return match.start()
    return 0
