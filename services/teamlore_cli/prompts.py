"""Ask a person for a choice or a line, in a terminal or through a pipe."""

import sys
from collections.abc import Sequence

import typer

from teamlore.common.text import printable


def choose(choices: Sequence[str]) -> str | None:
    """Ask until the answer is a prefix of a choice. Return None at the end of the input.

    The answer is one key in a terminal, and a line otherwise.
    """
    # Such as "[a]pprove [s]kip: ".
    prompt = " ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices) + ": "
    while True:
        answer = _read_key(prompt) if sys.stdin.isatty() else read_line(prompt)
        if answer is None:
            return None
        for choice in choices:
            if answer and choice.startswith(answer.lower()):
                return choice


def read_line(prompt: str) -> str | None:
    """Ask for a line. Return None at the end of the input."""
    try:
        return input(prompt).strip()
    except EOFError:
        return None


def _read_key(prompt: str) -> str:
    print(prompt, end="", flush=True)
    key = typer.getchar()
    # `getchar` does not echo the key.
    print(printable(key))
    return key
