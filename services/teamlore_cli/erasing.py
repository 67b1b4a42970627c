"""What `teamlore purge` and `teamlore forget` share: a preview, a question, and a report."""

import sys
from typing import Annotated, TypedDict

import typer

from teamlore_cli import output
from teamlore_cli.wording import list_counts

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask.")]
# Erasing a string reads the whole store.
TIMEOUT_SECONDS = 3_600

_RECORD_KINDS = ("sessions", "events", "checkpoints", "proposals", "memories", "vectors", "replies")


class Erasure(TypedDict):
    """What was erased, or would be. It also has counts under the names in `_RECORD_KINDS`."""

    dryRun: bool
    warnings: list[str]


class PurgeResult(Erasure):
    flaggedMemoryKeys: list[str]


def counts_in(result: Erasure) -> str:
    kinds = [kind for kind in _RECORD_KINDS if result.get(kind)]
    return list_counts(result, kinds) or "nothing"


def is_confirmed(as_json: bool) -> bool:
    """Ask for confirmation. With --json or without a terminal, the answer is no."""
    return can_ask(as_json) and typer.confirm("Erase it for good?")


def can_ask(as_json: bool) -> bool:
    return not as_json and sys.stdin.isatty()


def report(result: Erasure, done: str, as_json: bool) -> None:
    text = "Nothing was erased. Pass --yes to erase." if result["dryRun"] else done
    output.result(result, text, as_json)
    for warning in result["warnings"]:
        output.warn(warning)
