"""Fingerprints of a memory's text, and readable keys for memories that were given none."""

import re

from teamlore.ids import digest

_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")
# "s" and "t" are what is left of "let's" and "don't" after the split into words.
_FILLER_WORDS = frozenset("a an the we i our in this that to of is are for and let s t".split())
_WORDS_IN_KEY = 5
_MAX_WORD_CHARS = 20
_FINGERPRINT_CHARS_IN_KEY = 6


def fingerprint(content: str) -> str:
    """Hash a text, ignoring its case, its spacing and a final "." or "!"."""
    normalised = " ".join(content.casefold().split())
    return digest(normalised.rstrip(".!"))


def key_from_content(content: str, package: str | None = None) -> str:
    """Make a key from the text's first words and the start of its fingerprint.

    The same text gets another key in each package of a monorepo.
    """
    all_words = _LETTERS_AND_DIGITS.findall(content.lower())
    words = [word for word in all_words if word not in _FILLER_WORDS]
    parts = [word[:_MAX_WORD_CHARS] for word in words[:_WORDS_IN_KEY]]
    identity = f"{package}: {content}" if package else content
    parts.append(fingerprint(identity)[:_FINGERPRINT_CHARS_IN_KEY])
    return "-".join(parts)
