"""The sections of a briefing about the work that the agent resumes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from teamlore.briefing import selection
from teamlore.briefing.context import BriefingContext
from teamlore.briefing.heading import NAME_CHARS, describe_origin
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.purpose_section import purpose_of_work
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.briefing.selection import Quote
from teamlore.briefing.state_lines import state_lines
from teamlore.briefing.steps_section import steps_of_work
from teamlore.checkpoints.handoff import Voice
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.common.text import one_line

# These tiers count the characters of the better quotes, and not their number.
_QUOTE_TIERS = Tiers(
    Tier(first=1_200, rank=Rank.WOULD_REDO),
    Tier(first=2_200, rank=Rank.MIGHT_REDO),
    Tier(first=3_600, rank=Rank.CONTEXT),
    Tier(first=5_200, rank=Rank.BACKGROUND),
    rest=Rank.HISTORY,
)
_HISTORY_TITLE = "History (later turns may overrule)"
_LABELS = {
    Voice.PERSON: "User",
    Voice.PASTED: "User",
    Voice.PROPOSED_PLAN: "Proposed",
    Voice.ACCEPTED_PLAN: "Plan",
    Voice.AGENT: "Agent",
    Voice.MODEL: "Summary",
}


class _Ranked(NamedTuple):
    quote: Quote
    entry: Entry


def resumed_work(context: BriefingContext) -> list[Section]:
    """Build the sections together, since none may repeat another."""
    lead = context.conversations.lead
    if lead is None:
        return []
    purpose = purpose_of_work(context, lead)
    steps, begun = steps_of_work(context, lead, purpose)
    said = [entry.text for entry in (*purpose.entries, *steps.entries, *begun)]
    ranked = _ranked_quotes(context, lead, said)

    own = [each for each in ranked if each.quote.record is lead]
    decisions = _entries(own, lambda quote: quote.excerpt.is_decision)
    last_reply = _entries(own, selection.is_of_last_reply)
    history = _entries(own, _is_history)
    facts = [entry for entry in state_lines(context, lead) if entry.text not in said]
    state = [*begun, *last_reply, *facts]
    sections = [
        purpose,
        steps,
        Section("Decisions", "decision", decisions, name="decisions"),
        Section(_HISTORY_TITLE, "excerpt", history, name="history"),
        Section("Where the work stands", "status line", state, name="state"),
    ]
    for record in reversed(context.conversations.work):
        if record is not lead:
            sections.append(_other_conversation(context, record, lead, ranked))
    return sections


def _ranked_quotes(
    context: BriefingContext, lead: SessionHandoff, said: list[str]
) -> list[_Ranked]:
    work = context.conversations.work
    quotes = [
        quote
        for record in work
        if not context.still_holds(record)
        for quote in selection.quotes_in(record, lead)
        if not context.overruled.covers(record.session.id, quote.excerpt.seq, quote.excerpt.text)
    ]
    ranked = []
    chars_before = 0
    for place, quote in enumerate(selection.best_first(quotes, work, lead, said), start=1):
        excerpt = quote.excerpt
        citation = f" [#{excerpt.seq}]" if quote.record is lead else f" [its #{excerpt.seq}]"
        rank = _QUOTE_TIERS.rank_at(chars_before)
        why = f"excerpt {place} by worth"
        entry = Entry(excerpt.text, rank, citation, why=why, order=place, label=_label(quote))
        ranked.append(_Ranked(quote, entry))
        chars_before += len(excerpt.text)
    return ranked


def _label(quote: Quote) -> str:
    excerpt = quote.excerpt
    if excerpt.is_decision:
        # It says itself whose it is.
        return ""
    speaker = _LABELS[excerpt.voice]
    if quote.is_foreign:
        speaker += ", on another branch"
    elif selection.precedes_edits(quote):
        speaker += ", before later edits"
    return f"{speaker}: {excerpt.lead}"


def _other_conversation(
    context: BriefingContext,
    record: SessionHandoff,
    lead: SessionHandoff,
    ranked: Sequence[_Ranked],
) -> Section:
    when = "Later" if record.at > lead.at else "Earlier"
    origin = describe_origin(record, context, with_branch=record.branch != lead.branch)
    title = f"{when} in this work: {origin} ({one_line(record.session.external_id, NAME_CHARS)})"
    entries = _entries(ranked, lambda quote: quote.record is record)
    return Section(title, "excerpt", entries, name="other_conversation")


def _is_history(quote: Quote) -> bool:
    return not quote.excerpt.is_decision and not selection.is_of_last_reply(quote)


def _entries(ranked: Sequence[_Ranked], is_wanted: Callable[[Quote], bool]) -> list[Entry]:
    """List the entries of the wanted quotes, in the order in which they were said."""
    in_order = sorted(ranked, key=lambda each: each.quote.position)
    return [each.entry for each in in_order if is_wanted(each.quote)]
