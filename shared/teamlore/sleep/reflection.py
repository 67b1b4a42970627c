"""The reflecting phase: draw insights and procedures from memories, or from earlier reflections."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import func, select

from teamlore.common.text import one_line
from teamlore.db.database import Tx
from teamlore.errors import InvalidRequest
from teamlore.ids import new_id
from teamlore.jobs.payloads import Sleep
from teamlore.memories import lineage
from teamlore.memories import store as memories
from teamlore.memories.details import MemoryDetails
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import Memory, MemoryRole, SleepProgress, Trust
from teamlore.review.risks import reads_as_an_order
from teamlore.sleep import learnings, reflection_drafts
from teamlore.sleep.learnings import ReflectionLevel
from teamlore.sleep.models import Change, ChangeKind, CycleNotes
from teamlore.sleep.reflection_drafts import MAX_LISTED, Procedure, Reflection
from teamlore.sleep.steps import AUTHOR, CycleStep, ModelRequest
from teamlore.tiers import warm

MIN_REFLECTIONS_FOR_META = 3
# A full sleep cycle reflects only if this many revisions are both within the window and newer
# than the last reflection.
_MIN_REVISIONS = 3
_REVISION_WINDOW = timedelta(days=1)

_MAX_PROMPT_CHARS = 12_000
_MAX_CONDITION_CHARS = 300
_MAX_ACTION_CHARS = 500
# The end of a UUIDv7 is its random part.
_KEY_SUFFIX_CHARS = 12


def require_sources(tx: Tx, scope_id: int, options: Sleep) -> None:
    """Refuse a request to reflect if the scope holds too little to reflect on."""
    now = tx.now()
    if _level(options) is ReflectionLevel.ON_REFLECTIONS:
        earlier = learnings.reflections(
            tx, scope_id, now, limit=MIN_REFLECTIONS_FOR_META, level=ReflectionLevel.ON_MEMORIES
        )
        if len(earlier) < MIN_REFLECTIONS_FOR_META:
            raise InvalidRequest(f"It takes at least {MIN_REFLECTIONS_FOR_META} reflections.")
    elif warm.is_empty(tx, scope_id, now):
        raise InvalidRequest("There is no warm memory to reflect on. Consolidate first.")


def ask_for_reflection(step: CycleStep) -> ModelRequest | None:
    """Prepare to reflect on the newest sources, if someone asked for it or it is due."""
    now = step.tx.now()
    was_requested = step.options.plan != "sleep"
    if not was_requested and not _is_due(step, now):
        return None
    sources = _sources(step, now)
    if not sources:
        return None

    chars_per_source = _MAX_PROMPT_CHARS // len(sources)
    data = "\n".join(one_line(source.content, chars_per_source) for source in sources)
    # A reflection by rule is shallow, so it is the fallback only if someone asked for a reflection.
    by_rule = partial(_reflect_by_rule, sources) if was_requested else None
    return ModelRequest(
        reflection_drafts.PROMPT, data, use=partial(_store, sources), without_model=by_rule
    )


def _level(options: Sleep) -> ReflectionLevel:
    if options.plan == "meta_reflect":
        return ReflectionLevel.ON_REFLECTIONS
    return ReflectionLevel.ON_MEMORIES


def _is_due(step: CycleStep, now: datetime) -> bool:
    if not step.options.include_reflection:
        return False
    since = now - _REVISION_WINDOW
    if last_reflection := learnings.last_reflection(step.tx, step.scope_id, now):
        since = max(since, last_reflection.created_at)
    revision_count = select(func.count()).where(
        Change.scope_id == step.scope_id,
        Change.created_at > since,
        Change.kind.in_((ChangeKind.REVISED, ChangeKind.SUPERSEDED)),
    )
    return step.tx.execute(revision_count).scalar_one() >= _MIN_REVISIONS


def _sources(step: CycleStep, now: datetime) -> list[Memory]:
    """List the newest memories or reflections to reflect on, with the oldest of them first."""
    limit = step.options.reflection_limit
    if _level(step.options) is ReflectionLevel.ON_REFLECTIONS:
        newest = learnings.reflections(
            step.tx, step.scope_id, now, limit=limit, level=ReflectionLevel.ON_MEMORIES
        )
    else:
        newest = step.tx.scalars(
            warm.in_scope(step.scope_id, now)
            .order_by(Memory.updated_at.desc(), Memory.id.desc())
            .limit(limit)
        ).all()
    return list(reversed(newest))


def _reflect_by_rule(sources: Sequence[Memory], step: CycleStep) -> bool:
    if _level(step.options) is ReflectionLevel.ON_REFLECTIONS:
        draft = reflection_drafts.from_reflections(sources)
    else:
        draft = reflection_drafts.from_memories(step.tx, sources)
    return _store(sources, step, draft)


def _store(sources: Sequence[Memory], step: CycleStep, draft: Reflection) -> bool:
    """Store a reflection and its procedures, which ends the phase."""
    wording = memories.Wording(
        key=f"reflection-{new_id()[-_KEY_SUFFIX_CHARS:]}",
        content=draft.reflection,
        category="reflection",
        importance=_level(step.options).value,
        details=MemoryDetails(
            insights=_first_distinct(draft.key_insights),
            contradictions=_first_distinct(draft.contradictions),
            trigger=step.options.trigger,
        ),
    )
    reflection = _add_memory(step, wording, MemoryRole.REFLECTION, sources)
    step.cycle.save_notes(CycleNotes(reflection_id=reflection.id, reviewed=len(sources)))
    for procedure in draft.procedures[:MAX_LISTED]:
        _store_procedure(step, procedure, reflection)
    return False


def _first_distinct(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(texts))[:MAX_LISTED]


def _store_procedure(step: CycleStep, procedure: Procedure, reflection: Memory) -> None:
    """Store a procedure, unless it is known already or reads like an injected instruction."""
    condition = one_line(procedure.condition, _MAX_CONDITION_CHARS)
    action = one_line(procedure.action, _MAX_ACTION_CHARS)
    content = f"{condition}: {action}"
    key = f"procedure-{key_from_content(content)}"
    if memories.find(step.tx, step.scope_id, key) or reads_as_an_order(content):
        return
    details = MemoryDetails(condition=procedure.condition, action=procedure.action)
    wording = memories.Wording(key, content, category="procedure", details=details)
    memory = _add_memory(step, wording, MemoryRole.PROCEDURE, [reflection])
    memory.confidence = procedure.confidence


def _add_memory(
    step: CycleStep, wording: memories.Wording, role: MemoryRole, sources: Sequence[Memory]
) -> Memory:
    memory = memories.write(
        step.tx, step.scope_id, wording, trust=Trust.DERIVED, author=AUTHOR, role=role
    )
    # Otherwise the scope would count as changed, and sleep again.
    memory.examined = SleepProgress.GRAPHED
    lineage.record(step.tx, memory.uuid, [source.uuid for source in sources])
    step.record_change(ChangeKind.REFLECTED, f"A new {role}.", memory.id, version=memory.version)
    return memory
