"""Why a handoff's picture of the checkout may be out of date, and how to check it."""

import re
import shlex

from teamlore.checkpoints.handoff import Handoff

_COMMIT_ID = re.compile("[0-9a-f]{7,64}")


def pull_request_url(handoff: Handoff) -> str | None:
    # The note's text is the URL, and then the title.
    return handoff.pull_request.text.split()[0] if handoff.pull_request else None


def stale_reasons(handoff: Handoff) -> list[str]:
    """List what the session left open, and so may have changed since."""
    reasons = []
    if handoff.mid_turn:
        reasons.append("The last request had no final reply yet.")
    if handoff.last_edit_seq > handoff.committed_seq:
        reasons.append("The last edits were not committed.")
    if handoff.checks and handoff.last_edit_seq > handoff.last_check_seq:
        reasons.append("Files were edited after the last check.")
    if handoff.pull_request:
        reasons.append("The pull request may have been reviewed, merged or closed.")
    return reasons


def verify_hints(handoff: Handoff) -> list[str]:
    """List commands that show what has changed since. An agent may run them as they are."""
    hints = ["git status"]
    if handoff.commit and _COMMIT_ID.fullmatch(handoff.commit):
        hints.append(f"git log --oneline {handoff.commit}..HEAD")
    else:
        hints.append("git log --oneline -5")
    url = pull_request_url(handoff)
    if url and url.startswith("https://github.com/"):
        hints.append(f"gh pr view {shlex.quote(url)}")
    return hints
