"""Keep the requests and plans that may say what the work is for, and count the edits for each."""

from collections.abc import Sequence

from teamlore.checkpoints.handoff import Goal, Handoff, Note
from teamlore.checkpoints.rules.cutting import Piece
from teamlore.checkpoints.rules.prose import phrase

_MAX_GOALS = 16
_MAX_DESCRIPTIONS = 4
# Examples: "This PR fixes a race.", "What the branch does: adds a cache."
_DESCRIBES = phrase(
    r"\b(?:this|the|your) (?:pr|pull request|branch)(?: #?\d+)? (?:adds|changes|does|enables|fixes"
    r"|implements|improves|introduces|makes|moves|refactors|removes|replaces|updates)\b(?! not\b)"
)


def goals_of(handoff: Handoff) -> list[Goal]:
    """Return a handoff's goals. One that an earlier release stored has only its objective."""
    if handoff.excerpts is not None or handoff.objective is None:
        return handoff.goals
    objective = handoff.objective
    return [Goal(text=objective.text, seq=objective.seq, is_opening=True, edits=len(handoff.files))]


def add(handoff: Handoff, goal: Goal) -> None:
    """Add a goal. If there are too many, drop the one with the fewest edits, but not the first."""
    # A person who stops the agent often sends the same prompt again, with more at its end.
    kept = [old for old in handoff.goals if old.edits or not goal.text.startswith(old.text[:-1])]
    if len(kept) >= _MAX_GOALS:
        kept.remove(min(kept[1:], key=lambda old: (old.is_plan, old.edits)))
    handoff.goals = [*kept, goal]


def note_descriptions(handoff: Handoff, pieces: Sequence[Piece], seq: int) -> None:
    """Keep the first thing that a reply says a branch or a pull request does."""
    for piece in pieces:
        text = piece.text if _DESCRIBES.search(piece.text) else piece.lead + piece.text
        if _DESCRIBES.search(text):
            descriptions = [*handoff.descriptions, Note(text=text, seq=seq)]
            handoff.descriptions = descriptions[-_MAX_DESCRIPTIONS:]
            return


def count_edit(handoff: Handoff) -> None:
    if handoff.goals:
        handoff.goals[-1].edits += 1
