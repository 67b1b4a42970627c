"""Work out which turns a person took back by rewinding their conversation."""

from collections.abc import Sequence

from teamlore.common import facts
from teamlore.evidence.models import Event, EventRole


def is_request(event: Event) -> bool:
    """Say whether a turn is one of those that `Stopped.withdrawn_requests` counts."""
    if event.role == EventRole.USER:
        return True
    return isinstance(facts.fact_in(event.details), facts.SlashCommand)


def requests_taken_back(event: Event) -> int:
    fact = facts.fact_in(event.details)
    return fact.withdrawn_requests if isinstance(fact, facts.Stopped) else 0


def standing(events: Sequence[Event]) -> list[Event]:
    """Leave out each request that a later one of these turns takes back, and all that followed."""
    kept: list[Event] = []
    for event in events:
        if count := requests_taken_back(event):
            kept = before_last_requests(kept, count)
        kept.append(event)
    return kept


def before_last_requests(events: Sequence[Event], count: int) -> list[Event]:
    request_seqs = [event.seq for event in events if is_request(event)]
    if len(request_seqs) < count:
        # The first of the requests came before these turns.
        return []
    return [event for event in events if event.seq < request_seqs[-count]]
