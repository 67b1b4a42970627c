"""The page that shows what a repo's sleep cycles changed."""

from starlette.responses import Response

from teamlore_gateway.console.visit import Visit

_CYCLES_SHOWN = 1


def show(visit: Visit) -> Response:
    page = visit.page("list_sleep_cycles", _CYCLES_SHOWN, **visit.scope)
    return visit.show("sleep.html", page=page)
