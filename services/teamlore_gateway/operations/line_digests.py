"""Store the digests of the lines that edits added, for `blame`."""

from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.blame import store
from teamlore.common import limits
from teamlore.common.line_digests import Salt, Written
from teamlore.common.shapes import Shape
from teamlore.evidence import sessions
from teamlore_gateway.arguments import Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ONLY_IN_ALL, operation


class EditLines(Written):
    # The id of the edit's turn.
    id: Name


class RecordLines(Scoped):
    session_id: Name
    salt: Salt
    edits: Annotated[list[EditLines], Field(max_length=limits.BATCH_EVENTS)]


class LinesRecorded(Shape):
    added: int


@operation(Capability.WRITE, ONLY_IN_ALL)
def record_lines(call: Call, request: RecordLines) -> LinesRecorded:
    """Add the digests of their lines to your stored edits, for blame. Hooks and ingest do this."""
    found = call.find_session(request, request.session_id)
    if found is None:
        return LinesRecorded(added=0)
    session = sessions.lock(call.tx, found.id)
    written = {
        edit.id: Written(hunks=edit.hunks, may_repeat=edit.may_repeat) for edit in request.edits
    }
    author = None if call.principal.can(Capability.OPERATOR) else call.principal.name
    return LinesRecorded(added=store.record(call.tx, session, request.salt, written, author))


@operation(Capability.READ, ONLY_IN_ALL)
def list_line_salts(call: Call, request: Scoped) -> list[str]:
    """List the salts of a repo's digests of lines. A client needs them to call blame."""
    salts = set()
    for scope_id in call.own_scope_ids(request):
        salts.update(store.salts(call.tx, scope_id))
    return sorted(salts)
