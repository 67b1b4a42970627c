"""The page that shows what a repo's sleep cycles changed."""

from starlette.responses import Response

from teamlore.common.json_types import JsonObject
from teamlore.sleep.models import ChangeKind
from teamlore_gateway.console.visit import Rows, Visit

_CYCLES_SHOWN = 1


def show(visit: Visit) -> Response:
    """Show one cycle, with its changes from `?offset=` on."""
    offset = visit.offset()
    # The links to other cycles must not keep this one's offset.
    cycles = visit.without("offset").page(
        "list_sleep_cycles", _CYCLES_SHOWN, **visit.scope, changesOffset=offset
    )
    if not cycles.rows:
        return visit.show("sleep.html", cycle=None)
    cycle = cycles.rows[0]
    changes = _page_of_changes(visit, cycle)
    return visit.show("sleep.html", cycle=cycle, cycles=cycles, changes=changes)


def _page_of_changes(visit: Visit, cycle: JsonObject) -> Rows:
    total = sum(cycle["counts"][kind] for kind in ChangeKind)
    end = visit.offset() + len(cycle["changes"])
    has_more = cycle["changes"] and end < total
    return Rows(
        cycle["changes"],
        next=visit.here(offset=end) if has_more else None,
        first=visit.here(offset=None) if visit.offset() else None,
    )
