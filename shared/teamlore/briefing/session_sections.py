"""The sections of a briefing about work outside the lead handoff."""

from teamlore.briefing.context import BriefingContext, has_substance
from teamlore.briefing.heading import NAME_CHARS, describe_origin
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.next_steps import open_work
from teamlore.checkpoints.rules.distiller import headline
from teamlore.common.text import ago, one_line
from teamlore.evidence.models import Session

_MATCHES_LISTED = 3
_SNIPPET_CHARS = 600

_SESSIONS_LISTED = 4
_DECISIONS_LISTED = 3
_OPEN_STEPS_LISTED = 3
_SUMMARY_PART_CHARS = 200
_OPEN_STEP_CHARS = 120


def matching_work(context: BriefingContext) -> Section:
    """List the checkpoints that match the query, except the one that the briefing leads with."""
    tiers = Tiers(
        Tier(first=1, rank=Rank.WOULD_REDO),
        Tier(first=2, rank=Rank.MIGHT_REDO),
        rest=Rank.CONTEXT,
    )
    entries: list[Entry] = []
    for hit in context.matches.checkpoints:
        checkpoint = context.tx.get_one(Checkpoint, hit.source_id)
        if context.lead and checkpoint is context.lead.checkpoint:
            continue
        session = context.tx.get_one(Session, checkpoint.session_id)
        age = ago(checkpoint.covers_to, context.now)
        turns = f"#{checkpoint.from_seq}-{checkpoint.through_seq}"
        citation = f" ({age}, {one_line(session.external_id, NAME_CHARS)} {turns})"
        text = one_line(hit.snippet, _SNIPPET_CHARS)
        entries.append(Entry(text, tiers.rank_at(len(entries)), citation))
        if len(entries) == _MATCHES_LISTED:
            break
    title = "Earlier work that matches the query"
    return Section(title, "query result", entries, name="matching_work")


def other_sessions(context: BriefingContext) -> Section:
    """Summarise each other recent session. The first adds decisions if on the lead's branch."""
    entries = []
    for position, record in enumerate(_other_handoffs(context)):
        is_first = position == 0
        rank = Rank.CONTEXT if is_first else Rank.HISTORY
        citation = f" ({one_line(record.session.external_id, NAME_CHARS)})"
        entries.append(Entry(_summarise(context, record), rank, citation, open_on=record.branch))
        if is_first and context.lead and record.branch == context.lead.branch:
            for note in record.handoff.decisions[-_DECISIONS_LISTED:]:
                text = f"Decided there: {note.text}"
                entries.append(Entry(text, Rank.BACKGROUND, f" (its #{note.seq})"))
    return Section("Other recent sessions", "other session note", entries, name="other_sessions")


def _other_handoffs(context: BriefingContext) -> list[SessionHandoff]:
    """Choose one handoff for each session except the lead. Those on the branch come first."""
    if context.lead is None:
        return []
    seen_session_ids = {context.lead.session.id}
    others = []
    for record in context.branch_handoffs + context.repo_handoffs:
        if record.session.id not in seen_session_ids and has_substance(record.handoff):
            seen_session_ids.add(record.session.id)
            others.append(record)
    return others[:_SESSIONS_LISTED]


def _summarise(context: BriefingContext, record: SessionHandoff) -> str:
    handoff = record.handoff
    topic = one_line(headline(handoff) or "", _SUMMARY_PART_CHARS)
    summary = f"{describe_origin(record, context.now)}: {topic}"
    if successor := context.carried_on_in(record):
        name = one_line(successor.session.external_id, NAME_CHARS)
        return f"{summary} → Its plan was accepted, and the work went on in {name}."

    last_outcome = handoff.requests[-1].outcome if handoff.requests else None
    if last_outcome:
        summary += f" → {one_line(last_outcome.text, _SUMMARY_PART_CHARS)}"

    open_steps = open_work(handoff)[:_OPEN_STEPS_LISTED]
    if open_steps:
        steps = "; ".join(one_line(step.text, _OPEN_STEP_CHARS) for step in open_steps)
        summary += f" Left open: {steps}"
    return summary
