"""Find what the person typed among the parts of one of OpenCode's user messages."""

import re

from teamlore_cli.capture.transcripts.records import Record, as_object, as_text
from teamlore_cli.capture.transcripts.typed_text import typed_text

# `opencode run` quotes an argument that has a space. Piped input follows on the next line.
_QUOTED_ARGUMENT = re.compile(r'\A"((?:\\"|[^"])*)"(?=\n|\Z)')
_INIT_TEMPLATE = "Create or update `AGENTS.md` for this repository.\n\nThe goal is"
_SHELL_NOTICE = "The following tool was executed by the user"


def typed_prompt(parts: list[Record], *, is_scripted: bool) -> str:
    """Return the prompt. For a slash command, that is the command and not its template."""
    texts = []
    for part in parts:
        if command := _slash_command(part):
            return command
        if part.get("type") == "text" and not part.get("synthetic") and not part.get("ignored"):
            texts.append(as_text(part.get("text")))
    if is_scripted:
        texts = [_unquoted(text) for text in texts]
    return typed_text(texts)


def announces_shell_command(parts: list[Record]) -> bool:
    """Say whether the person ran a command with `!`. The next message holds it as a tool call."""
    return any(part.get("synthetic") and part.get("text") == _SHELL_NOTICE for part in parts)


def _slash_command(part: Record) -> str:
    # OpenCode keeps only a command's template, so teamlore's plugin notes what was typed.
    if noted := as_text(as_object(part.get("metadata")).get("teamloreCommand")):
        return noted
    if part.get("type") == "subtask":
        return f"/{as_text(part.get('command'))}"
    if as_text(part.get("text")).startswith(_INIT_TEMPLATE):
        return "/init"
    return ""


def _unquoted(text: str) -> str:
    return _QUOTED_ARGUMENT.sub(lambda quoted: quoted[1].replace('\\"', '"'), text)
