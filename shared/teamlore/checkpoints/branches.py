"""Tell a branch's work from the rest of a conversation that was on several branches."""

from teamlore.checkpoints.handoff import Handoff

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")


def is_usual_default(branch: str) -> bool:
    return branch in _USUAL_DEFAULTS


def last_changed(handoff: Handoff) -> str | None:
    """Name the branch on which the conversation last edited or committed."""
    return max(handoff.changed_on, key=lambda branch: handoff.changed_on[branch], default=None)


def start_on(handoff: Handoff, branch: str | None) -> int:
    """Return the first turn that belongs to the work on a branch.

    That is the first request after the last change on another branch. The default branch does not
    count as another, since work often begins there and gets its own branch later.
    """
    elsewhere = [
        seq
        for name, seq in handoff.changed_on.items()
        if name != branch and not is_usual_default(name)
    ]
    if not elsewhere or branch is None:
        return 0
    later_requests = [seq for seq in handoff.request_seqs if seq > max(elsewhere)]
    # With no new request, the same work has moved to this branch.
    return min(later_requests, default=0)
