"""Drafts of a reflection, written either by a model or by rule."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from teamlore.common.text import counted
from teamlore.db.database import Tx
from teamlore.graph.extraction import extract
from teamlore.memories.entries import entries_of
from teamlore.memories.models import Memory
from teamlore.providers.structured import StructuredPrompt, asking_for
from teamlore.sleep import contradictions

# The maximum length of each list: insights, contradictions and procedures.
MAX_LISTED = 10
_MAX_REFLECTION_CHARS = 1_200
_MAX_THEMES = 5
_MAX_MEMORIES_COMPARED = 20

_CONDITION = r"(?P<condition>(?:when(?:ever)?|if|before|after) [^,.\n]{3,160})"
_SENTENCE_START = r"(?:^|(?<=[.!] ))"
_SENTENCE_END = r"(?:[.!](?= |$)|$)"
# "Before a deploy, run the migrations."
_CONDITION_THEN_ACTION = re.compile(
    rf"{_SENTENCE_START}{_CONDITION}, (?P<action>[^\n]{{3,300}}?){_SENTENCE_END}", re.IGNORECASE
)
# "Always run the migrations before a deploy"
_ACTION_THEN_CONDITION = re.compile(
    rf"\b(?P<action>(?:always|never) [^,.\n]{{3,200}}?) {_CONDITION}", re.IGNORECASE
)


class Procedure(BaseModel):
    condition: str
    action: str
    confidence: Annotated[float, Field(ge=0, le=1)] = 0.5


_ShortList = Annotated[list[str], asking_for(maxItems=MAX_LISTED)]


class Reflection(BaseModel):
    reflection: Annotated[str, Field(min_length=1), asking_for(maxLength=_MAX_REFLECTION_CHARS)]
    key_insights: _ShortList = Field(default_factory=list)
    contradictions: _ShortList = Field(default_factory=list)
    procedures: Annotated[list[Procedure], asking_for(maxItems=MAX_LISTED)] = Field(
        default_factory=list
    )


PROMPT = StructuredPrompt(
    "You reflect on an agent's memories, or on earlier reflections. Reply with one JSON object: "
    '{"reflection": a paragraph on patterns, "key_insights": [sentences], "contradictions": '
    '[sentences], "procedures": [{"condition": when, "action": what, "confidence": 0 to 1}]}.',
    Reflection,
)


def from_memories(tx: Tx, sources: Sequence[Memory]) -> Reflection:
    """Reflect by rule on memories, given oldest first."""
    texts: list[str] = []
    preferences: list[str] = []
    for source in sources:
        texts.extend(entries_of(source))
        for preference in source.details.metadata.get("_preferences", []):
            preferences.append(str(preference))

    themes = _find_themes(texts)
    procedures = _find_procedures(texts)
    clashes = contradictions.among(tx, sources[-_MAX_MEMORIES_COMPARED:])

    what_was_read = counted(len(texts), "entry", "entries")
    if themes:
        what_was_read += f", mostly about {', '.join(themes)}"
    rules_found = counted(len(procedures), "rule")
    clashes_found = counted(len(clashes), "contradiction")
    return Reflection(
        reflection=f"Read {what_was_read}. Found {rules_found} and {clashes_found}.",
        key_insights=[f"{theme} keeps coming up." for theme in themes] + preferences,
        contradictions=clashes,
        procedures=procedures,
    )


def _find_themes(texts: Iterable[str]) -> list[str]:
    """List the entities that are named by the most texts, and by more than one."""
    mentions: Counter[str] = Counter()
    for text in texts:
        mentions.update(entity.name for entity in extract(text).entities.values())
    return [name for name, count in mentions.most_common(_MAX_THEMES) if count > 1]


def _find_procedures(texts: Iterable[str]) -> list[Procedure]:
    procedures = []
    for text in texts:
        for pattern in (_CONDITION_THEN_ACTION, _ACTION_THEN_CONDITION):
            for match in pattern.finditer(text):
                procedures.append(Procedure(condition=match["condition"], action=match["action"]))
    return procedures


def from_reflections(sources: Sequence[Memory]) -> Reflection:
    """Reflect by rule on earlier reflections: keep what several of them say."""
    insights = _recurring(source.details.insights for source in sources)
    clashes = _recurring(source.details.contradictions for source in sources)
    if insights:
        conclusion = f"What recurs: {' '.join(insights[:MAX_LISTED])}"
    else:
        conclusion = "No insight recurs."
    return Reflection(
        reflection=f"Read {counted(len(sources), 'reflection')}. {conclusion}",
        key_insights=insights,
        contradictions=clashes,
    )


def _recurring(lists: Iterable[list[str]]) -> list[str]:
    counts: Counter[str] = Counter()
    for texts in lists:
        counts.update(texts)
    return [text for text, count in counts.items() if count > 1]
