"""Fold a conversation's tool facts into few lines, for `teamlore show` and `read_on`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from teamlore.common import facts
from teamlore.common.json_types import JsonObject
from teamlore.common.lessons import instruction_file_of, is_commit
from teamlore.common.text import counted, one_line

_FILES_NAMED = 5
_PATH_CHARS = 100
_COMMAND_CHARS = 160
_NAME_CHARS = 60
_COMMIT_CHARS = 8


class Turn(NamedTuple):
    seq: int
    role: str
    content: str
    metadata: JsonObject
    author: str
    at: datetime


class Block(NamedTuple):
    """One turn, or a run of tool facts."""

    first: int
    last: int
    at: datetime
    # None for what tools did.
    speaker: str | None
    text: str

    @property
    def seqs(self) -> str:
        return f"#{self.first}" if self.first == self.last else f"#{self.first}-{self.last}"


def fold(turns: Iterable[Turn], keeps_whole: Callable[[int], bool]) -> Iterator[Block]:
    """Sum up each run of edits and commands. `keeps_whole` exempts turns by their number."""

    def is_routine(turn: Turn) -> bool:
        if turn.role != "tool" or keeps_whole(turn.seq):
            return False
        fact = facts.fact_in(turn.metadata)
        return isinstance(fact, facts.FileChanged | facts.CommandRun | facts.PlanSet)

    for is_folded, group in groupby(turns, key=is_routine):
        if is_folded:
            run = list(group)
            yield Block(run[0].seq, run[-1].seq, run[0].at, None, _summary(run))
        else:
            for turn in group:
                yield Block(turn.seq, turn.seq, turn.at, _speaker(turn), _text(turn))


def _speaker(turn: Turn) -> str | None:
    metadata = turn.metadata
    if is_commit(metadata):
        commit = str(metadata["commit"])[:_COMMIT_CHARS]
        speaker = f"commit {commit} by {metadata.get('author')}"
    elif isinstance(metadata.get("event"), dict):
        event = metadata["event"]
        speaker = f"{turn.author} ({event.get('kind', 'note')}/{event.get('status', 'info')})"
    elif path := instruction_file_of(turn.role, metadata):
        speaker = path
    elif turn.role == "tool":
        return None
    elif turn.role == "user":
        speaker = str(metadata.get("speaker") or turn.author)
    else:
        speaker = "agent"
    return one_line(speaker, _NAME_CHARS)


def _text(turn: Turn) -> str:
    """Return a turn's text, with the files and commands of a typed event or a commit."""
    event = turn.metadata.get("event")
    details = event if isinstance(event, dict) else turn.metadata
    lines = [turn.content]
    for name in ("paths", "files", "commands", "refs"):
        values = details.get(name)
        if values and isinstance(values, list):
            lines.append(f"{name.capitalize()}: {', '.join(map(str, values))}")
    return "\n".join(lines)


def _summary(run: Sequence[Turn]) -> str:
    if len(run) == 1:
        return one_line(run[0].content, _COMMAND_CHARS)
    found = [facts.fact_in(turn.metadata) for turn in run]
    changes = [fact for fact in found if isinstance(fact, facts.FileChanged)]
    commands = [fact for fact in found if isinstance(fact, facts.CommandRun)]
    sentences = []
    for action in ("created", "edited", "deleted"):
        paths = list(dict.fromkeys(change.path for change in changes if change.action == action))
        if paths:
            sentences.append(f"{action.capitalize()} {_first_few(paths)}.")
    if commands:
        sentences.append(_commands(commands))
    if any(isinstance(fact, facts.PlanSet) for fact in found):
        sentences.append("Updated the to-do list.")
    return " ".join(sentences)


def _first_few(paths: Sequence[str]) -> str:
    named = ", ".join(one_line(path, _PATH_CHARS) for path in paths[:_FILES_NAMED])
    if len(paths) > _FILES_NAMED:
        return f"{named} and {len(paths) - _FILES_NAMED:,} more"
    return named


def _commands(commands: Sequence[facts.CommandRun]) -> str:
    if len(commands) == 1:
        return f"{one_line(str(commands[0]), _COMMAND_CHARS)}."
    ran = f"Ran {counted(len(commands), 'command')}"
    failed = [command for command in commands if command.outcome == "failed"]
    if not failed:
        return f"{ran}."
    last_failure = one_line(failed[-1].command, _COMMAND_CHARS)
    return f"{ran}, of which {len(failed):,} failed (`{last_failure}`)."
