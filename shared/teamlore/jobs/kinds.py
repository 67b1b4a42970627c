"""The table of job kinds, and the queues that follow from it.

The gateway never imports the workers, so this table is how both know which kinds exist. Each row
needs a handler under `teamlore_workers/handlers/`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from teamlore.errors import InvalidRequest
from teamlore.jobs.models import Lane
from teamlore.settings import ModelRole


class ResourceClass(StrEnum):
    """What limits a kind of job. A deployment runs one pool of workers for each class."""

    # Mostly waits for a provider or the database, so a worker can run many at a time.
    IO = "io"
    CPU = "cpu"


@dataclass(frozen=True)
class JobKind:
    name: str
    resource_class: ResourceClass
    # The chat models that its handler may ask.
    model_roles: tuple[ModelRole, ...] = ()
    # An older kind whose name selects this one too, since a deployment may list kinds by name.
    goes_with: str | None = None


JOB_KINDS = (
    JobKind("distill", ResourceClass.IO, model_roles=("distill",)),
    JobKind("audit", ResourceClass.IO, model_roles=("audit",)),
    JobKind("embed", ResourceClass.CPU),
    JobKind("learn", ResourceClass.CPU, goes_with="embed"),
    JobKind("judge", ResourceClass.IO, model_roles=("lesson",), goes_with="distill"),
    JobKind("consolidate", ResourceClass.IO, model_roles=("distill", "sleep")),
    JobKind("sleep", ResourceClass.IO, model_roles=("sleep",)),
)
KINDS = {kind.name: kind for kind in JOB_KINDS}


class Queue(NamedTuple):
    """One kind of job in one lane."""

    kind: str
    lane: str

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.lane}"

    @property
    def selectors(self) -> set[str]:
        """The words that select this queue in `--queues`."""
        kind = KINDS[self.kind]
        words = {self.name, self.kind, self.lane, kind.resource_class}
        if kind.goes_with:
            words |= {kind.goes_with, f"{kind.goes_with}.{self.lane}"}
        return words


QUEUES = tuple(Queue(kind, lane) for lane in Lane for kind in KINDS)


def task_name(kind: str) -> str:
    """Return the name of the Celery task that carries jobs of this kind."""
    return f"teamlore.{kind}"


def select_queues(names: str) -> tuple[Queue, ...]:
    """Parse a comma-separated list of queues (`embed.bulk`), kinds, lanes and resource classes."""
    wanted = {name.strip() for name in names.split(",")}
    for name in sorted(wanted):
        if not any(name in queue.selectors for queue in QUEUES):
            raise InvalidRequest(
                f"Unknown queue {name!r}. Name a kind ({', '.join(KINDS)}), "
                f"a lane ({', '.join(Lane)}) or both, as in embed.bulk, "
                f"or a class of kinds ({', '.join(ResourceClass)})."
            )
    return tuple(queue for queue in QUEUES if wanted & queue.selectors)


def model_roles(queues: Iterable[Queue] = QUEUES) -> list[ModelRole]:
    """List the chat models that the jobs of these queues may ask, each once."""
    roles: list[ModelRole] = []
    for queue in queues:
        for role in KINDS[queue.kind].model_roles:
            if role not in roles:
                roles.append(role)
    return roles
