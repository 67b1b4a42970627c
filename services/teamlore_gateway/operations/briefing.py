"""What an agent reads when it starts, as text."""

from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.briefing.compose import compose
from teamlore.briefing.context import Checkout, Resumed
from teamlore.briefing.layout import DEFAULT_TOKENS
from teamlore.briefing.matches import Matches, find_matches
from teamlore.briefing.result import Briefing
from teamlore_gateway.arguments import RARE, InTimeZone, Name, Query, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_AGENTS, IN_ESSENTIAL, operation


class GetBriefing(InTimeZone, Scoped):
    branch: Name | None = None
    query: Query | None = None
    session_id: Annotated[Name | None, RARE] = Field(
        None, description="Lead with this session, as after its own compaction."
    )
    budget_tokens: Annotated[int, Field(ge=1, le=1_000_000)] = DEFAULT_TOKENS
    trace_lines: Annotated[bool, RARE] = Field(False, description="Say why each line is in or out.")
    # Off by default: the sections repeat the text, and an agent pays tokens for both.
    include_sections: Annotated[bool, RARE] = Field(
        False, description="Also return the text's sections as data."
    )
    # Asks for placeholders beside cited files. A client in a checkout replaces each with a note
    # on whether the file has changed.
    with_marks: SkipJsonSchema[bool] = False
    # With this, the result also says what the client should check against git.
    checkout: SkipJsonSchema[Checkout | None] = None
    # With `session_id`: what that conversation still has, and need not be told again.
    resumed: SkipJsonSchema[Resumed | None] = None


@operation(Capability.READ, FOR_AGENTS | IN_ESSENTIAL)
def get_briefing(call: Call, request: GetBriefing) -> Briefing:
    """Call this first when starting or resuming work: next steps, what was done, and the team's
    memory. A query brings matches forward."""
    reach = call.reach(request)
    matches = Matches()
    if request.query:
        # Embedding the query may take a while.
        call.commit()
        matches = find_matches(call.backend.searcher, reach, request.query, call.principal.name)
    return compose(
        call.tx,
        call.scope_name(request).key,
        reach,
        request.branch,
        matches,
        request.budget_tokens,
        session_id=request.session_id,
        resumed=request.resumed,
        checkout=request.checkout,
        time_zone=request.time_zone,
        with_marks=request.with_marks,
        with_lines=request.trace_lines,
        with_sections=request.include_sections,
    )
