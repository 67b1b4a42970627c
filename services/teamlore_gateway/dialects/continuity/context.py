"""Commit, branch, switch and merge a repo's context."""

from datetime import datetime
from itertools import islice
from typing import Self

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.checkpoints.models import Checkpoint
from teamlore.common.shapes import Shape
from teamlore.continuity import state
from teamlore.continuity.history import History, LockedHistory, Refs, details_of
from teamlore.continuity.merging import MergeConflict, Side
from teamlore_gateway.arguments import Name, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation

_COMMITS_SHOWN = 20


class Commit(Shape):
    id: str
    message: str
    parents: list[str]
    author: str
    created_at: datetime

    @classmethod
    def of(cls, commit: Checkpoint) -> Self:
        """Show a context commit, which is stored as a checkpoint."""
        return cls(
            id=commit.source_ref or "",
            message=commit.summary_text,
            parents=details_of(commit).parents,
            author=commit.author,
            created_at=commit.covers_to,
        )


class Context(Refs):
    head: str | None
    commits: list[Commit] = Field(description="The last 20 of the active branch.")
    uncommitted: list[str]
    digest: str = Field(description="It changes whenever the state does.")
    changed: list[str] = Field(default_factory=list, description="By this switch or merge.")
    conflicts: list[MergeConflict] = Field(default_factory=list)


@operation(Capability.READ, FOR_OPERATORS)
def get_context(call: Call, request: Scoped) -> Context:
    """The context's branches and commits, and which tasks, facts and decisions are uncommitted."""
    scope_id = call.scope_id(request)
    history = History(call.tx, scope_id)
    newest_commits = islice(history.ancestry(history.head), _COMMITS_SHOWN)
    return Context(
        active_branch=history.refs.active_branch,
        branches=history.refs.branches,
        head=history.head,
        commits=[Commit.of(commit) for commit in newest_commits],
        uncommitted=history.uncommitted_keys(),
        digest=state.current_digest(call.tx, scope_id),
    )


class CommitContext(Scoped):
    message: Text


@operation(Capability.WRITE, FOR_OPERATORS)
def commit_context(call: Call, request: CommitContext) -> Context:
    """Record the repo's tasks, capsules, and unreviewed project facts and decisions."""
    history = _lock_history(call, request)
    history.commit(request.message)
    return get_context(call, request)


class SwitchContext(Scoped):
    name: Name


class BranchContext(SwitchContext):
    start: Name | None = Field(None, description="A branch or a commit. Default: the head.")


@operation(Capability.WRITE, FOR_OPERATORS)
def branch_context(call: Call, request: BranchContext) -> Context:
    """Start a branch of the context, without switching to it."""
    history = _lock_history(call, request)
    history.create_branch(request.name, request.start)
    return get_context(call, request)


@operation(Capability.WRITE, FOR_OPERATORS)
def switch_context(call: Call, request: SwitchContext) -> Context:
    """Restore what a context branch holds, for everyone in the repo. Commit first."""
    history = _lock_history(call, request)
    changed_keys = history.switch(request.name)
    context = get_context(call, request)
    context.changed = changed_keys
    return context


class MergeContext(Scoped):
    source: Name
    target: Name | None = Field(None, description="It becomes active. Default: the active one.")
    prefer: Side | None = None


@operation(Capability.WRITE, FOR_OPERATORS)
def merge_context(call: Call, request: MergeContext) -> Context:
    """Merge two context branches. With conflicts, nothing changes unless a side is preferred."""
    history = _lock_history(call, request)
    target = request.target or history.refs.active_branch
    result = history.merge(request.source, target, request.prefer)
    context = get_context(call, request)
    context.changed = result.changed_keys
    context.conflicts = result.conflicts
    return context


def _lock_history(call: Call, request: Scoped) -> LockedHistory:
    scope = call.writable_scope(request)
    return LockedHistory(call.tx, scope.id, call.principal.name)
