"""Tell a branch's work from the rest of a conversation that was on several branches."""

from teamlore.checkpoints.handoff import Handoff

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_MAX_BRANCHES = 20


def is_usual_default(branch: str) -> bool:
    return branch in _USUAL_DEFAULTS


def is_shared(branch: str | None, default_branch: str | None) -> bool:
    """Say whether a branch holds unrelated work, as the default branch does, or is unknown."""
    return branch is None or branch == default_branch or is_usual_default(branch)


def note_change(handoff: Handoff, branch: str, seq: int, *, is_edit: bool) -> None:
    """Record an edit, a commit or a new pull request on a branch."""
    handoff.last_changed_branch = branch
    # Work often begins on the default branch, and gets a branch of its own before its first commit.
    if is_edit and is_usual_default(branch):
        return
    changes = sorted((handoff.changed_on | {branch: seq}).items(), key=lambda pair: pair[1])
    handoff.changed_on = dict(changes[-_MAX_BRANCHES:])


def start_on(handoff: Handoff, branch: str | None) -> int:
    """Find where the work on a branch starts: at the request after the last change elsewhere."""
    elsewhere = [seq for name, seq in handoff.changed_on.items() if name != branch]
    if not elsewhere or branch is None:
        return 0
    later_requests = [seq for seq in handoff.request_seqs if seq > max(elsewhere)]
    # With no new request, the same work has moved to this branch.
    return min(later_requests, default=0)
