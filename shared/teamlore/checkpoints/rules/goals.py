"""Keep the requests and plans that may say what the work is for, and count the edits for each."""

from teamlore.checkpoints.handoff import Goal, Handoff

_MAX_GOALS = 16


def goals_of(handoff: Handoff) -> list[Goal]:
    """Return a handoff's goals. One that an earlier release stored has only its objective."""
    if handoff.goals or handoff.objective is None:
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


def count_edit(handoff: Handoff) -> None:
    if handoff.goals:
        handoff.goals[-1].edits += 1
