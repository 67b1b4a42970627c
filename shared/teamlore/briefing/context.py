"""The data that the sections of one briefing are built from."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, NamedTuple

from pydantic import Field

from teamlore.briefing.matches import Matches
from teamlore.checkpoints import latest
from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.common import task_text
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.continuity import log, tasks
from teamlore.continuity.log import Logged
from teamlore.db.database import Tx
from teamlore.evidence import sessions
from teamlore.evidence.models import Session
from teamlore.memories.models import Memory
from teamlore.scopes.models import Scope

# No risk's line is shorter, so the budget limits how many risks are worth loading.
_MIN_TOKENS_PER_RISK = 6
_MAX_RISKS_READ = 2_000


class Checkout(Shape):
    """What a client knows from the checkout in which it asks."""

    default_branch: Annotated[str | None, Field(max_length=500)] = None
    # The folder of the monorepo's package that it asks in.
    package: Annotated[str | None, Field(max_length=500)] = None


class OpenRisks(NamedTuple):
    # As many as the budget could show.
    listed: list[Logged]
    total: int


@dataclass(frozen=True)
class BriefingContext:
    """The request, and the data that several sections share. Each property is loaded once."""

    tx: Tx
    # None for a repo that holds nothing yet.
    scope: Scope | None
    branch: str | None
    matches: Matches
    # In tokens.
    budget: int
    now: datetime
    # The conversation that asks, if it goes on after a compaction or a break.
    session_id: str | None = None
    # What the asker's checkout says, if it has one. The package is a folder of a monorepo.
    default_branch: str | None = None
    package: str | None = None

    @cached_property
    def own_handoff(self) -> SessionHandoff | None:
        """The handoff of the conversation that asks, if it has done anything."""
        if self.scope is None or self.session_id is None:
            return None
        session = sessions.find(self.tx, self.scope.id, self.session_id)
        if session is None or not session.has_turns:
            return None
        record = latest.of_session(self.tx, session)
        return record if has_substance(record.handoff) else None

    @cached_property
    def repo_handoffs(self) -> list[SessionHandoff]:
        """The handoffs of the repo's newest sessions, on any branch."""
        if self.scope is None:
            return []
        return latest.recent(self.tx, self.scope.id)

    @cached_property
    def branch_handoffs(self) -> list[SessionHandoff]:
        """The handoffs of the newest sessions on the branch that was asked for."""
        if self.scope is None or not self.branch:
            return []
        return latest.recent(self.tx, self.scope.id, self.branch)

    @cached_property
    def lead(self) -> SessionHandoff | None:
        """The handoff to resume from: its own, or the newest with work, preferring the branch."""
        if self.own_handoff:
            return self.own_handoff
        choices = self.branch_handoffs or self.repo_handoffs
        # A session that only said hello must not hide the work before it.
        for choice in choices:
            if has_substance(choice.handoff):
                return choice
        return choices[0] if choices else None

    @cached_property
    def handoff(self) -> Handoff:
        """The lead's handoff, or an empty one if no session is recorded."""
        return self.lead.handoff if self.lead else Handoff()

    def carried_on_in(self, record: SessionHandoff) -> SessionHandoff | None:
        """Find the recent session that accepted the plan with which this one ended."""
        plan = record.handoff.unanswered_plan
        for other in self.branch_handoffs + self.repo_handoffs:
            if plan and other.handoff.accepted_plan == plan:
                return other
        return None

    @cached_property
    def task(self) -> Memory | None:
        """The branch's active task."""
        if self.scope is None:
            return None
        return tasks.active(self.tx, self.scope.id, self.branch)

    @cached_property
    def task_parts(self) -> task_text.Parts:
        """The lines of the active task, by their heading."""
        return task_text.parse(self.task.content) if self.task else {}

    @cached_property
    def log_session(self) -> Session | None:
        """The repo's log of typed events."""
        if self.scope is None:
            return None
        return sessions.find(self.tx, self.scope.id, LOG_SESSION)

    @cached_property
    def open_risks(self) -> OpenRisks:
        if self.log_session is None:
            return OpenRisks([], 0)
        could_fit = self.budget // _MIN_TOKENS_PER_RISK + 1
        limit = min(could_fit, _MAX_RISKS_READ)
        listed, total = log.open_risks(self.tx, self.log_session, limit)
        return OpenRisks(listed, total)


def has_substance(handoff: Handoff) -> bool:
    """Say whether anything was asked, changed or planned in a session."""
    return bool(handoff.requests or handoff.files or handoff.todos)
