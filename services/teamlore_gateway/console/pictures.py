"""Where things go in the two pictures. The templates draw them as SVG."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

Json = dict[str, Any]
DAYS = 30
_NEIGHBOURS = 12


def spend_chart(spent: Mapping[str, float], cap: float | None, today: date) -> Json:
    """In percent of the chart's height, from its top."""
    days = [(today - timedelta(days=back)).isoformat() for back in reversed(range(DAYS))]
    top = 1.1 * max(cap or 0, *(spent.get(day, 0) for day in days)) or 1

    def bar(place: int, day: str) -> Json:
        height = max(100 * spent[day] / top, 1) if spent.get(day) else 0
        return {
            "day": day,
            "usd": spent.get(day, 0),
            "x": 100 * place / DAYS,
            "y": 100 - height,
            "height": height,
        }

    return {
        "bars": [bar(*each) for each in enumerate(days)],
        "cap": cap,
        "capY": 100 - 100 * (cap or 0) / top,
    }


def neighbourhood(entity: str | None, links: Sequence[Json]) -> Json:
    """The strongest neighbours, in two columns beside the entity at (0, 0)."""
    own: defaultdict[str, list[Json]] = defaultdict(list)
    for each in sorted(links, key=lambda each: (each["type"] == "mentioned_with", -each["weight"])):
        if entity in (each["source"], each["target"]):
            own[each["target"] if each["source"] == entity else each["source"]].append(each)
    shown = list(own)[:_NEIGHBOURS]
    rows = math.ceil(len(shown) / 2)
    nodes = [
        {
            "name": name,
            "side": -1 if place % 2 else 1,
            "y": 64 * (place // 2 - (rows - 1) / 2),
            "link": own[name][0],
        }
        for place, name in enumerate(shown)
    ]
    return {
        "nodes": nodes,
        "height": 64 * rows + 40,
        "links": [each for found in own.values() for each in found],
    }
