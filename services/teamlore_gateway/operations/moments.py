"""What hooks need to speak up while an agent works, and the log of what they said."""

from typing import Annotated

from pydantic import Field

from teamlore.access.principal import Capability
from teamlore.briefing import file_lessons
from teamlore.common import lessons, limits
from teamlore.common.cited_files import MAX_FILES
from teamlore.common.cites import RepoPath
from teamlore.common.shapes import Shape
from teamlore.lessons import failure_cues, uses
from teamlore.lessons.failure_cues import FailureCue
from teamlore_gateway.arguments import InTimeZone, Moment, Name, Request, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import ONLY_IN_ALL, operation


class HookCues(Shape):
    # `/src/app.py` is one file. `app.py` is any file whose path ends so.
    files: list[str]
    failures: list[FailureCue]


@operation(Capability.READ, ONLY_IN_ALL)
def get_hook_cues(call: Call, request: Scoped) -> HookCues:
    """The files that have lessons, and the failures that have hints. Tool hooks cache them."""
    reach = call.reach(request)
    return HookCues(
        files=file_lessons.file_names(call.tx, reach),
        failures=failure_cues.within(call.tx, reach),
    )


class GetEditContext(InTimeZone, Scoped):
    paths: Annotated[list[RepoPath], Field(min_length=1, max_length=MAX_FILES)]
    # Memories that this conversation was already told of.
    exclude_ids: Annotated[list[Name], Field(max_length=200)] = Field(default_factory=list)


class EditContext(Shape):
    text: str
    memory_ids: list[str]


@operation(Capability.READ, ONLY_IN_ALL)
def get_edit_context(call: Call, request: GetEditContext) -> EditContext:
    """What to know when these files, given from the repo's root, are first edited: at most three
    lessons about them, as text. Usually none."""
    reach = call.reach(request)
    memories = file_lessons.about(call.tx, reach, request.paths, request.exclude_ids)
    if not memories:
        return EditContext(text="", memory_ids=[])
    briefing = file_lessons.as_text(call.tx, memories, reach, request.paths, request.time_zone)
    return EditContext(text=briefing.text, memory_ids=[memory.uuid for memory in memories])


class UseInput(Request):
    id: Name
    moment: lessons.Moment
    at: Moment
    memory_id: Name | None = None
    signature_digest: Name | None = None


class RecordUses(Scoped):
    session_id: Name
    uses: Annotated[list[UseInput], Field(max_length=limits.BATCH_EVENTS)]


class RecordedUses(Shape):
    added: int


@operation(Capability.WRITE, ONLY_IN_ALL)
def record_uses(call: Call, request: RecordUses) -> RecordedUses:
    """Log the memories and the fixes that a hook told a conversation of. Sending a use twice is
    harmless."""
    reach = call.reach(request)
    if not reach.own:
        return RecordedUses(added=0)
    # The log names the conversation, so it is as private as that is.
    session = call.find_session(request, request.session_id)
    if session and reach.is_private(session.scope_id):
        scope_id = session.scope_id
    else:
        scope_id = call.writable_scope(request).id
    reported = [
        uses.ReportedUse(use.id, use.moment, use.at, use.memory_id, use.signature_digest)
        for use in request.uses
    ]
    return RecordedUses(added=uses.record(call.tx, reach, scope_id, request.session_id, reported))
