"""Find what today's answers and rows lack of the released ones. Additions are no difference."""

import json
from collections import Counter

# These change with the time of reading, or are worded anew each time and may improve.
_UNPINNED_VALUES = {"age", "exported_at", "spentUsd", "snippet", "diff", "verifyHints"}


def in_answer(released, current, where):
    if isinstance(released, dict) and isinstance(current, dict):
        for name, value in released.items():
            if name not in current:
                yield f"{where}.{name} is gone"
            elif name not in _UNPINNED_VALUES:
                yield from in_answer(value, current[name], f"{where}.{name}")
    elif isinstance(released, list) and isinstance(current, list):
        if len(released) != len(current):
            yield f"{where} has {len(current)} items, not {len(released)}"
            return
        for index, item in enumerate(released):
            yield from in_answer(item, current[index], f"{where}[{index}]")
    elif released != current:
        yield f"{where} is {current!r}, not {released!r}"


def in_tables(released, current):
    """Each is a list of rows by the table's name."""
    for table, rows in released.items():
        columns = list(rows[0])
        lost = _counted(rows, columns) - _counted(current.get(table, []), columns)
        for row in lost:
            yield f"{table} has lost or changed the row {row[:300]}"


def _counted(rows, columns):
    values = ([row.get(column, "(no such column)") for column in columns] for row in rows)
    return Counter(json.dumps(row, sort_keys=True, default=repr) for row in values)
