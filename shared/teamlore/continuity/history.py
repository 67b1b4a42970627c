"""Branches and commits of a repo's context, which work like git's.

A commit is a record that names versions of memories. The branches' heads are kept in the working
context of the log's session.
"""

from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from teamlore.checkpoints.models import CONTEXT_COMMIT, Checkpoint
from teamlore.common.event_log import CONTEXT_OP, LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.common.text import one_line
from teamlore.continuity import log, merging, records, state
from teamlore.continuity.merging import MergeConflict, Side
from teamlore.continuity.state import State
from teamlore.db.database import Tx
from teamlore.errors import Conflict, NotFound
from teamlore.evidence import sessions
from teamlore.evidence.models import Event, Session
from teamlore.evidence.typed import Typed
from teamlore.ids import new_id
from teamlore.memories import store as memories

MAIN = "main"
# A commit's name ends with the last characters of a UUIDv7, which are random.
_RANDOM_CHARS = 12
_MESSAGE_CHARS = 300


class Refs(Shape):
    """The branches of a context. It is stored: add fields only with defaults."""

    active_branch: str = MAIN
    # The name of each branch's last commit, if it has one.
    branches: dict[str, str | None] = Field({MAIN: None})


class CommitDetails(Shape):
    """What a commit holds beside its message. It is stored: add fields only with defaults."""

    branch: str
    parents: list[str]
    # By the memory's UUID.
    versions: dict[str, int]


class MergeResult(NamedTuple):
    changed_keys: list[str]
    conflicts: list[MergeConflict]


def details_of(commit: Checkpoint) -> CommitDetails:
    return CommitDetails.model_validate(commit.details)


class History:
    """Reads the branches and commits of a scope's context."""

    def __init__(self, tx: Tx, scope_id: int) -> None:
        self._tx = tx
        self._scope_id = scope_id
        self.refs = Refs()
        session = sessions.find(tx, scope_id, LOG_SESSION)
        if session and session.working_context:
            self.refs = Refs.model_validate(session.working_context.get("refs", {}))

    @property
    def head(self) -> str | None:
        """The name of the active branch's last commit."""
        return self.refs.branches[self.refs.active_branch]

    def uncommitted_keys(self) -> list[str]:
        """List the memories that have changed since the head."""
        current = state.current(self._tx, self._scope_id)
        return state.differing_keys(self._state_at(self.head), current)

    def ancestry(self, head: str | None) -> Iterator[Checkpoint]:
        """Yield a commit and all its ancestors, newest first."""
        pending_by_id = {}
        if commit := self._find_commit(head):
            pending_by_id[commit.id] = commit
        while pending_by_id:
            # Row ids rise over time, so a commit is always yielded before its parents.
            newest_id = max(pending_by_id)
            newest = pending_by_id.pop(newest_id)
            yield newest
            for name in details_of(newest).parents:
                if parent := self._find_commit(name):
                    pending_by_id[parent.id] = parent

    def _find_commit(self, name: str | None) -> Checkpoint | None:
        if name is None:
            return None
        return records.find(self._tx, self._scope_id, CONTEXT_COMMIT, name)

    def _state_at(self, name: str | None) -> State:
        commit = self._find_commit(name)
        if commit is None:
            return {}
        return state.at_versions(self._tx, self._scope_id, details_of(commit).versions)


