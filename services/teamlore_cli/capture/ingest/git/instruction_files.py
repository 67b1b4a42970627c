"""Read the tracked files that tell agents how to work in a repo, such as CLAUDE.md."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from teamlore.common.lessons import BLOCK_END, BLOCK_START
from teamlore.common.redaction import redact
from teamlore.common.text import storable
from teamlore.local import checkout, erased_texts

_MAX_KIB = 200

_INSTRUCTION_FILE = re.compile(
    r"""
    # Only in the root is any case taken, since docs/agents.md is a page about agents.
    (?i: claude | agents | gemini ) \.md
    | (?:.*/)? (?:
        (?: CLAUDE | AGENTS? | GEMINI ) (?:\.local|\.override)? \.md
      | \.(?:cursor|windsurf|cline)rules
      | \.(?:claude|cursor|windsurf)/rules/.{1,500}\.mdc?
      | \.clinerules/.{1,500}\.md
      | \.github/copilot-instructions\.md
      | \.github/instructions/.{1,500}\.instructions\.md
    )
    """,
    re.VERBOSE,
)
# The instructions in these folders are another team's.
_VENDORED = frozenset({"node_modules", "vendor", "third_party"})
_BLOCK_OPENING = rf"^[ \t]*{re.escape(BLOCK_START)}"
_LESSONS_BLOCK = re.compile(
    rf"{_BLOCK_OPENING}(?:(?!{_BLOCK_OPENING}).)*?{re.escape(BLOCK_END)}\s*",
    re.DOTALL | re.MULTILINE,
)


@dataclass
class Instructions:
    # By path from the root, redacted.
    texts: dict[str, str] = field(default_factory=dict)
    # The files that exist and could not be read. What is stored of them stays.
    unread: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def read(root: str) -> Instructions:
    """Read the files as they are in the checkout. Raise `Conflict` if git fails."""
    tracked = set(checkout.git_or_raise(root, "ls-files", "-z").split("\0"))
    instructions = Instructions()
    for path in sorted(filter(_is_instruction_file, tracked)):
        target = os.path.relpath(os.path.realpath(Path(root, path)), root)
        # A link may lead to another instruction file, or to a file that is not the team's to see.
        if target != path and (target not in tracked or _is_instruction_file(target)):
            continue
        _read_file(Path(root, target), redact(storable(path)), instructions)
    return instructions


def _is_instruction_file(path: str) -> bool:
    return bool(_INSTRUCTION_FILE.fullmatch(path)) and _VENDORED.isdisjoint(path.split("/"))


def _read_file(file: Path, path: str, instructions: Instructions) -> None:
    try:
        text = _text_of(file)
    except FileNotFoundError:
        # As in a sparse checkout.
        instructions.unread.add(path)
    except (OSError, ValueError) as error:
        instructions.unread.add(path)
        instructions.warnings.append(f"{path} was not read: {_cause(error)}.")
    else:
        if text:
            instructions.texts[path] = text


def _text_of(file: Path) -> str:
    if file.stat().st_size > _MAX_KIB * 1024:
        raise ValueError(f"it is over the limit of {_MAX_KIB} KiB")
    text = _LESSONS_BLOCK.sub("", file.read_text(encoding="utf-8-sig"))
    # With its markers, so that it can be compared with the stored text.
    return erased_texts.erase_from(redact(storable(text))).strip()


def _cause(error: OSError | ValueError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error)
