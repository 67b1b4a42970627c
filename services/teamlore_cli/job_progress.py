"""Show how far the jobs are: as bars in a terminal, and otherwise as a line now and then."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from teamlore.common.text import counted
from teamlore_cli.replies import Status

_LINE_SECONDS = 15
# A shorter wait needs no advice.
_ADVICE_SECONDS = 5
_ADVICE = "Briefings and keyword search are ready. The rest goes on if you press Ctrl-C."


class Stage(NamedTuple):
    title: str
    done: int
    total: int
    unit: str

    @property
    def fraction(self) -> str:
        return f"{self.done:,} of {counted(self.total, self.unit)}"


class Stages:
    """Turns each status into stages. A stage's total is the most work that it has had left."""

    def __init__(self) -> None:
        self._totals: dict[str, int] = {}

    def of(self, status: Status) -> list[Stage]:
        coverage = status["embeddings"]["coverage"]
        stages = [
            self._stage("Distilling", status["undistilledSessions"], "session"),
            self._stage("Reading for lessons", _unfinished_jobs(status, "learn"), "job"),
            self._stage("Embedding", coverage["total"] - coverage["embedded"], "chunk"),
        ]
        return [stage for stage in stages if stage.total]

    def _stage(self, title: str, left: int, unit: str) -> Stage:
        total = max(self._totals.get(title, 0), left)
        self._totals[title] = total
        return Stage(title, total - left, total, unit)


@contextlib.contextmanager
def job_progress() -> Iterator[Callable[[Status], None]]:
    """Yield a function that shows a status on standard error."""
    stages = Stages()
    started = time.monotonic()
    has_advised = False
    with _bars() if sys.stderr.isatty() else _lines() as show_stages:

        def show(status: Status) -> None:
            nonlocal has_advised
            is_long = time.monotonic() - started > _ADVICE_SECONDS
            if is_long and not has_advised and _only_refinements_are_left(status):
                print(_ADVICE, file=sys.stderr)
                has_advised = True
            show_stages(stages.of(status))

        yield show


def _unfinished_jobs(status: Status, kind: str) -> int:
    queues = [queue for queue in status["queues"] if queue["name"].startswith(f"{kind}.")]
    return sum(queue["queued"] + queue["running"] for queue in queues)


def _only_refinements_are_left(status: Status) -> bool:
    return status["healthy"] and status["undistilledSessions"] == 0


@contextlib.contextmanager
def _bars() -> Iterator[Callable[[list[Stage]], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TimeRemainingColumn

    columns = (
        "{task.description}",
        BarColumn(20),
        "{task.fields[fraction]}",
        TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}
    with Progress(SpinnerColumn(), *columns, console=console, transient=True) as progress:
        waiting = progress.add_task("Waiting", total=None, fraction="")

        def show(stages: list[Stage]) -> None:
            # Other jobs, such as a model's judging, may outlast every stage.
            progress.update(waiting, visible=all(stage.done == stage.total for stage in stages))
            for stage in stages:
                if stage.title not in tasks:
                    tasks[stage.title] = progress.add_task(stage.title, fraction=stage.fraction)
                task = tasks[stage.title]
                progress.update(
                    task, completed=stage.done, total=stage.total, fraction=stage.fraction
                )

        yield show


@contextlib.contextmanager
def _lines() -> Iterator[Callable[[list[Stage]], None]]:
    shown_at = time.monotonic()

    def show(stages: list[Stage]) -> None:
        nonlocal shown_at
        parts = [
            f"{stage.title}: {stage.fraction}." for stage in stages if stage.done < stage.total
        ]
        if parts and time.monotonic() - shown_at >= _LINE_SECONDS:
            print(" ".join(parts), file=sys.stderr)
            shown_at = time.monotonic()

    yield show
