"""What an agent is told when a prompt sets a new task."""

from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.briefing import reminders
from teamlore.briefing.result import Briefing
from teamlore_gateway.arguments import InTimeZone, Name, Query, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation


class GetReminders(InTimeZone, Scoped):
    query: Query
    # Memories that this conversation was already reminded of.
    exclude_ids: Annotated[list[Name], Field(max_length=200)] = Field(default_factory=list)
    # As in `GetBriefing`.
    with_marks: SkipJsonSchema[bool] = False


class Reminders(Briefing):
    memory_ids: list[str]


@operation(Capability.READ, FOR_OPERATORS)
def get_reminders(call: Call, request: GetReminders) -> Reminders:
    """At most three memories that bear on a prompt, as text. Small talk gets none."""
    reach = call.reach(request)
    # Embedding the prompt may take a while.
    call.commit()
    scores = reminders.find_matches(
        call.backend.searcher, reach, request.query, call.principal.name
    )
    best = reminders.best(call.tx, reach, scores)
    # Weaker matches do not move up in place of those that were said already.
    unseen = [memory for memory in best if memory.uuid not in request.exclude_ids]
    briefing = reminders.as_text(
        call.tx, unseen, reach, with_marks=request.with_marks, zone=request.time_zone
    )
    return Reminders(
        text=briefing.text,
        tokens=briefing.tokens,
        trace=briefing.trace,
        marks=briefing.marks,
        memory_ids=[memory.uuid for memory in unseen],
    )
