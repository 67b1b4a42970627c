"""Cut a message into excerpts: runs of whole sentences that are short enough to quote."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from teamlore.checkpoints.rules import outline, prose
from teamlore.common.text import excerpt, one_line

# Sentences are joined up to the first length. A single one may have the second.
_PACKED_CHARS = 230
_SENTENCE_CHARS = 400
# What a person wrote in one go often qualifies itself, so it is quoted in longer pieces.
_PROMPT_PIECE_CHARS = 320
_PROMPT_LEAD_CHARS = 120

_CODE_BLOCK = re.compile(
    r"\n{0,3}^ {0,8}```[^\n`]*\n(?P<code>.*?)^ {0,8}```", re.MULTILINE | re.DOTALL
)
_INLINED_CODE_CHARS = 90
_PASTED_CODE_CHARS = 160
# A table's first two rows. The others are read as a list.
_TABLE_HEAD = re.compile(r"^\|.*\|\n\|[-:| ]+\|$", re.MULTILINE)
_TABLE_ROW = re.compile(r"^\|(?P<cells>.*)\|$", re.MULTILINE)
# As in a pasted log.
_RULER = re.compile(r"[=^_─━]{4,}")
_THINKING_TAG = re.compile(r"</?thinking>")
# A path of four parts or more. Its last two are enough to find the file.
_DEEP_PATH = re.compile(r"(?<![\w/:.@-])/?(?:[\w.-]{1,60}/){2,12}(?P<end>[\w.-]+/[\w-]+\.\w+)")
# A numbered line that is all bold is a heading. Example: "**2. The parser**"
_NUMBERED_HEADING = re.compile(r"^\*\*(?P<title>\d{1,2}[.)] [^*\n]+)\*\*:?$", re.MULTILINE)
# Example: "File: `src/app.py`"
_ONLY_A_FILE = re.compile(r"(?:Files?: )?`[^`]+`(?: \([^)]*\))?[.:]?")
_DANGLING_END = re.compile(r"(?: (?:and|with|like|because|as|that|to|by|is|says))?:$")
# A sentence that needs the one before it. Examples: "Those are not used.", "But it fails."
DEPENDENT_START = prose.phrase(
    r"(?:it|its|it's|they|those|these|that|that's|this(?! (?:pr|pull|branch))|but|however|actually"
    r"|wait|so|instead)\b"
)
_ASKS = prose.phrase(r"\b(?:can (?:you|we)|please|let's|i want|i'd like|we need|consider)\b|\?$")
_BULLET = " • "


class Piece(NamedTuple):
    text: str
    # The headings and items that it stands under.
    lead: str = ""
    is_decision: bool = False


def pieces_of(message: str, tidy: Callable[[str], str] = str) -> Iterator[Piece]:
    """Cut a reply or a plan. `tidy` shortens each sentence outside of lists, perhaps to nothing."""
    leaves = outline.leaves_of(prose.lines_of(_as_prose(message)))
    for (lead, is_list), run in groupby(leaves, key=lambda leaf: (leaf.lead, leaf.is_item)):
        if is_list:
            items = [text for leaf in run for text in _cut(leaf.text, str)]
            texts = _packed(items, _PACKED_CHARS, separator=_BULLET)
        else:
            texts = [text for leaf in run for text in _cut(leaf.text, tidy)]
        for text in texts:
            if not _ONLY_A_FILE.fullmatch(text):
                yield Piece(text, lead)


def sentences_of_prompt(prompt: str) -> list[str]:
    """Split a prompt. The start of a pasted block is kept, since it mostly shows the error."""
    prompt = _CODE_BLOCK.sub(_inline_its_start, excerpt(prompt, prose.MAX_READ_CHARS))
    prompt = _RULER.sub("", prompt)
    *lines, last_line = [line.text for line in prose.lines_of(prompt)] or [""]
    return prose.sentences(" ".join([*map(prose.with_stop, lines), last_line]))


def pieces_of_prompt(sentences: Sequence[str], lines: Sequence[prose.Line]) -> list[Piece]:
    """Join a prompt's sentences. A list that is cut keeps its introduction, which may disown it."""
    introductions = [line.text for line in lines if line.can_introduce_a_list]
    pieces = []
    lead = ""
    for text in _packed(sentences, _PROMPT_PIECE_CHARS):
        pieces.append(Piece(text, lead))
        for introduction in introductions:
            if introduction in text:
                lead = one_line(introduction.rstrip(":"), _PROMPT_LEAD_CHARS) + ": "
    return pieces


def _packed(sentences: Sequence[str], limit: int, separator: str = " ") -> list[str]:
    """Join consecutive sentences while they fit the limit. A dependent one may pass it."""
    texts: list[str] = []
    for sentence in sentences:
        room = _SENTENCE_CHARS if DEPENDENT_START.match(sentence) else limit
        if texts and len(texts[-1] + separator + sentence) <= room:
            texts[-1] += separator + sentence
        else:
            texts.append(one_line(sentence, _SENTENCE_CHARS))
    return texts


def gist_of_prompt(sentences: Sequence[str], limit: int) -> str:
    """Shorten a prompt to whole sentences: the first, those that ask, and then the next ones."""
    positions = range(len(sentences))
    asking = [position for position in positions if _ASKS.search(sentences[position])]
    chosen: dict[int, str] = {}
    for position in [*positions[:1], *asking, *positions]:
        sentence = one_line(sentences[position], limit * 2 // 3)
        if sum(map(len, chosen.values())) + len(sentence) <= limit:
            chosen.setdefault(position, sentence)

    parts = []
    for position, sentence in sorted(chosen.items()):
        is_before_gap = position + 1 not in chosen and position + 1 < len(sentences)
        parts.append(f"{sentence} …" if is_before_gap else sentence)
    return " ".join(parts)


def _as_prose(message: str) -> str:
    """Turn tables into lists, and a short block of code into inline code."""
    message = _THINKING_TAG.sub("", excerpt(message, prose.MAX_READ_CHARS))
    message = _CODE_BLOCK.sub(_inline_if_short, message)
    message = _DEEP_PATH.sub(r"…/\g<end>", message)
    message = _NUMBERED_HEADING.sub(r"###### \g<title>", message)
    message = _TABLE_HEAD.sub("", message)
    return _TABLE_ROW.sub(_row_as_item, message)


def _inline_if_short(block: re.Match[str]) -> str:
    code = block["code"].strip()
    if "\n" in code or "`" in code or not 0 < len(code) <= _INLINED_CODE_CHARS:
        return block[0]
    return f" `{code}`"


def _inline_its_start(block: re.Match[str]) -> str:
    start = one_line(block["code"].replace("`", ""), _PASTED_CODE_CHARS)
    return f" `{start}`" if start else ""


def _row_as_item(row: re.Match[str]) -> str:
    cells = [cell.strip() for cell in row["cells"].split("|")]
    return "- " + " – ".join(filter(None, cells))


def _cut(line: str, tidy: Callable[[str], str]) -> list[str]:
    texts = []
    # Sentences are not joined across one that was dropped.
    for is_kept, run in groupby(map(tidy, prose.sentences(line)), key=bool):
        if is_kept:
            texts += _packed(list(run), _PACKED_CHARS)
    # A colon at the end introduced a block of code, which is not quoted.
    texts = [_DANGLING_END.sub("", text) for text in texts]
    return [prose.with_stop(text) for text in texts]
