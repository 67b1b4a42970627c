"""The sections of a briefing about work outside the lead handoff."""

from collections.abc import Sequence

from teamlore.briefing.context import BriefingContext
from teamlore.briefing.heading import NAME_CHARS, describe_origin
from teamlore.briefing.layout import Entry, Section
from teamlore.briefing.ranks import Rank, Tier, Tiers
from teamlore.checkpoints import purpose
from teamlore.checkpoints.latest import SessionHandoff
from teamlore.checkpoints.models import Checkpoint
from teamlore.checkpoints.rules.distiller import headline
from teamlore.common.text import ago, one_line
from teamlore.evidence.models import Session
from teamlore.review.overruled import overruled_behind
from teamlore.scopes.reach import PRIVATE_MARK

_MATCHES_LISTED = 3
_SNIPPET_CHARS = 600

_OTHERS_LISTED = 4
# A client in a checkout drops those that are merged.
_OTHERS_TO_CHECK = 8
_TOPIC_CHARS = 160


def matching_work(context: BriefingContext) -> Section:
    """List the checkpoints that match the query, except the one that the briefing leads with."""
    tiers = Tiers(
        Tier(first=1, rank=Rank.WOULD_REDO),
        Tier(first=2, rank=Rank.MIGHT_REDO),
        rest=Rank.CONTEXT,
    )
    lead = context.conversations.lead
    entries: list[Entry] = []
    for hit in context.matches.checkpoints:
        checkpoint = context.tx.get_one(Checkpoint, hit.source_id)
        if lead and checkpoint is lead.checkpoint:
            continue
        session = context.tx.get_one(Session, checkpoint.session_id)
        age = ago(checkpoint.covers_to, context.now)
        if context.reach.is_private(session.scope_id):
            age += f", {PRIVATE_MARK}"
        turns = f"#{checkpoint.from_seq}-{checkpoint.through_seq}"
        citation = f" ({age}, {one_line(session.external_id, NAME_CHARS)} {turns})"
        text = one_line(
            overruled_behind(context.tx, checkpoint).marked(hit.snippet), _SNIPPET_CHARS
        )
        entries.append(Entry(text, tiers.rank_at(len(entries)), citation))
        if len(entries) == _MATCHES_LISTED:
            break
    title = "Earlier work that matches the query"
    return Section(title, "query result", entries, name="matching_work")


def other_sessions(context: BriefingContext) -> Section:
    """Say in one line each what else is being worked on. None of it is the asker's to finish."""
    has_lead = context.conversations.lead is not None
    tiers = Tiers(
        Tier(first=2, rank=Rank.BACKGROUND if has_lead else Rank.WOULD_REDO),
        rest=Rank.HISTORY if has_lead else Rank.CONTEXT,
    )
    entries: list[Entry] = []
    limit = _OTHERS_TO_CHECK if context.checkout else _OTHERS_LISTED
    for newest_first in context.conversations.others[:limit]:
        newest = newest_first[0]
        if context.still_holds(newest):
            continue
        text = describe_origin(newest, context)
        if topic := context.overruled.marked(_topic(newest_first)):
            text += f": {one_line(topic, _TOPIC_CHARS)}"
        citation = f" ({one_line(newest.session.external_id, NAME_CHARS)})"
        branch = None if context.conversations.is_shared(newest.branch) else newest.branch
        entries.append(Entry(text, tiers.rank_at(len(entries)), citation, open_on=branch))
    return Section("Other recent work", "other session note", entries, name="other_sessions")


def _topic(newest_first: Sequence[SessionHandoff]) -> str:
    newest = newest_first[0]
    chosen = purpose.choose([record.handoff for record in reversed(newest_first)], newest.branch)
    if chosen and chosen.is_telling:
        return chosen.goal.text
    # The branch's name says more than a mere step of the work would.
    if purpose.topic_of(newest.branch):
        return ""
    return chosen.goal.text if chosen else headline(newest.handoff) or ""
