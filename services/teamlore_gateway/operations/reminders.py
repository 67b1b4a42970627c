"""What an agent is told when a prompt sets a new task."""

from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.briefing import reminders
from teamlore.briefing.result import Briefing
from teamlore.scopes import tree
from teamlore.search.models import Source
from teamlore_gateway.arguments import Name, Query, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation


class GetReminders(Scoped):
    query: Query
    # Memories that this conversation was already reminded of.
    exclude_ids: Annotated[list[Name], Field(max_length=200)] = Field(default_factory=list)
    # As in `GetBriefing`.
    with_marks: SkipJsonSchema[bool] = False


class Reminders(Briefing):
    memory_ids: list[str]


@operation(Capability.READ, FOR_OPERATORS)
def get_reminders(call: Call, request: GetReminders) -> Reminders:
    """At most three memories that strongly match a prompt, as text. Usually none."""
    scope = call.find_scope(request)
    ancestors = tree.ancestors(call.tx, scope)
    hits = call.search(
        [scope, *ancestors], [Source.MEMORY], request.query, limit=reminders.HITS_CONSIDERED
    )
    strong = reminders.strong_matches(call.tx, scope, ancestors, hits, request.query)
    unseen = [memory for memory in strong if memory.uuid not in request.exclude_ids]
    briefing = reminders.as_text(unseen, scope, with_marks=request.with_marks)
    return Reminders(
        text=briefing.text,
        tokens=briefing.tokens,
        trace=briefing.trace,
        marks=briefing.marks,
        memory_ids=[memory.uuid for memory in unseen],
    )
