"""Choose the conversations that a briefing draws on, and the one that it resumes from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from teamlore.checkpoints import branches, latest
from teamlore.checkpoints.handoff import Handoff
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.next_steps import open_work
from teamlore.db.database import Tx
from teamlore.evidence import sessions

_BRANCH_SESSIONS = 8
_REPO_SESSIONS = 12
# Both count back from the repo's newest turn, so that a holiday hides nothing.
_LEADS_DEFAULT_BRANCH_FOR = timedelta(days=3)
_COUNTS_AS_RECENT_FOR = timedelta(days=14)


@dataclass(frozen=True)
class Conversations:
    """A repo's conversations, as seen by whoever asks. Each property is loaded once."""

    tx: Tx
    # The repo, and then the asker's private part of it, as far as they exist.
    scope_ids: list[int]
    branch: str | None
    default_branch: str | None
    package: str | None
    # The conversation that asks, if it goes on after a compaction or a break.
    session_id: str | None

    @cached_property
    def lead(self) -> SessionHandoff | None:
        """The handoff to resume from: the asker's own, or else the newest with work."""
        if self.own:
            return self.own
        choices = self._on_branch if self.branch else self.recent
        if self.branch and self.is_shared(self.branch):
            choices = [choice for choice in choices if self._is_going_on(choice)]
        if not choices:
            # Not every client says which branch it is on.
            unplaced = [record for record in self.recent if record.branch is None]
            choices = [choice for choice in unplaced if self._is_going_on(choice)]
        # A session that only said hello must not hide the work before it.
        with_work = [choice for choice in choices if _has_substance(choice.handoff)]
        in_package = [choice for choice in with_work if self._is_in_package(choice.handoff)]
        return next(iter(in_package or with_work or choices), None)

    @cached_property
    def own(self) -> SessionHandoff | None:
        """The handoff of the conversation that asks, if it has done anything."""
        if self.session_id is None:
            return None
        for scope_id in reversed(self.scope_ids):
            session = sessions.find(self.tx, scope_id, self.session_id)
            if session and session.has_turns:
                record = latest.of_session(self.tx, session)
                return record if _has_substance(record.handoff) else None
        return None

    @cached_property
    def work(self) -> list[SessionHandoff]:
        """The lead, and the other conversations on the same piece of work, oldest first."""
        if self.lead is None:
            return []
        by_session = {self.lead.session.id: self.lead}
        if not self.is_shared(self.lead.branch):
            for record in self._on_lead_branch():
                if _has_substance(record.handoff) and not record.session.is_one_shot:
                    by_session.setdefault(record.session.id, record)

        oldest = min(by_session.values(), key=lambda record: record.at)
        if planning := latest.that_planned(self.tx, oldest):
            by_session.setdefault(planning.session.id, planning)
        return sorted(by_session.values(), key=lambda record: (record.at, record.session.id))

    @cached_property
    def others(self) -> list[list[SessionHandoff]]:
        """Recent work that is not the lead's, newest first. A branch's conversations go together.

        It is left out for one who asks on a branch with work of its own, as it would only distract.
        """
        if self.lead and self.lead.branch and not self.is_shared(self.branch):
            return []
        told_ids = {record.session.id for record in self.work}
        groups: dict[str | int, list[SessionHandoff]] = {}
        for record in self.recent:
            if record.session.id in told_ids or not self._is_worth_a_line(record):
                continue
            key = record.session.id if self.is_shared(record.branch) else str(record.branch)
            groups.setdefault(key, []).append(record)
        return list(groups.values())

    @cached_property
    def recent(self) -> list[SessionHandoff]:
        """The handoffs of the repo's newest sessions, on any branch."""
        return latest.recent(self.tx, self.scope_ids, limit=_REPO_SESSIONS, known=self._on_branch)

    def is_shared(self, branch: str | None) -> bool:
        return branches.is_shared(branch, self.default_branch)

    @cached_property
    def _on_branch(self) -> list[SessionHandoff]:
        if not self.branch:
            return []
        return self._that_worked_on(self.branch)

    def _on_lead_branch(self) -> Sequence[SessionHandoff]:
        if self.lead is None or self.lead.branch == self.branch:
            return self._on_branch
        return self._that_worked_on(self.lead.branch)

    def _that_worked_on(self, branch: str | None) -> list[SessionHandoff]:
        """List a branch's conversations, without those that only passed through it."""
        records = latest.recent(self.tx, self.scope_ids, branch, limit=_BRANCH_SESSIONS)
        working = [
            record
            for record in records
            if not record.has_moved_on or record.handoff.last_changed_branch == branch
        ]
        return working or records

    def _is_going_on(self, record: SessionHandoff) -> bool:
        """Say whether a conversation's work is on the default branch itself, and is fresh."""
        changed_on = record.handoff.last_changed_branch or record.branch
        if record.has_moved_on or changed_on != record.branch:
            return False
        if self._is_in_another_package(record.handoff) or self._was_carried_on(record):
            return False
        if not _left_work(record.handoff):
            # Somebody's question matters only until the next piece of work.
            later = [other for other in self.recent if other.at > record.at]
            return not any(_left_work(other.handoff) for other in later)
        return self._age(record) <= _LEADS_DEFAULT_BRANCH_FOR

    def _is_worth_a_line(self, record: SessionHandoff) -> bool:
        if self._age(record) > _COUNTS_AS_RECENT_FOR or not _has_substance(record.handoff):
            return False
        if self._was_carried_on(record):
            return False
        is_newest = record is self.recent[0]
        return is_newest or not self.is_shared(record.branch) or _left_work(record.handoff)

    def _was_carried_on(self, record: SessionHandoff) -> bool:
        plan = record.handoff.unanswered_plan
        return any(plan and other.handoff.accepted_plan == plan for other in self.recent)

    def _age(self, record: SessionHandoff) -> timedelta:
        return max(other.at for other in [record, *self.recent]) - record.at

    def _is_in_package(self, handoff: Handoff) -> bool:
        if self.package is None:
            return False
        paths = [f"{handoff.folder}/", *(file.path for file in handoff.files)]
        return any(path.startswith(f"{self.package}/") for path in paths)

    def _is_in_another_package(self, handoff: Handoff) -> bool:
        if self.package is None or self._is_in_package(handoff):
            return False
        return handoff.folder is not None and not self.package.startswith(f"{handoff.folder}/")


def _left_work(handoff: Handoff) -> bool:
    """Say whether a session did more than talk."""
    return bool(handoff.files or handoff.commits or handoff.unanswered_plan or open_work(handoff))


def _has_substance(handoff: Handoff) -> bool:
    """Say whether anything was asked, changed or planned in a session."""
    return bool(handoff.requests or handoff.files or handoff.todos)
