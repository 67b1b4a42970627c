"""Apply turns to a handoff one at a time, so the result does not depend on where windows end."""

from collections.abc import Iterable

from teamlore.checkpoints import branches, purpose
from teamlore.checkpoints.handoff import Handoff, Note
from teamlore.checkpoints.rules import (
    activity,
    assistant_turns,
    excerpts,
    forgetting,
    goals,
    person_turns,
)
from teamlore.common import facts
from teamlore.evidence.models import Event, EventRole

_CHANGES = (facts.FileChanged, facts.Committed, facts.PullRequestOpened)


def continue_from(previous: Handoff | None) -> Handoff:
    """Return a copy of the previous handoff, or an empty one, to apply further turns to."""
    # Much quicker than a deep copy.
    handoff = Handoff.model_validate(previous.model_dump()) if previous else Handoff()
    handoff.goals = goals.goals_of(handoff)
    handoff.excerpts = excerpts.excerpts_of(handoff)
    return handoff


def fold(previous: Handoff | None, events: Iterable[Event]) -> Handoff:
    """Return the handoff as it stands after these events."""
    handoff = continue_from(previous)
    branch = None
    for event in events:
        apply_event(handoff, event)
        branch = event.branch
    choose_objective(handoff, branch)
    return handoff


def apply_event(handoff: Handoff, event: Event) -> None:
    """Update the handoff in place with the session's next event."""
    details = event.details or {}
    activity.note_commit(handoff, details.get("commit"))
    if event.role == EventRole.USER:
        handoff.folder = activity.folder_in(details) or None
        person_turns.apply_prompt(handoff, event.content, event.seq)
    elif event.role == EventRole.ASSISTANT and details.get("proposal"):
        assistant_turns.apply_proposal(handoff, event)
    elif event.role == EventRole.ASSISTANT:
        assistant_turns.apply_reply(handoff, event)
    elif fact := facts.fact_in(details):
        _apply_fact(handoff, fact, event)
    activity.note_checkout(handoff, details)


def choose_objective(handoff: Handoff, branch: str | None) -> None:
    """Set the objective from the goals, once the last of some events is applied."""
    chosen = purpose.choose([handoff], branch)
    handoff.objective = Note(text=chosen.goal.text, seq=chosen.goal.seq) if chosen else None


def _apply_fact(handoff: Handoff, fact: facts.Fact, event: Event) -> None:
    details = event.details or {}
    if isinstance(fact, facts.SlashCommand):
        person_turns.apply_prompt(handoff, fact.name, event.seq)
        return
    if isinstance(fact, facts.Stopped):
        handoff.stopped = True
        handoff.announced = None
        forgetting.rewind(handoff, fact.withdrawn_requests)
        return

    if isinstance(fact, facts.Answered):
        person_turns.apply_answer(handoff, fact, event.seq)
    if isinstance(fact, facts.FileChanged):
        goals.count_edit(handoff)
    if event.branch and isinstance(fact, _CHANGES):
        is_edit = isinstance(fact, facts.FileChanged)
        branches.note_change(handoff, event.branch, event.seq, is_edit=is_edit)
    activity.apply_fact(handoff, fact, event.seq, activity.folder_in(details))
    # Any other activity means that work has resumed. An update of the to-do list, or a command that
    # the person typed, can follow the final reply.
    if not isinstance(fact, facts.PlanSet) and not details.get("typed"):
        handoff.mid_turn = True
