"""What each kind of job is told. Payloads outlive releases: add fields only with defaults."""

from datetime import datetime
from typing import ClassVar, Literal, NamedTuple

from teamlore.common.shapes import Shape
from teamlore.errors import InvalidRequest
from teamlore.jobs.models import Lane


class Payload(Shape):
    kind: ClassVar[str]
    version: Literal[1] = 1


class Distill(Payload):
    """Summarise the job's session over `after_seq` < seq <= `through_seq`."""

    kind = "distill"
    after_seq: int
    through_seq: int
    max_events: int
    max_chars: int
    # Its safe candidates may be promoted, if the server allows that.
    is_closeout: bool = False


class Audit(Payload):
    kind = "audit"
    candidate_ids: list[str]
    is_closeout: bool = False


class Embed(Payload):
    """Embed the next chunks of the job's scope."""

    kind = "embed"


class Consolidate(Payload):
    """Summarise the checkpoints of a time window: of one session, or of the job's whole scope."""

    kind = "consolidate"
    session_id: str | None = None
    covers_from: datetime
    # Exclusive.
    covers_to: datetime
    max_checkpoints: int = 100
    max_chars: int = 20_000
    # If set, the job moves the scope's hot rows to the warm tier instead.
    hot_mode: Literal["concat", "summarize"] | None = None


class Sleep(Payload):
    """Run a cycle on the job's scope, or only reflect on it."""

    kind = "sleep"
    plan: Literal["sleep", "reflect", "meta_reflect"] = "sleep"
    token_budget: int = 100_000
    eviction_threshold: float = 0.1
    revision_threshold: float = 0.4
    include_reflection: bool = True
    reflection_limit: int = 20
    trigger: str = "threshold"


KINDS = (Distill.kind, Audit.kind, Embed.kind, Consolidate.kind, Sleep.kind)


class Queue(NamedTuple):
    kind: str
    lane: str

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.lane}"


QUEUES = tuple(Queue(kind, lane) for lane in Lane for kind in KINDS)


def task_name(kind: str) -> str:
    return f"teamlore.{kind}"


def select_queues(names: str) -> tuple[Queue, ...]:
    """Parse a comma-separated list of queues (`embed.bulk`), kinds (`embed`) and lanes (`live`)."""
    wanted = {name.strip() for name in names.split(",")}
    if unknown := wanted - {name for queue in QUEUES for name in (queue.name, *queue)}:
        raise InvalidRequest(
            f"Unknown queue {min(unknown)!r}. Name a kind ({', '.join(KINDS)}), "
            "a lane (live, bulk) or both, as in embed.bulk."
        )
    return tuple(queue for queue in QUEUES if wanted & {queue.name, *queue})
