"""What an agent is told when a command fails in a way that was seen before."""

from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.common.shapes import Shape
from teamlore.lessons import failures
from teamlore_gateway.arguments import InTimeZone, Name, Query, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_OPERATORS, operation


class GetFailureHint(InTimeZone, Scoped):
    command: Query = ""
    # As `teamlore.common.signatures` makes them, the most telling first.
    signatures: Annotated[list[Query], Field(max_length=20)]
    # The conversation that asks. It is not told of its own fixes.
    session_id: Name | None = None


class FailureHint(Shape):
    text: str = ""
    memory_ids: list[str] = Field(default_factory=list)
    signature_digest: str | None = None


@operation(Capability.READ, FOR_OPERATORS)
def get_failure_hint(call: Call, request: GetFailureHint) -> FailureHint:
    """The cause and the fix of a failure that another conversation got past. Usually nothing."""
    asker = call.find_session(request, request.session_id) if request.session_id else None
    hint = failures.hint(
        call.tx, call.reach(request), request.command, request.signatures, asker, request.time_zone
    )
    if hint is None:
        return FailureHint()
    return FailureHint(
        text=hint.text,
        memory_ids=[hint.memory.uuid] if hint.memory else [],
        signature_digest=hint.signature_digest,
    )
