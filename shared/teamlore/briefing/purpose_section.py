"""The section of a briefing that says what the work is for."""

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank
from teamlore.checkpoints import branches, purpose
from teamlore.checkpoints.handoff import Note
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.common.tokens import query_terms


def purpose_of_work(context: BriefingContext, lead: SessionHandoff) -> Section:
    """State the objective, from all the conversations of the work, and its pull request."""
    work = context.conversations.work
    entries = []
    chosen = purpose.choose([record.handoff for record in work], lead.branch)
    pull_request = _pull_request(context, lead)
    topic = purpose.topic_of(lead.branch)
    said = " ".join([chosen.goal.text if chosen else "", pull_request.text if pull_request else ""])
    is_off_topic = bool(topic) and set(query_terms(topic)).isdisjoint(query_terms(said))

    if is_off_topic and not context.task:
        # As when the conversation that set the goal was not captured.
        entries.append(Entry(f"By its name, the branch is for: {topic}", Rank.ESSENTIAL))
    if chosen:
        # The task's objective was written on purpose, and stands above this section.
        label = "Main request" if is_off_topic or context.task else "Objective"
        text = context.overruled.marked(chosen.goal.text)
        citation = context.cite(work[chosen.source], chosen.goal.seq)
        entries.append(Entry(f"{label}: {text}", Rank.ESSENTIAL, citation))
    if pull_request:
        entries.append(pull_request)
    return Section("Purpose", "purpose line", entries, name="purpose")


def _pull_request(context: BriefingContext, lead: SessionHandoff) -> Entry | None:
    """Name the pull request that was opened for the branch or, failing that, looked at last."""

    def is_of_branch(note: Note, record: SessionHandoff) -> bool:
        return note.seq >= branches.start_on(record.handoff, lead.branch)

    for record in reversed(context.conversations.work):
        opened = record.handoff.pull_request
        if opened and is_of_branch(opened, record):
            citation = context.cite(record, opened.seq)
            return Entry(f"Opened pull request: {opened.text}", Rank.WOULD_REDO, citation)
    seen = lead.handoff.pull_request_seen
    if seen and is_of_branch(seen, lead):
        text = f"Last looked at pull request #{seen.text}"
        return Entry(text, Rank.WOULD_REDO, context.cite(lead, seen.seq))
    return None
