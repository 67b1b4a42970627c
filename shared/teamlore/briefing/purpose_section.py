"""The section of a briefing that says what the work is for."""

from collections.abc import Sequence

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank
from teamlore.briefing.state_lines import commit_line
from teamlore.checkpoints import branches, purpose
from teamlore.checkpoints.handoff import Goal
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.common.tokens import term_set


def purpose_of_work(context: BriefingContext, lead: SessionHandoff) -> Section:
    """Say what the pull request, the branch's name and the likeliest goal make of the work."""
    work = context.conversations.work
    topic = purpose.topic_of(lead.branch)
    chosen = purpose.choose([record.handoff for record in work], lead.branch)
    if chosen and topic and not chosen.is_telling:
        chosen = None

    entries = []
    opened = _opened_pull_request(context, lead)
    if opened:
        entries.append(opened)
    is_named = opened is not None and not term_set(topic).isdisjoint(term_set(opened.text))
    if topic and not (is_named or context.task):
        # The conversation that set the goal may not have been captured.
        entries.append(Entry(f"By its name, the branch is for: {topic}", Rank.ESSENTIAL))
    if not (opened or (chosen and chosen.goal.is_plan)):
        entries += _description(context, topic)
    if chosen:
        label = _label(chosen.goal, stands_alone=not topic and not context.task)
        text = context.overruled.marked(chosen.goal.text)
        citation = context.cite(work[chosen.source], chosen.goal.seq)
        entries.append(Entry(f"{label}: {text}", Rank.ESSENTIAL, citation))

    if topic and len(entries) == 1 and not opened:
        entries += _first_commit_about(topic, work)
    plans = [goal for goal in lead.handoff.goals if goal.is_plan]
    if chosen and plans and plans[-1].text != chosen.goal.text:
        text = f"Latest accepted plan: {context.overruled.marked(plans[-1].text)}"
        entries.append(Entry(text, Rank.WOULD_REDO, context.cite(lead, plans[-1].seq)))
    return Section("Purpose", "purpose line", entries, name="purpose")


def _label(goal: Goal, *, stands_alone: bool) -> str:
    """Call a goal the objective only if no task or name says that it may be just a part of it."""
    if stands_alone:
        return "Objective"
    return "Accepted plan" if goal.is_plan else "Asked for"


def _description(context: BriefingContext, topic: str) -> list[Entry]:
    """Quote what an agent said the branch does, if that has to do with the branch's name."""
    for record in context.conversations.work:
        for note in record.handoff.descriptions:
            if not term_set(topic).isdisjoint(term_set(note.text)):
                text = f"Agent: {context.overruled.marked(note.text)}"
                return [Entry(text, Rank.ESSENTIAL, context.cite(record, note.seq))]
    return []


def _first_commit_about(topic: str, work: Sequence[SessionHandoff]) -> list[Entry]:
    for record in work:
        for note in record.handoff.commits:
            if 2 * len(term_set(topic) & term_set(note.text)) > len(term_set(topic)):
                return [Entry(commit_line(note), Rank.ESSENTIAL)]
    return []


def _opened_pull_request(context: BriefingContext, lead: SessionHandoff) -> Entry | None:
    for record in reversed(context.conversations.work):
        opened = record.handoff.pull_request
        if opened and opened.seq >= branches.start_on(record.handoff, lead.branch):
            url, _, title = opened.text.partition(" ")
            return Entry(f"Pull request: {title} {url}", Rank.ESSENTIAL)
    return None
