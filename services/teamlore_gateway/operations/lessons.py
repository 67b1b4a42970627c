"""List a repo's lessons, and decide which of them agents are told."""

from datetime import datetime
from typing import Annotated

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from teamlore.access.principal import Capability
from teamlore.briefing import file_lessons
from teamlore.common.shapes import Shape
from teamlore.db.base import utc_now
from teamlore.db.database import Tx
from teamlore.errors import Conflict
from teamlore.lessons import listing
from teamlore.lessons.listing import SourceTurn
from teamlore.memories import store, visibility
from teamlore.memories.models import Trust
from teamlore.review.queries import count_pending
from teamlore.scopes.models import Scope
from teamlore_gateway.arguments import Count, FilePath, Name, Scoped
from teamlore_gateway.call import Call
from teamlore_gateway.registry import FOR_REVIEWERS, operation
from teamlore_gateway.views import MemoryView


class ListLessons(Scoped):
    trust: Trust | None = None
    file: FilePath | None = Field(None, description="Only the lessons about this file.")
    limit: Annotated[int, Field(ge=1, le=10_000)] = 100
    # Where `total` stops counting. The console sets it, to stay quick in a very large repo.
    count_up_to: SkipJsonSchema[Count | None] = None


class LessonSource(Shape):
    # Such as "ana", or "ana's agent".
    speaker: str
    at: datetime
    session_id: str
    seq: int


class LessonView(Shape):
    id: str
    key: str
    title: str | None
    content: str
    kind: str
    trust: str
    author: str
    # False for an unreviewed lesson of a repo that wants reviewed memory only.
    in_use: bool
    conversations: int = Field(description="How many conversations stated it.")
    uses: int = Field(description="How often a hook said it.")
    source: LessonSource | None
    files: list[str] = Field(description="What a learned lesson is about: paths, or their ends.")
    package: str | None = Field(description="The monorepo's package that it is about, if any.")


class Lessons(Shape):
    lessons: list[LessonView]
    total: int = Field(description="How many there are, whatever the limit.")
    waiting: int = Field(description="How many proposals wait for review.")
    reviewed_only: bool


@operation(Capability.READ, FOR_REVIEWERS)
def list_lessons(call: Call, request: ListLessons) -> Lessons:
    """A repo's lessons, best first, with how often each came up and was said, and its source."""
    scope = call.find_scope(request)
    if scope is None:
        return Lessons(lessons=[], total=0, waiting=0, reviewed_only=False)
    lessons, total = _best_lessons(call.tx, scope, request)
    return Lessons(
        lessons=lessons,
        total=total,
        waiting=count_pending(call.tx, scope.id),
        reviewed_only=scope.reviewed_only,
    )


def _best_lessons(tx: Tx, scope: Scope, request: ListLessons) -> tuple[list[LessonView], int]:
    wanted = listing.is_lesson(scope.id, utc_now(), request.trust)
    if request.file:
        wanted = file_lessons.is_about(tx, scope.id, wanted, request.file)
    memories = listing.best_first(tx, [scope.id], wanted, request.limit)
    conversations = listing.count_conversations(tx, scope.id)
    uses = listing.count_uses(tx, scope.id)
    turns = listing.source_turns(tx, memories)
    views = [
        LessonView(
            id=memory.uuid,
            files=memory.details.lesson.files if memory.details.lesson else [],
            key=memory.key,
            title=memory.title,
            content=memory.content,
            kind=memory.category,
            trust=memory.trust,
            author=memory.author,
            package=memory.details.package,
            in_use=memory.trust == Trust.REVIEWED or not scope.reviewed_only,
            conversations=conversations.get(memory.id, 0),
            uses=uses.get(memory.id, 0),
            source=_source_view(turns.get(memory.id)),
        )
        for memory in memories
    ]
    return views, listing.count(tx, wanted, request.count_up_to)


def _source_view(turn: SourceTurn | None) -> LessonSource | None:
    if turn is None:
        return None
    return LessonSource(speaker=turn.speaker, at=turn.at, session_id=turn.session_id, seq=turn.seq)


class ApproveMemory(Scoped):
    key: Name


@operation(Capability.REVIEW, FOR_REVIEWERS)
def approve_memory(call: Call, request: ApproveMemory) -> MemoryView:
    """Mark a memory as reviewed, as it stands. To reject one, call deactivate_memory."""
    memory = call.memory(request, request.key)
    if not visibility.is_recallable(memory, utc_now()):
        raise Conflict(f"{memory.key!r} is not a memory in use.", code="memory_not_in_use")
    approved = store.write(
        call.tx,
        memory.scope_id,
        store.wording_of(memory),
        trust=Trust.REVIEWED,
        author=call.principal.name,
        reason="Approved.",
    )
    return MemoryView.of(call.tx, approved)


class SetReviewedOnly(Scoped):
    reviewed_only: bool


class ReviewedOnly(Shape):
    scope_key: str
    reviewed_only: bool


@operation(Capability.REVIEW, FOR_REVIEWERS)
def set_reviewed_only(call: Call, request: SetReviewedOnly) -> ReviewedOnly:
    """Choose whether a repo's agents are told only memory that a person has reviewed."""
    scope = call.writable_scope(request)
    scope.reviewed_only = request.reviewed_only
    return ReviewedOnly(scope_key=scope.key, reviewed_only=scope.reviewed_only)
