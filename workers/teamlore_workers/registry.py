"""What a worker can do: a handler for each kind of job, and duties that run on a timer."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from teamlore.db.database import Database
from teamlore.errors import TeamloreError
from teamlore.jobs.kinds import KINDS
from teamlore.jobs.payloads import Payload
from teamlore_workers import handlers
from teamlore_workers.run import Run

P = TypeVar("P", bound=Payload)
HandlerFunction = Callable[[Run, P], None]
DutyFunction = Callable[[Database], None]


class BadRegistration(TeamloreError):
    """The handlers and the table of job kinds disagree, or a name is registered twice."""


@dataclass(frozen=True)
class Handler:
    payload_type: type[Payload]
    function: HandlerFunction[Any]


@dataclass(frozen=True)
class Duty:
    function: DutyFunction
    period_seconds: float
    at_start: bool


# By the kind of job.
HANDLERS: dict[str, Handler] = {}
# By the name of the function. Workers claim a duty by that name in the `ticks` table.
DUTIES: dict[str, Duty] = {}


def handler(payload_type: type[P]) -> Callable[[HandlerFunction[P]], HandlerFunction[P]]:
    """Register `function(run, payload)` to do the jobs of this payload's kind."""

    def register(function: HandlerFunction[P]) -> HandlerFunction[P]:
        if payload_type.kind in HANDLERS:
            raise BadRegistration(f"The job kind {payload_type.kind!r} has two handlers.")
        HANDLERS[payload_type.kind] = Handler(payload_type, function)
        return function

    return register


def periodic(*, seconds: float, at_start: bool = False) -> Callable[[DutyFunction], DutyFunction]:
    """Register `function(database)` to be run by one of the workers in each period.

    With `at_start`, every worker also runs it when it starts. A duty has no lease and no retry, so
    it should be safe to repeat, and leave anything slow or paid to the jobs that it submits.
    """

    def register(function: DutyFunction) -> DutyFunction:
        if function.__name__ in DUTIES:
            raise BadRegistration(f"Two periodic duties are named {function.__name__!r}.")
        DUTIES[function.__name__] = Duty(function, seconds, at_start)
        return function

    return register


def load() -> None:
    """Import every module that registers something, and check the handlers against the kinds."""
    importlib.import_module("teamlore_workers.pruning")
    for module in pkgutil.walk_packages(handlers.__path__, f"{handlers.__name__}."):
        importlib.import_module(module.name)

    for kind in KINDS:
        if kind not in HANDLERS:
            raise BadRegistration(
                f"The job kind {kind!r} has no handler. Add a module to teamlore_workers/handlers/ "
                "with a function that has the decorator @handler(ItsPayload)."
            )
    for kind, registered in HANDLERS.items():
        if kind not in KINDS:
            raise BadRegistration(
                f"{registered.function.__module__} handles the job kind {kind!r}, which has no "
                "row. Add one to JOB_KINDS in teamlore/jobs/kinds.py."
            )
