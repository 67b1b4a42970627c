"""Phrases that several commands print."""

import textwrap
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from teamlore.common.lessons import COMMITS_SESSION, INSTRUCTIONS_SESSION
from teamlore.common.text import counted, one_line
from teamlore_cli.replies import BrokenLink, Turn

# The singular and plural of each kind of record that a reply counts.
_RECORD_NOUNS = {
    "sessions": ("session", "sessions"),
    "events": ("turn", "turns"),
    "checkpoints": ("checkpoint", "checkpoints"),
    "memories": ("memory", "memories"),
    "proposals": ("proposal", "proposals"),
    "vectors": ("vector", "vectors"),
    "replies": ("model reply", "model replies"),
}
_SHORT_COMMIT_CHARS = 8
_MAX_SOURCE_CHARS = 300
_MAX_QUOTE_CHARS = 600
_QUOTE_COLUMNS = 90


def local_time(timestamp: str) -> datetime:
    """Convert one of the gateway's timestamps to this machine's time zone."""
    return datetime.fromisoformat(timestamp).astimezone()


def day_of(timestamp: str) -> str:
    """Return the day of one of the gateway's timestamps, on this machine's clock."""
    return local_time(timestamp).date().isoformat()


def minute_of(timestamp: str) -> str:
    """Write one of the gateway's timestamps on this machine's clock: `2026-01-31 09:30 CET`."""
    return f"{local_time(timestamp):%Y-%m-%d %H:%M %Z}"


def list_counts(counts: Mapping[str, Any], kinds: list[str]) -> str:
    """List the counts of these kinds of record, like `2 sessions, 1 memory`."""
    phrases = []
    for kind in kinds:
        singular, plural = _RECORD_NOUNS[kind]
        phrases.append(counted(counts[kind], singular, plural))
    return ", ".join(phrases)


def git_source(turn: Turn) -> str | None:
    """Name the commit or the instruction file that a turn is. Return None for any other turn."""
    day = day_of(turn["createdAt"])
    if turn["sessionId"] == COMMITS_SESSION and "commit" in turn["metadata"]:
        commit = str(turn["metadata"]["commit"])[:_SHORT_COMMIT_CHARS]
        return f"commit {commit}, {turn['metadata'].get('author')}, {day}"
    if turn["sessionId"] == INSTRUCTIONS_SESSION and "path" in turn["metadata"]:
        return f"instruction file {turn['metadata']['path']}, as of {day}"
    return None


def quote_turn(turn: Turn) -> str:
    """Quote a turn, indented, under a line that says who said it and where."""
    # Imported here, because it loads pydantic, which slows the start of every command.
    from teamlore.common.speakers import speaker_of

    speaker = speaker_of(turn["role"], turn["author"], turn["metadata"])
    place = f"{turn['sessionId']} #{turn['seq']}"
    source = git_source(turn) or f"{speaker}, {day_of(turn['createdAt'])}, {place}"
    quote = textwrap.fill(one_line(turn["content"], _MAX_QUOTE_CHARS), _QUOTE_COLUMNS)
    return f"  {one_line(source, _MAX_SOURCE_CHARS)}:\n" + textwrap.indent(quote, "  > ")


def describe_broken_link(link: BrokenLink) -> str:
    return f"event {link['seq']} of {link['sessionId']} {link['problem']}."
