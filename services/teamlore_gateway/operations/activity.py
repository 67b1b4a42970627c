"""Who is working on what."""

from datetime import timedelta
from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.briefing import recent_work, work_pieces
from teamlore.briefing.recent_work import Work
from teamlore.common.cited_files import MAX_FILES
from teamlore.common.cites import RepoPath
from teamlore.common.recent_work import BRANCH_IDLE_DAYS, MAX_EXCLUDED
from teamlore.common.shapes import Shape
from teamlore.evidence import sessions
from teamlore.evidence.edits import normal_path
from teamlore_gateway.arguments import Name, Scoped, Since
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ONLY_IN_ALL, operation

_MAX_PIECES = 100


class GetRecentWork(Scoped):
    # By default, 14 days ago.
    since: Since | None = None
    # Only work on these files, given from the repo's root.
    paths: Annotated[list[RepoPath], Field(max_length=MAX_FILES)] = Field(default_factory=list)
    default_branch: Name | None = None
    # The conversation that asks, whose own edits do not count.
    session_id: Name | None = None
    # Work that the caller knows to be finished.
    exclude_ids: Annotated[list[Name], Field(max_length=MAX_EXCLUDED)] = Field(default_factory=list)
    limit: Annotated[int, Field(ge=1, le=_MAX_PIECES)] = _MAX_PIECES


class RecentWork(Shape):
    work: list[Work]
    # How many older pieces of work were left out.
    omitted: int
    # The name under which the caller's own work is listed.
    caller: str


@operation(Capability.READ, ONLY_IN_ALL)
def get_recent_work(call: Call, request: GetRecentWork) -> RecentWork:
    """The branches on which agents edited files lately, newest first: who, what for and which
    files. Only git can tell which of them are merged."""
    caller = call.principal.name
    # Private work is never listed, and a private conversation is told of the team's.
    scope = call.reach(request).scope
    if scope is None:
        return RecentWork(work=[], omitted=0, caller=caller)
    tx = call.tx
    paths = [normal_path(path) for path in request.paths]
    pieces = work_pieces.find(
        tx,
        scope.id,
        request.since or tx.now() - timedelta(days=BRANCH_IDLE_DAYS),
        default_branch=request.default_branch,
        paths=paths,
        without=sessions.find(tx, scope.id, request.session_id) if request.session_id else None,
    )
    excluded_ids = set(request.exclude_ids)
    wanted = [piece for piece in pieces if piece.id not in excluded_ids]
    return RecentWork(
        work=recent_work.describe(tx, scope.id, wanted[: request.limit], paths),
        omitted=len(wanted[request.limit :]),
        caller=caller,
    )
