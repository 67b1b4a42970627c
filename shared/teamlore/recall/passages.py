"""Cut a text into passages: runs of whole sentences, each short enough to quote.

Unlike a briefing's excerpts, they keep code and logs, since a question may be an error message.
"""

import re
import textwrap
from collections.abc import Iterator
from typing import Literal, NamedTuple

from teamlore.checkpoints.rules import outline, prose
from teamlore.checkpoints.rules.reply_patterns import FILLER
from teamlore.common.text import one_line, printable

MAX_CHARS = 300
# A heading starts a new passage only if the one before has this much.
_MIN_CHARS = 120
_LEAD_CHARS = 60
# Of a longer text, only so much on either side of the match is read.
_REACH_CHARS = 2_500

_FENCE = "```"
# A ruler, or the line under a table's head.
_RULER = re.compile(r"[-|: =─━_*`]+")
_RULER_IN_LINE = re.compile(r"[─━]{4,}")
# Examples: "## Cause", "**Cause:**"
_HEADING = re.compile(r"#{1,6} .*|\*\*[^*]+\*\*:?")
_ITEM_NUMBER = re.compile(r"^(?P<number>\d{1,2})\. ")
# Inline code is matched too, so that `2**n` is left as it is.
_BOLD = re.compile(r"(?P<code>`[^`]*`)|(?<![\w*/])\*\*(?P<words>[^*\s][^*]*)\*\*(?![\w/])")
# An agent says what it will do next.
_NARRATION = prose.phrase(r"(?:now,? )?(?:let me|i'll now)\b[^.]{0,100}[.:]$")


class Passage(NamedTuple):
    text: str
    # A heading above it without which it could be misread, as in "Option 2: ".
    lead: str
    # From 0 to 1.
    code_share: float


class _Sentence(NamedTuple):
    text: str
    kind: Literal["heading", "prose", "code"]


def passages_of(text: str, match: str = "") -> list[Passage]:
    """Cut a text. `match` is the part of it that a search found."""
    passages = []
    lead = ""
    for run in _runs(_sentences(text, match)):
        joined = " ".join(sentence.text for sentence in run)
        code_chars = sum(len(sentence.text) for sentence in run if sentence.kind == "code")
        starts_a_section = run[0].kind == "heading"
        passages.append(Passage(joined, "" if starts_a_section else lead, code_chars / len(joined)))
        if headings := [sentence.text for sentence in run if sentence.kind == "heading"]:
            lead = _as_lead(headings[-1])
    return passages


def _as_lead(heading: str) -> str:
    if not outline.NARROWS.search(heading):
        return ""
    return one_line(heading.rstrip(":"), _LEAD_CHARS) + ": "


def _runs(sentences: Iterator[_Sentence]) -> Iterator[list[_Sentence]]:
    run: list[_Sentence] = []
    chars = 0
    for sentence in sentences:
        is_full = chars + len(sentence.text) > MAX_CHARS
        is_new_section = sentence.kind == "heading" and chars > _MIN_CHARS
        is_bare_heading = len(run) == 1 and run[0].kind == "heading"
        if run and (is_full or is_new_section) and not is_bare_heading:
            yield run
            run = []
            chars = 0
        run.append(sentence)
        chars += len(sentence.text) + 1
    if run:
        yield run


def _sentences(text: str, match: str) -> Iterator[_Sentence]:
    start = max(text.find(match) - _REACH_CHARS, 0)
    end = start + len(match) + 2 * _REACH_CHARS
    is_in_code = text.count(_FENCE, 0, start) % 2 == 1
    for raw_line in printable(text[start:end]).splitlines():
        line = " ".join(_RULER_IN_LINE.sub("", raw_line).split())
        if line.startswith(_FENCE) and line.count(_FENCE) == 1:
            is_in_code = not is_in_code
        elif not line or _RULER.fullmatch(line):
            continue
        elif is_in_code:
            yield from (_Sentence(part, "code") for part in _within_limit(line))
        elif len(line) <= MAX_CHARS and _HEADING.fullmatch(line):
            yield _Sentence(_as_title(line), "heading")
        else:
            yield from _prose_sentences(line)


def _as_title(heading: str) -> str:
    title = _without_bold(heading.lstrip("# ")).replace("`", "")
    return title.rstrip(":") + ":"


def _without_bold(line: str) -> str:
    return _BOLD.sub(r"\g<code>\g<words>", line) if "**" in line else line


def _prose_sentences(line: str) -> Iterator[_Sentence]:
    # The stop after the number of a list's item would end a sentence.
    line = _ITEM_NUMBER.sub(r"(\g<number>) ", _without_bold(line))
    for sentence in prose.sentences(line):
        if not _says_nothing(sentence):
            for part in _within_limit(sentence.replace("`", "")):
                yield _Sentence(part, "prose")


def _says_nothing(sentence: str) -> bool:
    # "Yes." is filler in a briefing, but here it may be the answer.
    if sentence.lower().startswith("yes"):
        return False
    return bool(FILLER.match(sentence) or _NARRATION.match(sentence))


def _within_limit(text: str) -> list[str]:
    if 0 < len(text) <= MAX_CHARS:
        return [text]
    return textwrap.wrap(text, MAX_CHARS, break_on_hyphens=False)
