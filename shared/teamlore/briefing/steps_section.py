"""The section of a briefing that lists the open work."""

from collections.abc import Iterator
from typing import NamedTuple

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.checkpoints import branches, next_steps
from teamlore.checkpoints.handoff import Handoff, Note
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.rules import plans

_TIERS = Tiers(
    Tier(first=3, rank=Rank.ESSENTIAL), Tier(first=7, rank=Rank.WOULD_REDO), rest=Rank.CONTEXT
)
# So much of a request's start is enough to recognise it.
_RECOGNISABLE_CHARS = 60


class OpenWork(NamedTuple):
    steps: Section
    # The last request, if a step points to it. Some of it is done, so it is no step itself.
    begun: list[Entry]


def open_work(context: BriefingContext, lead: SessionHandoff, purpose: Section) -> OpenWork:
    """List the lead's open work, and that of earlier conversations if nothing has changed since."""
    entries: list[Entry] = []
    begun = []
    for record, step in _steps(context, lead):
        text = context.overruled.marked(step.text)
        citation = context.cite(record, step.seq)
        if step == next_steps.unfinished_request(lead.handoff):
            advice, _, request = text.partition(": ")
            if _is_quoted_in(purpose, request):
                text = f"{advice}. It is quoted above."
            elif request and next_steps.has_worked_on_last_request(lead.handoff):
                text = f"{advice}."
                begun.append(Entry(f"Last request: {request}", Rank.ESSENTIAL, citation))
        if all(entry.text != text for entry in entries):
            rank = _TIERS.rank_at(len(entries))
            to_commit = next_steps.is_to_commit(step)
            entries.append(
                Entry(text, rank, citation, open_on=lead.branch, until_committed=to_commit)
            )
    return OpenWork(Section("Next steps", "next step", entries, name="next_steps"), begun)


def _steps(context: BriefingContext, lead: SessionHandoff) -> Iterator[tuple[SessionHandoff, Note]]:
    # What a conversation left open on this branch, it may have finished on the next.
    if lead.has_moved_on:
        return
    start = branches.start_on(lead.handoff, lead.branch)
    steps = next_steps.open_work(lead.handoff) + _waiting(lead.handoff)
    yield from ((lead, step) for step in steps if step.seq >= start)

    earlier = [record for record in context.conversations.work if record.at < lead.at]
    later = lead
    for record in reversed(earlier):
        has_done_work = later.handoff.files or later.handoff.commits or later.handoff.checks
        if has_done_work or record.has_moved_on:
            return
        yield from ((record, step) for step in next_steps.put_off(record.handoff))
        later = record


def _waiting(handoff: Handoff) -> list[Note]:
    """Name what the agent was about to do, or else the questions that it left."""
    if announced := handoff.next_move:
        return [Note(text=f"The agent was about to do this: {announced.text}", seq=announced.seq)]
    last_change_seq = max(handoff.last_edit_seq, handoff.committed_seq)
    questions = [question for question in handoff.questions if question.seq > last_change_seq]
    if not questions:
        return []
    texts = " ".join(question.text for question in questions)
    if handoff.unanswered_plan and (opening := plans.proposed_opening(handoff)):
        texts += f" It is: {opening.text}"
    return [Note(text=f"Waiting for an answer: {texts}", seq=questions[-1].seq)]


def _is_quoted_in(purpose: Section, request: str) -> bool:
    start = request[:_RECOGNISABLE_CHARS]
    return bool(start) and any(f": {start}" in entry.text for entry in purpose.entries)
