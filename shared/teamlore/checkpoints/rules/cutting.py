"""Cut a message into excerpts: runs of whole sentences that are short enough to quote."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from teamlore.checkpoints.rules import prose
from teamlore.checkpoints.rules.prose import Line, Passage
from teamlore.common.text import excerpt, one_line

# Sentences are joined up to the first length. A single one may have the second.
_PACKED_CHARS = 200
_SENTENCE_CHARS = 400
_LEAD_CHARS = 60
_MAX_READ_CHARS = 16_000

_CODE_BLOCK = re.compile(r"\s*^[ \t]*```[^\n`]*\n(?P<code>.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)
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
# Example: "Here's a summary of the changes:"
_SAYS_NOTHING = prose.phrase(r"here(?:'s| is| are) (?:a |the )?summary")
# Example: "File: `src/app.py`"
_ONLY_A_FILE = re.compile(r"(?:Files?: )?`[^`]+`(?: \([^)]*\))?[.:]?")


class Piece(NamedTuple):
    text: str
    # What introduces the list that it is a part of.
    lead: str = ""
    is_decision: bool = False


def pieces_of(message: str, tidy: Callable[[str], str] = str) -> Iterator[Piece]:
    """Cut a reply or a plan. `tidy` shortens each sentence outside of lists, perhaps to nothing."""
    for passage in prose.passages_of(prose.lines_of(_as_prose(message))):
        if passage.is_bare_heading:
            continue
        sentences = prose.sentences(passage.lead.text)
        lead = list(filter(None, map(tidy, sentences)))
        if passage.items:
            if not tidy(sentences[-1]) and not _SAYS_NOTHING.match(sentences[-1]):
                # Without "Let me:" or "Shall I:", the items would read as done.
                lead.append(sentences[-1])
            yield from _cut_list(lead, passage)
            continue
        for text in packed(lead, _PACKED_CHARS):
            if not _ONLY_A_FILE.fullmatch(text):
                yield Piece(_ended(text))


def sentences_of_prompt(prompt: str) -> list[str]:
    """Split a prompt. The start of a pasted block is kept, since it mostly shows the error."""
    prompt = _CODE_BLOCK.sub(_inline_its_start, excerpt(prompt, _MAX_READ_CHARS))
    prompt = _RULER.sub("", prompt)
    *lines, last_line = [line.text for line in prose.lines_of(prompt)] or [""]
    return prose.sentences(" ".join([*map(prose.with_stop, lines), last_line]))


def packed(sentences: Sequence[str], limit: int) -> list[str]:
    """Join consecutive sentences while they fit the limit."""
    texts: list[str] = []
    for sentence in sentences:
        if texts and len(texts[-1]) + 1 + len(sentence) <= limit:
            texts[-1] += f" {sentence}"
        else:
            texts.append(one_line(sentence, _SENTENCE_CHARS))
    return texts


def _as_prose(message: str) -> str:
    """Turn tables into lists, and a short block of code into inline code."""
    message = _THINKING_TAG.sub("", excerpt(message, _MAX_READ_CHARS))
    message = _CODE_BLOCK.sub(_inline_if_short, message)
    message = _DEEP_PATH.sub(r"…/\g<end>", message)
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


def _cut_list(lead: list[str], passage: Passage) -> Iterator[Piece]:
    """Cut a list between its items. A short introduction goes with each part."""
    yield from map(Piece, packed(lead[:-1], _PACKED_CHARS))
    introduction = lead[-1].rstrip(":.") + ": " if lead else ""
    texts = packed(_items_with_their_children(passage.items), _PACKED_CHARS)
    if len(introduction) > _LEAD_CHARS:
        texts[0] = one_line(introduction + texts[0], _SENTENCE_CHARS)
        introduction = ""
    for text in texts:
        yield Piece(_ended(text), introduction)


def _items_with_their_children(items: Sequence[Line]) -> list[str]:
    least_indent = min(item.indent for item in items)
    groups: list[list[str]] = []
    for item in items:
        if item.indent == least_indent or not groups:
            groups.append([])
        groups[-1] += prose.sentences(prose.with_stop(item.text))

    texts = []
    for group in groups:
        texts += packed(group, _PACKED_CHARS)
    return texts


def _ended(text: str) -> str:
    """End a text with a stop. A colon introduced a block of code, which is not quoted."""
    return prose.with_stop(text.removesuffix(":").replace(".: ", ". "))
