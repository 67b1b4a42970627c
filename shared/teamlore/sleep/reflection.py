"""Phase 5: draw insights and procedures from memories, and principles from those reflections."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Annotated

from pydantic import BaseModel, Field
from sqlalchemy import func, select

from teamlore.common.text import counted, one_line
from teamlore.db.database import Tx
from teamlore.graph.extraction import extract
from teamlore.ids import new_id
from teamlore.memories import lineage
from teamlore.memories import store as memories
from teamlore.memories.details import MemoryDetails
from teamlore.memories.entries import entries_of
from teamlore.memories.keys import key_from_content
from teamlore.memories.models import ACTIVE, Memory, MemoryRole, SleepProgress, Trust
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.review.risks import reads_as_an_order
from teamlore.sleep.comparing import contradictions
from teamlore.sleep.models import Change, ChangeKind
from teamlore.sleep.scoring import IS_WARM
from teamlore.sleep.steps import AUTHOR, Ask, CycleStep

LEAST_REFLECTIONS = 3
_LEAST_REVISIONS, _MOST, _PROMPT_CHARS = 3, 10, 12_000
_CONDITION = r"(?P<condition>(?:when(?:ever)?|if|before|after) [^,.\n]{3,160})"
_RULES = (
    re.compile(rf"(?i)(?:^|(?<=[.!] )){_CONDITION}, (?P<action>[^\n]{{3,300}}?)(?:[.!](?= |$)|$)"),
    re.compile(rf"(?i)\b(?P<action>(?:always|never) [^,.\n]{{3,200}}?) {_CONDITION}"),
)


class Rule(BaseModel):
    condition: str
    action: str
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.5


class Reflection(BaseModel):
    reflection: Annotated[str, Field(min_length=1), asking_for(maxLength=1_200)]
    key_insights: Annotated[list[str], asking_for(maxItems=_MOST)] = Field(default_factory=list)
    contradictions: Annotated[list[str], asking_for(maxItems=_MOST)] = Field(default_factory=list)
    procedures: Annotated[list[Rule], asking_for(maxItems=_MOST)] = Field(default_factory=list)


QUESTION = StructuredPrompt(
    "You reflect on an agent's memories, or on earlier reflections. Reply with one JSON object: "
    '{"reflection": a paragraph on patterns, "key_insights": [sentences], "contradictions": '
    '[sentences], "procedures": [{"condition": when, "action": what, "confidence": 0 to 1}]}.',
    Reflection,
)


def reflections(tx: Tx, scope_id: int, limit: int, level: int | None = None) -> Sequence[Memory]:
    """Newest first. The level is kept as the importance, so that it can be asked for."""
    found = select(Memory).filter_by(scope_id=scope_id, role=MemoryRole.REFLECTION, status=ACTIVE)
    found = found.filter_by(importance=level) if level else found
    return tx.scalars(found.order_by(Memory.id.desc()).limit(limit)).all()


def ask(step: CycleStep) -> Ask | None:
    tx, scope_id, options = step.tx, step.cycle.scope_id, step.options
    if options.plan == "sleep" and not (options.include_reflection and _is_due(step)):
        return None
    warm = (
        select(Memory)
        .where(Memory.scope_id == scope_id, IS_WARM)
        .order_by(Memory.updated_at.desc(), Memory.id.desc())
    )
    if options.plan == "meta_reflect":
        sources = reflections(tx, scope_id, options.reflection_limit, level=1)[::-1]
    else:
        sources = tx.scalars(warm.limit(options.reflection_limit)).all()[::-1]
    if not sources:
        return None
    data = "\n".join(one_line(each.content, _PROMPT_CHARS // len(sources)) for each in sources)
    store = partial(_store, sources)
    # What rules can say is worth having on request, and not worth adding unasked.
    by_rule = None if options.plan == "sleep" else lambda later: store(later, _by_rule(sources))
    return Ask(QUESTION, data, store, by_rule)


def _is_due(step: CycleStep) -> bool:
    tx, scope_id = step.tx, step.cycle.scope_id
    since = max(
        [tx.now() - timedelta(days=1), *(each.created_at for each in reflections(tx, scope_id, 1))]
    )
    revised = select(func.count()).where(Change.scope_id == scope_id, Change.created_at > since)
    count = tx.scalar(revised.where(Change.did.in_((ChangeKind.REVISED, ChangeKind.SUPERSEDED))))
    return (count or 0) >= _LEAST_REVISIONS


def _by_rule(sources: Sequence[Memory]) -> Reflection:
    if sources[0].role == MemoryRole.REFLECTION:
        return _of_reflections(sources)
    texts = [text for each in sources for text in entries_of(each)]
    named = Counter(e.name for text in texts for e in extract(text).entities.values())
    themes = [name for name, count in named.most_common(5) if count > 1]
    rules = [
        Rule(**m.groupdict()) for text in texts for rule in _RULES for m in rule.finditer(text)
    ]
    insights = [f"{name} keeps coming up." for name in themes]
    insights += (
        each for source in sources for each in source.details.metadata.get("_preferences", [])
    )
    recent = sources[-20:]
    clashes = [
        text
        for at, one in enumerate(recent)
        for other in recent[at:]
        for text in contradictions(one, other)
    ]
    topic = f", mostly about {', '.join(themes)}" if themes else ""
    return Reflection(
        reflection=f"Read {counted(len(texts), 'entry', 'entries')}{topic}. Found "
        f"{counted(len(rules), 'rule')} and {counted(len(clashes), 'contradiction')}.",
        key_insights=[str(each) for each in insights],
        contradictions=clashes,
        procedures=rules,
    )


def _of_reflections(sources: Sequence[Memory]) -> Reflection:
    insights, clashes = (
        [
            text
            for text, count in Counter(
                t for each in sources for t in getattr(each.details, name)
            ).items()
            if count > 1
        ]
        for name in ("insights", "contradictions")
    )
    lasting = f"What recurs: {' '.join(insights[:_MOST])}" if insights else "No insight recurs."
    summary = f"Read {counted(len(sources), 'reflection')}. {lasting}"
    return Reflection(reflection=summary, key_insights=insights, contradictions=clashes)


def _store(sources: Sequence[Memory], step: CycleStep, found: Reflection) -> bool:
    level = 2 if step.options.plan == "meta_reflect" else 1
    details = MemoryDetails(
        insights=list(dict.fromkeys(found.key_insights))[:_MOST],
        contradictions=list(dict.fromkeys(found.contradictions))[:_MOST],
        trigger=step.options.trigger,
    )
    key = f"reflection-{new_id()[-12:]}"
    wording = memories.Wording(
        key, found.reflection, "reflection", importance=level, details=details
    )
    reflection = _add(step, wording, MemoryRole.REFLECTION, sources)
    step.cycle.keep(reflection_id=reflection.id, reviewed=len(sources))
    for rule in found.procedures[:_MOST]:
        text = f"{one_line(rule.condition, 300)}: {one_line(rule.action, 500)}"
        key = f"procedure-{key_from_content(text)}"
        if not (memories.find(step.tx, reflection.scope_id, key) or reads_as_an_order(text)):
            parts = MemoryDetails(condition=rule.condition, action=rule.action)
            wording = memories.Wording(key, text, "procedure", details=parts)
            _add(step, wording, MemoryRole.PROCEDURE, [reflection]).confidence = rule.confidence
    return False


def _add(
    step: CycleStep, wording: memories.Wording, role: MemoryRole, sources: Sequence[Memory]
) -> Memory:
    memory = memories.write(
        step.tx, step.cycle.scope_id, wording, trust=Trust.DERIVED, author=AUTHOR, role=role
    )
    memory.examined = SleepProgress.GRAPHED
    lineage.record(step.tx, memory.uuid, [each.uuid for each in sources])
    step.note(ChangeKind.REFLECTED, f"A new {role}.", memory.id, version=memory.version)
    return memory
