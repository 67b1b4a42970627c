"""Split a statement into all of its words and signs, and find where two statements differ.

Any word may turn a statement round, in a language that we do not know. So none is left out, except
a few English ones that surely change nothing.
"""

import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

Words = tuple[str, ...]

# The rules do not read past this many characters.
MAX_STATEMENT_CHARS = 2_000

# Scripts that put no spaces between words: Thai, Japanese, Chinese and Korean.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Accents, and the Indic scripts with their vowel signs, which `\w` does not match.
_MARKS = "\u0300-\u036f\u0900-\u0dff"
_NUMBER = re.compile(r"(?:(?<![\w-])-|v)?\d+(?:[.,:]\d+)*")
_WORD = re.compile(
    rf"""
      (?<![\w-]) --? [A-Za-z] [\w-]*          # a flag: -D, --no-verify
    | {_NUMBER.pattern}                       # 30 in "30s", -5, v1.2
    | (?: [^\W{_UNSPACED}] | [{_MARKS}] )+
    | \S                                      # a sign, or one character of an unspaced script
    """,
    re.VERBOSE,
)
_CONTRACTIONS = {
    re.compile(r"\b(?:can't|cannot)\b", re.IGNORECASE): "can not",
    re.compile(r"\bwon't\b", re.IGNORECASE): "will not",
    re.compile(r"(?<=\w)n't\b", re.IGNORECASE): " not",
}
_ENGLISH = re.compile(r"\b(?:the|is|are|for|with|never|always|uses?)\b", re.IGNORECASE)
# "We must run it" says what "Run it" says.
_SPEAKER = re.compile(r"^(?:we|you) (?:(?:must|should) (?!not\b))?", re.IGNORECASE)
# "For installs, use pnpm" says what "Use pnpm for installs" says.
_FRONTED_PURPOSE = re.compile(r"(?P<purpose>for [\w -]+), (?P<rest>[\w -]+)\.?", re.IGNORECASE)
_FULL_STOPS = (".", "!", "。", "！")
# In a word this short, case is meaning: "US" and "us", "MB" and "Mb".
_MAX_CASED_CHARS = 2


def words_in(text: str) -> Words:
    """List a text's words and signs, in order. Texts with equal lists say the same."""
    start = _plain_spelling(text[:MAX_STATEMENT_CHARS])
    if fronted := _FRONTED_PURPOSE.fullmatch(start):
        start = f"{fronted['rest']} {fronted['purpose']}"
    start = _SPEAKER.sub("", start)

    needless = {"the", "please", "always"}
    if looks_english(start):
        needless |= {"a", "an"}
    words = []
    for previous, written in pairwise([".", *_WORD.findall(start)]):
        word = _without_case(written, starts_sentence=previous in _FULL_STOPS)
        # "Not always" is not "not".
        if word not in needless or (word == "always" and previous.lower() == "not"):
            words.append(word)
    while words and words[-1] in _FULL_STOPS:
        words.pop()

    if unread := text[MAX_STATEMENT_CHARS:]:
        words.append(unread)
    return tuple(words) or (text,)


def _plain_spelling(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    text = text.replace("’", "'").replace("`", "")
    for contraction, in_full in _CONTRACTIONS.items():
        text = contraction.sub(in_full, text)
    return text


def _without_case(word: str, *, starts_sentence: bool) -> str:
    if word.startswith("-"):
        return word
    if len(word) > _MAX_CASED_CHARS:
        return word.lower()
    is_ordinary = word.istitle() and (starts_sentence or len(word) > 1)
    return word.lower() if is_ordinary else word


def looks_english(text: str) -> bool:
    return bool(_ENGLISH.search(text))


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


class Edit(NamedTuple):
    """Two statements, as the words that both start and end with, and what each has between."""

    before: Words
    old: Words
    new: Words
    after: Words


def edit_between(old: Words, new: Words) -> Edit:
    start = _count_common_start(old, new)
    end = _count_common_start(old[start:][::-1], new[start:][::-1])
    old_end = len(old) - end
    new_end = len(new) - end
    return Edit(old[:start], old[start:old_end], new[start:new_end], old[old_end:])


def _count_common_start(first: Words, second: Words) -> int:
    count = 0
    for first_word, second_word in zip(first, second, strict=False):
        if first_word != second_word:
            break
        count += 1
    return count
