"""Tell what cycles changed, with one statement for any number of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, ColumnExpressionArgument, case, func, select

from teamlore.common.text import difference, shorten
from teamlore.db.database import Tx
from teamlore.graph.models import Entity, Relation
from teamlore.memories.models import ACTIVE, Memory, MemoryVersion
from teamlore.sleep.models import Change, ChangeKind, Cycle

_MAX_DIFF_CHARS = 2_000


class ChangeReport(NamedTuple):
    change: Change
    # The names of the rows that its `subject_id` and `other_id` stand for. A purged row has none.
    subject: str | None
    other: str | None
    # The lines that it took from a memory or added to it, if it wrote a version.
    diff: str | None
    # What the memory that took its place said at the time, if it was merged or superseded.
    other_text: str | None


def first_of_each(
    tx: Tx, cycles: Sequence[Cycle], limit: int, offset: int = 0
) -> dict[int, list[ChangeReport]]:
    """Report each cycle's first changes after `offset` of them, by the cycle's id."""
    position = func.row_number().over(partition_by=Change.cycle_id, order_by=Change.id)
    numbered = (
        select(Change.id, position.label("position"))
        .where(Change.cycle_id.in_([cycle.id for cycle in cycles]))
        .subquery()
    )
    statement = (
        select(
            Change,
            _name_of(Change.subject_id),
            _name_of(Change.other_id),
            _active_text(Change.version - 1),
            _active_text(Change.version),
            _text_of_successor(),
        )
        .join(numbered, numbered.c.id == Change.id)
        .where(numbered.c.position > offset, numbered.c.position <= offset + limit)
        .order_by(Change.id)
    )
    reports: dict[int, list[ChangeReport]] = {cycle.id: [] for cycle in cycles}
    for change, subject, other, before, after, successor_text in tx.execute(statement):
        diff = None if change.version is None else _diff(before or "", after or "")
        other_text = shorten(successor_text, _MAX_DIFF_CHARS) if successor_text else None
        reports[change.cycle_id].append(ChangeReport(change, subject, other, diff, other_text))
    return reports


def _name_of(row_id: ColumnExpressionArgument[Any]) -> ColumnElement[str]:
    relation = select(Relation.phrase).where(Relation.id == row_id).scalar_subquery()
    entity = select(Entity.name).where(Entity.id == row_id).scalar_subquery()
    memory = select(Memory.key).where(Memory.id == row_id).scalar_subquery()
    return case(
        (Change.kind == ChangeKind.ENDED_RELATION, relation),
        (Change.kind == ChangeKind.MERGED_ENTITY, entity),
        else_=memory,
    )


def _active_text(version: ColumnExpressionArgument[Any]) -> ColumnElement[str]:
    """Select the text of a version of the changed memory, unless it is missing or not active."""
    text = select(MemoryVersion.content).where(
        MemoryVersion.memory_id == Change.subject_id,
        MemoryVersion.version == version,
        MemoryVersion.status == ACTIVE,
    )
    return text.scalar_subquery()


def _text_of_successor() -> ColumnElement[str]:
    newest_at_the_time = (
        select(MemoryVersion.content)
        .where(
            Change.kind.in_((ChangeKind.MERGED, ChangeKind.SUPERSEDED)),
            MemoryVersion.memory_id == Change.other_id,
            MemoryVersion.created_at <= Change.created_at,
        )
        .order_by(MemoryVersion.version.desc())
        .limit(1)
    )
    return newest_at_the_time.scalar_subquery()


def _diff(before: str, after: str) -> str:
    lines = [line for line in difference(before, after).splitlines() if _is_worth_showing(line)]
    return shorten("\n".join(lines), _MAX_DIFF_CHARS)


def _is_worth_showing(diff_line: str) -> bool:
    is_unchanged = diff_line.startswith(" ")
    text = diff_line[1:]
    is_blank_or_separator = not text.strip("-")
    return not is_unchanged and not is_blank_or_separator
