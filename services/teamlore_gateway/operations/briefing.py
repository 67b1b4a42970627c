"""What an agent reads when it starts, as text."""

from typing import Annotated, Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.briefing import reminders
from teamlore.briefing.compose import compose
from teamlore.briefing.layout import DEFAULT_TOKENS, Briefing
from teamlore.common.event_log import LOG_SESSION
from teamlore.scopes import tree
from teamlore.search.models import Source
from teamlore.search.query import Filters
from teamlore_gateway.arguments import RARE, Name, Query, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import AGENT, OPERATOR, operation

_HITS_FOR_A_BRIEFING = 20


class GetBriefing(Scoped):
    branch: Name | None = None
    query: Query | None = None
    budget_tokens: Annotated[int, Field(ge=1, le=1_000_000)] = DEFAULT_TOKENS
    trace_lines: Annotated[bool, RARE] = Field(False, description="Say why each line is in or out.")
    # Set by clients that are in a checkout, and fill the marks in.
    with_marks: SkipJsonSchema[bool] = False


@operation(Capability.READ, AGENT)
def get_briefing(call: Call, request: GetBriefing) -> Briefing:
    """Call this first when starting or resuming work: next steps, what was asked and done, and the
    team's memory, for a repo and branch, within a token budget. A query brings matches forward."""
    scope = call.find_scope(request)
    hits = []
    if request.query:
        above = tree.ancestors(call.tx, scope)
        hits = [
            *call.search(
                [scope, *above], [Source.MEMORY], request.query, limit=_HITS_FOR_A_BRIEFING
            ),
            *call.search([scope], [Source.CHECKPOINT], request.query, limit=5),
        ]
        if log := call.find_session(request, LOG_SESSION):
            own: dict[str, Any] = {
                "filters": Filters(session_ids=[log.id]),
                "in_context": False,
                "mode": "keyword",
            }
            hits += call.search([scope], [Source.EVIDENCE], request.query, limit=10, **own)
    key = call.scope_name(request).key
    return compose(
        call.tx,
        key,
        scope,
        request.branch,
        hits,
        request.budget_tokens,
        query=request.query or "",
        with_marks=request.with_marks,
        with_lines=request.trace_lines,
    )


class GetReminders(Scoped):
    query: Query
    # Memories that this conversation was already reminded of.
    exclude_ids: Annotated[list[Name], Field(max_length=200)] = Field(default_factory=list)
    with_marks: SkipJsonSchema[bool] = False


class Reminders(Briefing):
    memory_ids: list[str]


@operation(Capability.READ, OPERATOR)
def get_reminders(call: Call, request: GetReminders) -> Reminders:
    """At most three memories that strongly match a prompt, as text. Usually none."""
    scope = call.find_scope(request)
    above = tree.ancestors(call.tx, scope)
    hits = call.search([scope, *above], [Source.MEMORY], request.query, limit=10)
    strong = reminders.strong_matches(call.tx, scope, above, hits, request.query)
    fresh = [memory for memory in strong if memory.uuid not in request.exclude_ids]
    text = reminders.as_text(fresh, scope, with_marks=request.with_marks)
    return Reminders(**vars(text), memory_ids=[memory.uuid for memory in fresh])
