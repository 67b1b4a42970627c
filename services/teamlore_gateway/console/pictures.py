"""Work out where things go in the spend chart and the graph. The templates draw them as SVG."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from teamlore.common.json_types import JsonObject

DAYS = 30
# The chart reaches a little above its highest value.
_HEADROOM = 1.1
# In percent, so that a day with any spend at all shows.
_LEAST_BAR_HEIGHT = 1

_MOST_NEIGHBOURS = 12
_ROW_HEIGHT = 64
_MARGIN = 40
_RIGHT = 1
_LEFT = -1


class Bar(NamedTuple):
    """One day of the chart. Positions are in percent, from the chart's top left corner."""

    day: str
    usd: float
    x: float
    y: float
    height: float


class SpendChart(NamedTuple):
    bars: list[Bar]
    cap: float | None
    cap_y: float


class Node(NamedTuple):
    """A neighbour of the entity in the middle, with the strongest link between the two."""

    name: str
    side: int
    y: float
    link: JsonObject


class Neighbourhood(NamedTuple):
    nodes: list[Node]
    height: int
    # Every link of the entity, also to the neighbours that are not drawn.
    links: list[JsonObject]


def spend_chart(usd_by_day: Mapping[str, float], cap: float | None, today: date) -> SpendChart:
    """Lay out a bar for each of the last days, and the line of the daily cap."""
    days = [(today - timedelta(days=back)).isoformat() for back in reversed(range(DAYS))]
    amounts = [usd_by_day.get(day, 0) for day in days]
    highest = max(cap or 0, *amounts)
    top_usd = _HEADROOM * highest if highest else 1

    bars = []
    for position, (day, usd) in enumerate(zip(days, amounts, strict=True)):
        height = max(100 * usd / top_usd, _LEAST_BAR_HEIGHT) if usd else 0
        bars.append(Bar(day, usd, x=100 * position / DAYS, y=100 - height, height=height))
    return SpendChart(bars, cap, cap_y=100 - 100 * (cap or 0) / top_usd)


def neighbourhood(entity: str | None, links: Sequence[JsonObject]) -> Neighbourhood:
    """Lay out the entity's strongest neighbours, in two columns beside the entity at (0, 0)."""
    links_by_neighbour: defaultdict[str, list[JsonObject]] = defaultdict(list)
    for link in sorted(links, key=_strongest_first):
        if link["source"] == entity:
            links_by_neighbour[link["target"]].append(link)
        elif link["target"] == entity:
            links_by_neighbour[link["source"]].append(link)

    shown = list(links_by_neighbour)[:_MOST_NEIGHBOURS]
    row_count = math.ceil(len(shown) / 2)
    middle_row = (row_count - 1) / 2
    nodes = []
    for position, name in enumerate(shown):
        row, column = divmod(position, 2)
        side = _RIGHT if column == 0 else _LEFT
        strongest_link = links_by_neighbour[name][0]
        nodes.append(Node(name, side, _ROW_HEIGHT * (row - middle_row), strongest_link))

    all_links = []
    for neighbour_links in links_by_neighbour.values():
        all_links += neighbour_links
    return Neighbourhood(nodes, _ROW_HEIGHT * row_count + _MARGIN, all_links)


def _strongest_first(link: JsonObject) -> tuple[bool, float]:
    """Sort a stated relation before a mere mention in the same text, and then by weight."""
    return link["type"] == "mentioned_with", -link["weight"]
