"""Apply a plan to a handoff: as the agent proposes it, and as the person accepts or refuses it."""

import re

from teamlore.checkpoints.handoff import Excerpt, Goal, Handoff, Voice
from teamlore.checkpoints.rules import cutting, excerpts, goals, prose
from teamlore.checkpoints.rules.prose import phrase
from teamlore.common import facts
from teamlore.common.text import one_line

_TITLE_CHARS = 120
# How a prompt starts that carries an accepted plan into a new conversation.
CARRIED_PLAN = phrase(r"(?<!\s)\s*+Implement the following plan:?")
_TITLE = re.compile(r"^# +(?P<title>\S.*)", re.MULTILINE)
# Examples: "Plan: ", "Implementation Plan: "
_TITLE_LABEL = phrase(r"^(?:implementation )?plan ?[:–—-] +")


def apply_proposal(handoff: Handoff, message: str, seq: int) -> None:
    """Keep a proposed plan's excerpts, in place of those of an earlier one that got no yes."""
    excerpts.drop_proposed_plan(handoff)
    excerpts.add(handoff, _pieces_of(message), Voice.PROPOSED_PLAN, seq)


def apply_acceptance(handoff: Handoff, plan_start: str) -> None:
    """Make the proposed plan a goal. If its words were not logged, `apply_carried` follows."""
    handoff.accepted_plan = handoff.accepted_plan or facts.plan_key(plan_start)
    if opening := proposed_opening(handoff):
        goals.add(handoff, Goal(text=opening.text, seq=opening.seq, is_plan=True))
    excerpts.accept_proposed_plan(handoff)


def apply_carried(handoff: Handoff, prompt: str, seq: int) -> str:
    """Apply a prompt that holds an accepted plan. Return what the plan is about."""
    pieces = _pieces_of(CARRIED_PLAN.sub("", prompt, count=1))
    if not pieces:
        return prompt
    excerpts.drop_proposed_plan(handoff)
    excerpts.add(handoff, pieces, Voice.ACCEPTED_PLAN, seq)
    goals.add(handoff, Goal(text=pieces[0].text, seq=seq, is_plan=True))
    return pieces[0].text


def proposed_title(handoff: Handoff) -> str:
    opening = proposed_opening(handoff)
    return prose.sentences(opening.text)[0].rstrip(".") if opening else ""


def proposed_opening(handoff: Handoff) -> Excerpt | None:
    """Return the title and the first words of a plan that has no answer yet."""
    for excerpt in excerpts.excerpts_of(handoff):
        if excerpt.voice == Voice.PROPOSED_PLAN:
            return excerpt
    return None


def _pieces_of(plan: str) -> list[cutting.Piece]:
    """Cut a plan. Its first piece is its title, with the first thing that it says."""
    # The agent's own words may stand before the title.
    heading = _TITLE.search(plan)
    if heading is None:
        return list(cutting.pieces_of(plan))
    title = one_line(_TITLE_LABEL.sub("", heading["title"]), _TITLE_CHARS)
    first, *rest = list(cutting.pieces_of(plan[heading.end() :])) or [cutting.Piece("")]
    opening = f"{prose.with_stop(title)} {first.lead}{first.text}".strip()
    return [cutting.Piece(opening), *rest]
