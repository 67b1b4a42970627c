"""Lay out a conversation for a person to read."""

from collections.abc import Sequence
from datetime import date

import typer

from teamlore.common import folding
from teamlore.common.folding import Block
from teamlore.common.text import counted, one_line
from teamlore_cli import terminal
from teamlore_cli.replies import Conversation, Turn
from teamlore_cli.wording import local_time

_NAME_CHARS = 200
# A longer turn is cut, unless it is cited. The few lines of slack avoid "1 more line".
_LINES_KEPT = 30
_MAX_LINES = 36
_INDENT = "  "


def heading(conversation: Conversation) -> list[str]:
    facts = [conversation["author"]]
    if conversation["branch"]:
        facts.append(f"on {conversation['branch']}")
    if conversation.get("private"):
        facts.append("private")
    facts += [counted(conversation["lastSeq"], "turn"), conversation["sessionId"]]
    title = [typer.style(line, bold=True) for line in terminal.wrap(conversation["title"])]
    return title + terminal.wrap(", ".join(one_line(fact, _NAME_CHARS) for fact in facts))


def body(name: str, turns: Sequence[Turn], whole: range, marked: int | None) -> list[str]:
    """Write the turns. Those in `whole` are neither folded nor cut, and `marked` stands out."""
    lines = []
    day: date | None = None
    follows_tools = False
    for block in folding.fold(map(_for_folding, turns), lambda seq: seq in whole):
        is_tools = block.speaker is None
        if not (is_tools and follows_tools):
            lines.append("")
        follows_tools = is_tools
        mark = "> " if block.first == marked else ""
        if is_tools:
            lines += _tool_lines(block, mark)
            continue
        time = f"{block.at:%H:%M}" if block.at.date() == day else f"{block.at:%Y-%m-%d %H:%M}"
        day = block.at.date()
        lines.append(typer.style(f"{mark}{block.seqs} {block.speaker}, {time}", bold=True))
        lines += _text_lines(name, block, is_whole=block.first in whole)
    return lines


def _for_folding(turn: Turn) -> folding.Turn:
    at = local_time(turn["createdAt"])
    return folding.Turn(
        turn["seq"], turn["role"], turn["content"], turn["metadata"], turn["author"], at
    )


def _tool_lines(block: Block, mark: str) -> list[str]:
    lines = terminal.wrap(f"{block.seqs} {block.text}", _INDENT * 2)
    lines[0] = (mark or _INDENT) + lines[0].lstrip()
    return lines if mark else [typer.style(line, dim=True) for line in lines]


def _text_lines(name: str, block: Block, *, is_whole: bool) -> list[str]:
    # The indent keeps stored text from passing for the heading of a turn.
    lines = terminal.wrap(block.text, _INDENT)
    if is_whole or len(lines) <= _MAX_LINES:
        return lines
    rest = f"… {len(lines) - _LINES_KEPT:,} more lines: teamlore show {name}{block.seqs}"
    return [*lines[:_LINES_KEPT], typer.style(_INDENT + rest, dim=True)]
