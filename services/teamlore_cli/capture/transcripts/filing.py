"""Decide which repo each turn of a conversation belongs to.

A conversation stays in the repo where it began, wherever the agent's commands take it. It moves
only if the person types a prompt outside that checkout. One that began outside any checkout, such
as in the folder above, belongs to the checkout that the agent works in.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from teamlore.local import checkout
from teamlore_cli.capture.transcripts.rooting import is_folder
from teamlore_cli.capture.transcripts.turns import Turn
from teamlore_cli.setup.presence import is_set_up


class Start(NamedTuple):
    """Where a conversation began."""

    repo: str
    # With None, the conversation never moves.
    folder: str | None


class Filing:
    """Follows one conversation from repo to repo."""

    def __init__(self, start: Start, moved_to: str | None = None, *, only_set_up: bool) -> None:
        """With `only_set_up`, turns are dropped if they move to a repo that nobody has set up."""
        self.start = start
        # The folder that decides the repo now, or None while it is the first one.
        self.moved_to = moved_to
        self._only_set_up = only_set_up
        self._repo_key = cache(checkout.repo_key)
        self._top_level = cache(checkout.top_level)

    @property
    def repo(self) -> str:
        """The repo that the conversation is in now."""
        return self._repo_key(self.moved_to) if self.moved_to else self.start.repo

    def file(self, turns: Iterable[Turn]) -> Iterator[Turn]:
        """Yield the turns with their `repo` set."""
        start = self.start.folder
        if start is None or not is_folder(start):
            # The transcript is from another machine, so its folders say nothing.
            yield from self._filed(turns)
        elif start_root := self._top_level(start):
            for turn in turns:
                if turn.role == "user":
                    self._follow_prompt(turn, start_root)
                yield from self._filed([turn])
        else:
            for exchange in _exchanges(turns):
                self._follow_work(exchange)
                yield from self._filed(exchange)

    def _follow_prompt(self, prompt: Turn, start_root: str) -> None:
        folder = prompt.folder
        if folder is None or not is_folder(folder):
            return
        # A submodule lies inside, and a worktree has the same key.
        is_inside = Path(folder).resolve().is_relative_to(start_root)
        if is_inside or self._repo_key(folder) == self._repo_key(start_root):
            self.moved_to = None
        else:
            self.moved_to = folder

    def _follow_work(self, exchange: Sequence[Turn]) -> None:
        for turn in exchange:
            if turn.folder and (root := self._top_level(turn.folder)):
                self.moved_to = root
                return

    def _filed(self, turns: Iterable[Turn]) -> Iterator[Turn]:
        if self._only_set_up and self.moved_to and not is_set_up(Path(self.moved_to)):
            return
        for turn in turns:
            yield replace(turn, repo=self.repo)


def _exchanges(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    """Group each prompt with the turns that follow it."""
    exchange: list[Turn] = []
    for turn in turns:
        if turn.role == "user" and exchange:
            yield exchange
            exchange = []
        exchange.append(turn)
    if exchange:
        yield exchange
