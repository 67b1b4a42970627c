"""The section of a briefing that lists the open work."""

from collections.abc import Iterator
from typing import NamedTuple

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.checkpoints import branches, carried_over, next_steps
from teamlore.checkpoints.handoff import Note
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.rules import plans

_TIERS = Tiers(
    Tier(first=3, rank=Rank.ESSENTIAL), Tier(first=7, rank=Rank.WOULD_REDO), rest=Rank.CONTEXT
)
# So much of a request's start is enough to recognise it.
_RECOGNISABLE_CHARS = 60


class OpenWork(NamedTuple):
    steps: Section
    # The last request, if some of it is done. It is then no step to take as it stands.
    begun: list[Entry]


class _Step(NamedTuple):
    record: SessionHandoff
    note: Note
    is_to_commit: bool = False


def steps_of_work(context: BriefingContext, lead: SessionHandoff, purpose: Section) -> OpenWork:
    """List the lead's open work, and what earlier conversations left open."""
    steps: list[_Step] = []
    begun: list[Entry] = []
    # What a conversation left open on this branch, it may have finished on the next.
    if not lead.has_moved_on:
        steps, begun = _last_request(context, lead, purpose)
        steps += [*_put_off(lead), *_waiting(lead), *_left_by_earlier(context, lead)]

    entries: dict[str, Entry] = {}
    for step in steps:
        if step.note.seq < branches.start_on(step.record.handoff, lead.branch):
            continue
        entry = Entry(
            context.overruled.marked(step.note.text),
            _TIERS.rank_at(len(entries)),
            context.cite(step.record, step.note.seq),
            open_on=lead.branch,
            until_committed=step.is_to_commit,
        )
        entries.setdefault(entry.text, entry)
    section = Section("Next steps", "next step", list(entries.values()), name="next_steps")
    return OpenWork(section, begun)


def _last_request(
    context: BriefingContext, lead: SessionHandoff, purpose: Section
) -> tuple[list[_Step], list[Entry]]:
    """Give an unfinished request as a step, or as a line of the state if some of it is done."""
    handoff = lead.handoff
    unfinished = next_steps.unfinished_request(handoff)
    if unfinished is None:
        return [], []
    pointer = unfinished._replace(request="")
    if _is_quoted_in(purpose, unfinished.request):
        pointer = pointer._replace(advice=f"{pointer.advice}. It is quoted above")
        return [_Step(lead, pointer.as_step())], []
    if not unfinished.request or not next_steps.has_worked_on_last_request(handoff):
        return [_Step(lead, unfinished.as_step(), next_steps.is_to_commit(unfinished.request))], []

    text = f"Last request, with no closing reply: {context.overruled.marked(unfinished.request)}"
    begun = [Entry(text, Rank.ESSENTIAL, context.cite(lead, unfinished.seq))]
    if next_steps.has_tested_last_request(handoff):
        return [], begun
    return [_Step(lead, pointer.as_step())], begun


def _put_off(lead: SessionHandoff) -> Iterator[_Step]:
    for note in next_steps.put_off(lead.handoff):
        yield _Step(lead, note, next_steps.is_to_commit(note.text))


def _waiting(lead: SessionHandoff) -> Iterator[_Step]:
    """Name what the agent was about to do, or else the questions that it left."""
    handoff = lead.handoff
    if announced := handoff.next_move:
        text = f"The agent was about to do this: {announced.text}"
        yield _Step(lead, Note(text=text, seq=announced.seq))
        return
    last_change_seq = max(handoff.last_edit_seq, handoff.committed_seq)
    questions = [question for question in handoff.questions if question.seq > last_change_seq]
    if not questions:
        return
    asked = " ".join(question.text for question in questions)
    if handoff.unanswered_plan and (opening := plans.proposed_opening(handoff)):
        asked += f" It is: {opening.text}"
    note = Note(text=f"Waiting for an answer: {asked}", seq=questions[-1].seq)
    yield _Step(lead, note, next_steps.is_to_commit(asked))


def _left_by_earlier(context: BriefingContext, lead: SessionHandoff) -> Iterator[_Step]:
    work = context.conversations.work
    for place, record in reversed(list(enumerate(work))):
        if record.at < lead.at and not record.has_moved_on:
            later_handoffs = [later.handoff for later in work[place + 1 :]]
            for note in carried_over.steps_left_by(record.handoff, later_handoffs):
                yield _Step(record, note)


def _is_quoted_in(purpose: Section, request: str) -> bool:
    start = request[:_RECOGNISABLE_CHARS]
    return bool(start) and any(f": {start}" in entry.text for entry in purpose.entries)
