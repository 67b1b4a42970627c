"""The data that the sections of one briefing are built from."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import Field

from teamlore.briefing.conversations import Conversations
from teamlore.briefing.matches import Matches
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.common import task_text
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.continuity import log, tasks
from teamlore.continuity.log import Logged
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Session
from teamlore.memories.models import Memory
from teamlore.review.overruled import Overruled, overruled_in
from teamlore.scopes.reach import Reach

# No risk's line is shorter, so the budget limits how many risks are worth loading.
_MIN_TOKENS_PER_RISK = 6
_MAX_RISKS_READ = 2_000
_SESSION_CHARS = 100


class Checkout(Shape):
    """What a client knows from the checkout in which it asks."""

    default_branch: Annotated[str | None, Field(max_length=500)] = None
    # The folder of the monorepo's package that it asks in.
    package: Annotated[str | None, Field(max_length=500)] = None


class Resumed(Shape):
    """What a conversation still has when it goes on after a break, and not after a compaction."""

    memory_ids: Annotated[list[str], Field(max_length=1_000)] = Field(default_factory=list)


class OpenRisks(NamedTuple):
    # As many as the budget could show.
    listed: list[Logged]
    total: int


@dataclass(frozen=True)
class BriefingContext:
    """The request, and the data that several sections share. Each property is loaded once."""

    tx: Tx
    reach: Reach
    branch: str | None
    matches: Matches
    # In tokens.
    budget: int
    now: datetime
    # The conversation that asks, if it goes on after a compaction or a break.
    session_id: str | None = None
    # None unless that conversation is resumed.
    resumed: Resumed | None = None
    # None if the asker is in no checkout.
    checkout: Checkout | None = None
    # Where the asker's days begin.
    time_zone: tzinfo = UTC

    @cached_property
    def conversations(self) -> Conversations:
        checkout = self.checkout or Checkout()
        return Conversations(
            self.tx,
            self.reach.own_ids,
            self.branch,
            checkout.default_branch,
            checkout.package,
            self.session_id,
        )

    @cached_property
    def overruled(self) -> Overruled:
        """What the briefing's conversations stated, and the team has since overruled."""
        records = list(self.conversations.work)
        for group in self.conversations.others:
            records += group
        return overruled_in(self.tx, [record.session.id for record in records])

    def still_holds(self, record: SessionHandoff) -> bool:
        """Say whether the asker has a conversation's turns, or was told of them when it began."""
        own = self.conversations.own
        return self.resumed is not None and own is not None and record.at <= own.at

    def cite(self, record: SessionHandoff, seq: int) -> str:
        """Cite a turn. The heading names the lead's session, and any other is named here."""
        if record is self.conversations.lead:
            return f" [#{seq}]"
        return f" [{one_line(record.session.external_id, _SESSION_CHARS)} #{seq}]"

    @cached_property
    def task(self) -> Memory | None:
        """The branch's active task. The asker's private one comes first."""
        for scope_id in reversed(self.reach.own_ids):
            if task := tasks.active(self.tx, scope_id, self.branch):
                return task
        return None

    @cached_property
    def task_parts(self) -> task_text.Parts:
        """The lines of the active task, by their heading."""
        return task_text.parse(self.task.content) if self.task else {}

    @cached_property
    def log_session(self) -> Session | None:
        """The repo's log of typed events."""
        if self.reach.scope is None:
            return None
        return sessions.find(self.tx, self.reach.scope.id, LOG_SESSION)

    @cached_property
    def open_risks(self) -> OpenRisks:
        if self.log_session is None:
            return OpenRisks([], 0)
        could_fit = self.budget // _MIN_TOKENS_PER_RISK + 1
        limit = min(could_fit, _MAX_RISKS_READ)
        listed, total = log.open_risks(self.tx, self.log_session, limit)
        return OpenRisks(listed, total)
