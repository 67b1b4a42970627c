"""Work out where things go in the spend chart and the graph. The templates draw them as SVG."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from teamlore.common.json_types import JsonObject

CHART_DAYS = 30
# The chart reaches a little above its highest value.
_HEADROOM = 1.1
# The minimum height of a bar, so that a day with very little spend is still visible.
_MIN_BAR_PERCENT = 1

_MAX_NEIGHBOURS = 12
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
    # The top of the bar, which batches spent. The default cap applies only to the rest.
    batch_usd: float
    batch_height: float


class SpendChart(NamedTuple):
    bars: list[Bar]
    cap: float | None
    cap_y: float


class Node(NamedTuple):
    """A neighbour of the entity in the middle, with the strongest link between the two."""

    name: str
    # 1 for the right column, and -1 for the left.
    side: int
    y: float
    link: JsonObject


class Neighbourhood(NamedTuple):
    nodes: list[Node]
    height: int
    # Every link of the entity, including those to neighbours that are not drawn.
    links: list[JsonObject]
    neighbour_count: int


def spend_chart(usage_by_day: Sequence[JsonObject], cap: float | None, today: date) -> SpendChart:
    """Lay out a bar for each recent day, and the line of the daily cap."""
    usd_by_day = {day["key"]: day["costUsd"] for day in usage_by_day}
    batch_usd_by_day = {day["key"]: day["batchUsd"] for day in usage_by_day}
    first_day = today - timedelta(days=CHART_DAYS - 1)
    days = [str(first_day + timedelta(days=offset)) for offset in range(CHART_DAYS)]
    amounts = [usd_by_day.get(day, 0) for day in days]
    highest = max(cap or 0, *amounts)
    # An empty chart needs some scale too, so it goes up to one dollar.
    top_usd = _HEADROOM * highest if highest else 1

    bars = []
    for position, (day, usd) in enumerate(zip(days, amounts, strict=True)):
        batch_usd = batch_usd_by_day.get(day, 0)
        height: float = 0
        batch_height: float = 0
        if usd:
            height = max(100 * usd / top_usd, _MIN_BAR_PERCENT)
            batch_height = height * batch_usd / usd
        x = 100 * position / CHART_DAYS
        bars.append(Bar(day, usd, x, 100 - height, height, batch_usd, batch_height))
    cap_height = 100 * (cap or 0) / top_usd
    return SpendChart(bars, cap, cap_y=100 - cap_height)


def neighbourhood(entity: str | None, links: Sequence[JsonObject]) -> Neighbourhood:
    """Lay out the entity's strongest neighbours, in two columns beside the entity at (0, 0)."""
    links_by_neighbour: defaultdict[str, list[JsonObject]] = defaultdict(list)
    for link in sorted(links, key=_strongest_first):
        if link["source"] == entity:
            links_by_neighbour[link["target"]].append(link)
        elif link["target"] == entity:
            links_by_neighbour[link["source"]].append(link)

    shown = list(links_by_neighbour)[:_MAX_NEIGHBOURS]
    row_count = math.ceil(len(shown) / 2)
    middle_row = (row_count - 1) / 2
    nodes = []
    for position, name in enumerate(shown):
        row, column = divmod(position, 2)
        side = _RIGHT if column == 0 else _LEFT
        strongest_link = links_by_neighbour[name][0]
        y = _ROW_HEIGHT * (row - middle_row)
        nodes.append(Node(name, side, y, strongest_link))

    all_links = []
    for neighbour_links in links_by_neighbour.values():
        all_links += neighbour_links
    return Neighbourhood(
        nodes, _ROW_HEIGHT * row_count + _MARGIN, all_links, len(links_by_neighbour)
    )


def _strongest_first(link: JsonObject) -> tuple[bool, float]:
    """Sort stated relations before mere co-mentions, and then by descending weight."""
    is_co_mention = link["type"] == "mentioned_with"
    return is_co_mention, -link["weight"]
