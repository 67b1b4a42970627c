"""The arguments of each kind of job.

A job may have been stored by an older release, so add a field only with a default.
"""

from datetime import datetime
from typing import ClassVar, Literal

from teamlore.common.shapes import Shape


class Payload(Shape):
    """The arguments of a job, which are stored with it as JSON."""

    # The name of its row in `kinds.JOB_KINDS`.
    kind: ClassVar[str]
    version: Literal[1] = 1


class Distill(Payload):
    """Summarise the job's session over `after_seq` < seq <= `through_seq`."""

    kind = "distill"
    after_seq: int
    through_seq: int
    max_events: int
    max_chars: int
    # A closeout ends a session. Its safe candidates may be promoted without review, if the
    # server allows that.
    is_closeout: bool = False
    # The caller chose `agent/codex` in place of the server's distiller.
    by_codex: bool = False


class Audit(Payload):
    """Attach a verdict to each of these candidates."""

    kind = "audit"
    candidate_ids: list[str]
    is_closeout: bool = False


class Learn(Payload):
    """Read the distilled turns of the job's session for lessons, from where the last job ended."""

    kind = "learn"


class Judge(Payload):
    """Write lessons from the next paragraphs of the job's scope and batch."""

    kind = "judge"
    # How much text one call may read. A model that cannot manage it is given less.
    max_chars: int = 80_000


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
