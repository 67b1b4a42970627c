"""Read the history back: the conversations, and whatever a printed reference stands for."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.reading import conversations, lookup, pages, records
from teamlore.reading.conversations import Conversation
from teamlore.reading.records import ShownRecord
from teamlore_gateway.arguments import HistoryFilters, InTimeZone, Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.paging import Page, ScopedPageRequest, page_of
from teamlore_gateway.registry import IN_ESSENTIAL, ONLY_IN_ALL, operation


class ListConversations(HistoryFilters, ScopedPageRequest):
    only: Literal["mine", "private"] | None = Field(
        None, description="Only those that you began, or only your private ones."
    )


@operation(Capability.READ, ONLY_IN_ALL)
def list_conversations(
    call: Call, request: ListConversations
) -> list[Conversation] | Page[Conversation]:
    """A scope's conversations with their titles, most recently active first."""
    reach = call.reach(request)
    searched = replace(reach, scope=None) if request.only == "private" else reach
    begun_by = call.principal.name if request.only == "mine" else None
    listing = conversations.newest_first(call.tx, searched, request.history_filter, begun_by)
    found = page_of(call.tx, request, "conversations", listing, lambda session: session)
    if isinstance(found, list):
        return conversations.describe(call.tx, reach, found)
    return Page(
        kind=found.kind, items=conversations.describe(call.tx, reach, found.items), page=found.page
    )


class ResolveReference(Scoped):
    reference: Name


class Span(Shape):
    from_seq: int
    through_seq: int


class Resolved(Shape):
    # Either `conversation` or `record` is set.
    conversation: Conversation | None = None
    # The turns that the reference names, if it names any.
    cited: Span | None = None
    # Those turns or, around a single one, its neighbours in the same answer.
    context: Span | None = None
    # The prompt that a single cited turn answers.
    request_seq: int | None = None
    record: ShownRecord | None = None


@operation(Capability.READ, ONLY_IN_ALL)
def resolve_reference(call: Call, request: ResolveReference) -> Resolved:
    """Say which conversation and turns, or which memory, proposal or checkpoint, a reference such
    as 7b0e5c1a#12 stands for. list_events then has the turns."""
    reach = call.reach(request)
    target = lookup.find(call.tx, reach, request.reference)
    if not isinstance(target, lookup.Place):
        return Resolved(record=records.describe(call.tx, reach, target))
    session, turns = target
    [conversation] = conversations.describe(call.tx, reach, [session])
    if turns is None:
        return Resolved(conversation=conversation)
    through_seq = min(turns.last or session.last_seq, session.last_seq)
    cited = Span(from_seq=turns.first, through_seq=through_seq)
    if not turns.is_one:
        return Resolved(conversation=conversation, cited=cited, context=cited)
    first, last = conversations.exchange_around(call.tx, session, turns.first)
    context = Span(from_seq=first, through_seq=last)
    prompt = conversations.request_behind(call.tx, session, turns.first)
    request_seq = prompt.seq if prompt else None
    return Resolved(
        conversation=conversation, cited=cited, context=context, request_seq=request_seq
    )


class ReadOn(InTimeZone, Scoped):
    reference: Name
    budget_tokens: Annotated[int, Field(ge=pages.MIN_TOKENS, le=100_000)] = 1_000


class Passage(Shape):
    text: str


@operation(Capability.READ, IN_ESSENTIAL)
def read_on(call: Call, request: ReadOn) -> Passage:
    """Open what teamlore cited, when the quote is not enough: a turn and what followed
    (7b0e5c1a#12), a range (7b0e5c1a#3-9), a session, a memory's key or a commit."""
    reach = call.reach(request)
    target = lookup.find(call.tx, reach, request.reference)
    if isinstance(target, lookup.Place):
        text = pages.of_place(call.tx, reach, target, request.budget_tokens, request.time_zone)
    else:
        record = records.describe(call.tx, reach, target)
        text = pages.of_record(record, request.budget_tokens, request.time_zone)
    return Passage(text=text)
