"""Short labels for the graph's entities, each different from the others."""

from collections import Counter
from collections.abc import Sequence

_MAX_CHARS = 22


def labels_of(names: Sequence[str]) -> dict[str, str]:
    """Map each name to its label. Those that are still alike when they are cut get a number."""
    labels = {name: _cut(_telling_end(name, names)) for name in names}
    counts = Counter(labels.values())
    numbers: Counter[str] = Counter()
    for name, label in labels.items():
        if counts[label] > 1:
            numbers[label] += 1
            labels[name] = f"{label} {numbers[label]}"
    return labels


def _telling_end(name: str, names: Sequence[str]) -> str:
    """Return a path's last part, after the nearest folder that tells it from the other paths."""
    parts = name.split("/")
    others = [other.split("/") for other in names if other != name]
    count = 1
    while count < len(parts) and any(other[-count:] == parts[-count:] for other in others):
        count += 1
    if count > 2:
        return f"{parts[-count]}/…/{parts[-1]}"
    return "/".join(parts[-count:])


def _cut(label: str) -> str:
    """Cut the middle out, since similar names differ at their start or at their end."""
    if len(label) <= _MAX_CHARS:
        return label
    half = (_MAX_CHARS - 1) // 2
    return f"{label[:half]}…{label[-half:]}"
