"""Commit, branch, switch and merge a repo's context."""

from datetime import datetime
from itertools import islice

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.event_log import LOG_SESSION
from teamlore.common.shapes import Shape
from teamlore.continuity import log, state
from teamlore.continuity.history import History, Refs
from teamlore.continuity.state import Side
from teamlore.ids import canonical_json, digest
from teamlore.memories import store as memories
from teamlore_gateway.arguments import Name, Scoped, Text
from teamlore_gateway.call import Call
from teamlore_gateway.registry import OPERATOR, operation

_COMMITS_SHOWN = 20


class Commit(Shape):
    id: str
    message: str
    parents: list[str]
    author: str
    created_at: datetime


class Context(Refs):
    head: str | None
    commits: list[Commit] = Field(description="The last 20 of the active branch.")
    uncommitted: list[str]
    digest: str = Field(description="It changes whenever the state does.")
    changed: list[str] = Field(default_factory=list, description="By this switch or merge.")
    conflicts: list[dict[str, str | None]] = Field(default_factory=list)


@operation(Capability.READ, OPERATOR)
def get_context(call: Call, request: Scoped) -> Context:
    """The context's branches and commits, and which tasks, facts and decisions are uncommitted."""
    tx, scope_id = call.tx, call.scope_id(request)
    history = History(tx, call.find_session(request, LOG_SESSION), scope_id, call.principal.name)
    commits = [
        Commit(
            id=each.source_ref or "",
            message=each.summary_text,
            parents=(each.details or {})["parents"],
            author=each.author,
            created_at=each.covers_to,
        )
        for each in islice(history.ancestry(history.head), _COMMITS_SHOWN)
    ]
    versions = canonical_json([(each.uuid, each.version) for each in state.held(tx, scope_id)])
    return Context(
        **vars(history.refs),
        head=history.head,
        commits=commits,
        uncommitted=history.uncommitted(),
        digest=digest(versions),
    )


class CommitContext(Scoped):
    message: Text


@operation(Capability.WRITE, OPERATOR)
def commit_context(call: Call, request: CommitContext) -> Context:
    """Record the repo's tasks, capsules, and unreviewed project facts and decisions."""
    _locked(call, request).commit(request.message)
    return get_context(call, request)


class SwitchContext(Scoped):
    name: Name


class BranchContext(SwitchContext):
    start: Name | None = Field(None, description="A branch or a commit. Default: the head.")


@operation(Capability.WRITE, OPERATOR)
def branch_context(call: Call, request: BranchContext) -> Context:
    """Start a branch of the context, without switching to it."""
    _locked(call, request).branch(request.name, request.start)
    return get_context(call, request)


@operation(Capability.WRITE, OPERATOR)
def switch_context(call: Call, request: SwitchContext) -> Context:
    """Restore what a context branch holds, for everyone in the repo. Commit first."""
    changed = _locked(call, request).switch(request.name)
    return get_context(call, request).model_copy(update={"changed": changed})


class MergeContext(Scoped):
    source: Name
    target: Name | None = Field(None, description="It becomes active. Default: the active one.")
    prefer: Side | None = None


@operation(Capability.WRITE, OPERATOR)
def merge_context(call: Call, request: MergeContext) -> Context:
    """Merge two context branches. With conflicts, nothing changes unless a side is preferred."""
    history = _locked(call, request)
    changed, conflicts = history.merge(
        request.source, request.target or history.refs.active_branch, request.prefer
    )
    return get_context(call, request).model_copy(
        update={"changed": changed, "conflicts": conflicts}
    )


def _locked(call: Call, request: Scoped) -> History:
    scope, author = call.writable_scope(request), call.principal.name
    session = log.lock(call.tx, scope.id, author)
    memories.lock_scope(call.tx, scope.id)
    return History(call.tx, session, scope.id, author)
