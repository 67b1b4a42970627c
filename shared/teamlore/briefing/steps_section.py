"""The section of a briefing that lists the open work."""

from collections.abc import Iterator

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.checkpoints import branches, next_steps
from teamlore.checkpoints.handoff import Handoff, Note
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.rules import prompts

_TIERS = Tiers(
    Tier(first=3, rank=Rank.ESSENTIAL), Tier(first=7, rank=Rank.WOULD_REDO), rest=Rank.CONTEXT
)
# So much of a request's start is enough to recognise it.
_RECOGNISABLE_CHARS = 60


def open_steps(context: BriefingContext, lead: SessionHandoff, purpose: Section) -> Section:
    """List the lead's open work, and that of earlier conversations if nothing has changed since."""
    entries: list[Entry] = []
    for record, step in _steps(context, lead):
        text = context.overruled.marked(_without_objective(step, record.handoff, purpose))
        if any(entry.text == text for entry in entries):
            continue
        entries.append(
            Entry(
                text,
                _TIERS.rank_at(len(entries)),
                context.cite(record, step.seq),
                open_on=lead.branch,
                until_committed=next_steps.is_to_commit(step, record.handoff),
            )
        )
    return Section("Next steps", "next step", entries, name="next_steps")


def _steps(context: BriefingContext, lead: SessionHandoff) -> Iterator[tuple[SessionHandoff, Note]]:
    start = branches.start_on(lead.handoff, lead.branch)
    if lead.branch == lead.session.branch:
        steps = next_steps.open_work(lead.handoff) + _waiting(lead.handoff)
    else:
        # The conversation went on elsewhere, so its last request here may well have been finished.
        steps = next_steps.put_off(lead.handoff)
    yield from ((lead, step) for step in steps if step.seq >= start)

    earlier = [record for record in context.conversations.work if record.at < lead.at]
    later = lead
    for record in reversed(earlier):
        if later.handoff.files or later.handoff.commits or later.handoff.checks:
            return
        yield from ((record, step) for step in next_steps.put_off(record.handoff))
        later = record


def _waiting(handoff: Handoff) -> list[Note]:
    """List what the agent was about to do, or else the questions that it left."""
    announced = handoff.announced
    if handoff.mid_turn and announced and not handoff.stopped:
        if prompts.is_chore(announced.text) or announced.seq < handoff.committed_seq:
            return []
        has_begun = announced.seq < max(handoff.last_edit_seq, handoff.last_check_seq)
        lead_in = "The agent had begun on this" if has_begun else "The agent was about to do this"
        return [Note(text=f"{lead_in}: {announced.text}", seq=announced.seq)]
    return [
        Note(text=f"Waiting for an answer: {question.text}", seq=question.seq)
        for question in handoff.questions
        if question.seq > max(handoff.last_edit_seq, handoff.committed_seq)
    ]


def _without_objective(step: Note, handoff: Handoff, purpose: Section) -> str:
    """Point to a request that the purpose quotes, in place of quoting it again."""
    if step != next_steps.unfinished_request(handoff):
        return step.text
    advice, _, request = step.text.partition(": ")
    start = request[:_RECOGNISABLE_CHARS]
    if start and any(f": {start}" in entry.text for entry in purpose.entries):
        return f"{advice}. It is quoted above."
    return step.text
