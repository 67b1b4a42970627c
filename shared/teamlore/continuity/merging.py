"""Three-way merge of two states of a context, given their common base."""

from dataclasses import replace
from typing import Literal, NamedTuple

from teamlore.common import task_text
from teamlore.common.shapes import Shape
from teamlore.continuity import tasks
from teamlore.continuity.state import State
from teamlore.memories.store import Wording

Side = Literal["source", "target"]


class MergeConflict(Shape):
    """A memory, or one part of a task, that both sides changed. A side that removed it is null."""

    key: str
    target: str | None
    source: str | None


class MergedState(NamedTuple):
    state: State
    conflicts: list[MergeConflict]


def merge(base: State, target: State, source: State, prefer: Side | None) -> MergedState:
    """Take each side's changes. In a conflict the preferred side wins, or else the target."""
    merger = _Merger(prefer or "target")
    state = {}
    for key in sorted(target.keys() | source.keys()):
        if wording := merger.merge_memory(key, base.get(key), target.get(key), source.get(key)):
            state[key] = wording
    return MergedState(state, merger.conflicts)


class _Merger:
    """Merges one memory at a time, and collects the conflicts."""

    def __init__(self, preferred: Side) -> None:
        self._preferred = preferred
        self.conflicts: list[MergeConflict] = []

    def merge_memory(
        self, key: str, base: Wording | None, target: Wording | None, source: Wording | None
    ) -> Wording | None:
        both_changed = target != base and source != base
        if both_changed and target and source and target.category == tasks.TASK:
            return self._merge_task(key, base, target, source)
        side = self._choose_side(key, _text_of(base), _text_of(target), _text_of(source))
        return source if side == "source" else target

    def _merge_task(
        self, key: str, base: Wording | None, target: Wording, source: Wording
    ) -> Wording:
        """Merge a task part by part, so that a new status and a new plan do not conflict."""
        base_parts = task_text.parse(base.content) if base else {}
        target_parts = task_text.parse(target.content)
        source_parts = task_text.parse(source.content)
        parts = {}
        for heading in target_parts | source_parts:
            base_lines = base_parts.get(heading, [])
            target_lines = target_parts.get(heading, [])
            source_lines = source_parts.get(heading, [])
            side = self._choose_side(
                f"{key}, {heading}",
                base="\n".join(base_lines),
                target="\n".join(target_lines),
                source="\n".join(source_lines),
            )
            parts[heading] = source_lines if side == "source" else target_lines
        return replace(target, content=task_text.render(parts))

    def _choose_side(
        self, key: str, base: str | None, target: str | None, source: str | None
    ) -> Side:
        if target == base:
            return "source"
        if source in (base, target):
            return "target"
        self.conflicts.append(MergeConflict(key=key, target=target, source=source))
        return self._preferred


def _text_of(wording: Wording | None) -> str | None:
    return wording.searchable() if wording else None
