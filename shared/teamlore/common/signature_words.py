"""Words that an output must hold to have a given signature.

Finding an output's signatures takes longer than a tool hook may, and looking for words does not.
"""

import re

from teamlore.common.signatures import LINT_PREFIX, TEST_PREFIX, UNFORMATTED

_MAX_WORDS = 3
# What a signature has that its output need not: placeholders, and one shell's wording.
_ADDED = re.compile(rf"^(?:{LINT_PREFIX}|{TEST_PREFIX}|command )|<[a-z]+>|\[REDACTED:[^\]]*\]?")
_WORD = re.compile(r"\w{3,}")
# Each formatter has its own way to say so.
_WORDS_OF_FORMATTERS = [
    ["would reformat"],
    ["code style issues found"],
    ["formatter would have printed"],
    ["diff in "],
    ["file is not "],
]


def alternatives(signature: str) -> list[list[str]]:
    """List sets of words in lower case. An output with this signature holds all of one set."""
    if signature == UNFORMATTED:
        return _WORDS_OF_FORMATTERS
    words = _WORD.findall(_ADDED.sub(" ", signature).lower())
    longest_first = sorted(dict.fromkeys(words), key=len, reverse=True)
    return [longest_first[:_MAX_WORDS]]