class LockedHistory(History):
    """Changes a scope's context. The constructor locks the log, and then the scope's memories."""

    def __init__(self, tx: Tx, scope_id: int, author: str) -> None:
        self._log: Session = log.lock(tx, scope_id, author)
        memories.lock_scope(tx, scope_id)
        super().__init__(tx, scope_id)
        self._author = author

    def commit(self, message: str, *, merged: str | None = None) -> None:
        """Record the current state on the active branch. `merged` names a second parent."""
        name = f"ctx-{self._tx.now():%Y%m%d-%H%M%S}-{new_id()[-_RANDOM_CHARS:]}"
        branch = self.refs.active_branch
        details = CommitDetails(
            branch=branch,
            parents=[parent for parent in (self.head, merged) if parent],
            versions=state.current_versions(self._tx, self._scope_id),
        )
        self.refs.branches[branch] = name
        event = self._save_refs(f"Context commit on {branch}: {one_line(message, _MESSAGE_CHARS)}")
        records.add(
            self._tx,
            self._scope_id,
            CONTEXT_COMMIT,
            name,
            text=message,
            details=details.as_json(),
            event=event,
        )

    def create_branch(self, name: str, start: str | None) -> None:
        """Start a branch at another branch, at a commit or, by default, at the head."""
        if name in self.refs.branches:
            raise Conflict(f"The context branch {name!r} exists.", code="key_taken")
        self.refs.branches[name] = self._resolve(start) if start else self.head
        self._save_refs(f"New context branch {name}")

    def switch(self, name: str) -> list[str]:
        """Make a branch active and restore what it holds. List the keys that changed."""
        new_head = self._head_of(name)
        if name == self.refs.active_branch:
            return []
        changed_keys = []
        # If both branches have the same head, uncommitted changes are kept, as in git.
        if new_head != self.head:
            self._require_committed()
            reason = f"Switched to the context {name}."
            changed_keys = self._restore(self._state_at(new_head), reason)
        self.refs.active_branch = name
        self._save_refs(f"Switched to the context branch {name}")
        return changed_keys

    def merge(self, source: str, target: str, prefer: Side | None) -> MergeResult:
        """Merge a branch or commit into a branch, which becomes active.

        If there are conflicts and no side is preferred, nothing changes.
        """
        source_head = self._resolve(source)
        target_head = self._head_of(target)
        target_commits = {commit.source_ref for commit in self.ancestry(target_head)}
        if source_head is None or source_head in target_commits:
            return MergeResult(changed_keys=[], conflicts=[])
        self._require_committed()

        merge_base = self._newest_ancestor(source_head, among=target_commits)
        base_state = self._state_at(merge_base)
        target_state = self._state_at(target_head)
        source_state = self._state_at(source_head)
        merged = merging.merge(base_state, target_state, source_state, prefer)
        if merged.conflicts and prefer is None:
            return MergeResult(changed_keys=[], conflicts=merged.conflicts)

        message = f"Merged {source} into {target}."
        self.refs.active_branch = target
        self._restore(merged.state, message)
        self.commit(message, merged=source_head)
        return MergeResult(state.differing_keys(target_state, merged.state), merged.conflicts)

    def _newest_ancestor(self, head: str, among: set[str | None]) -> str | None:
        for commit in self.ancestry(head):
            if commit.source_ref in among:
                return commit.source_ref
        return None

    def _resolve(self, name: str) -> str | None:
        """Turn the name of a commit or of a branch into that of a commit."""
        if self._find_commit(name):
            return name
        return self._head_of(name)

    def _head_of(self, branch: str) -> str | None:
        if branch not in self.refs.branches:
            raise NotFound(f"There is no context branch {branch!r}.", code="branch_not_found")
        return self.refs.branches[branch]

    def _require_committed(self) -> None:
        if keys := self.uncommitted_keys():
            listed = one_line(", ".join(keys), _MESSAGE_CHARS)
            raise Conflict(
                f"Commit the context first. These have changed: {listed}.",
                code="uncommitted_context",
            )

    def _restore(self, wanted: State, reason: str) -> list[str]:
        return state.restore(self._tx, self._scope_id, wanted, self._author, reason)

    def _save_refs(self, summary: str) -> Event:
        """Store the branches' heads, and record the change in the log."""
        sessions.update_working_context(self._tx, self._log, {"refs": self.refs.as_json()})
        return log.record(self._tx, self._log, summary, Typed(kind=CONTEXT_OP), self._author)
