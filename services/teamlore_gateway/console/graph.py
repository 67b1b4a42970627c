"""The page that shows one entity of a repo's graph, with its neighbours."""

from starlette.responses import Response

from teamlore_gateway.console import pictures
from teamlore_gateway.console.visit import Visit


def show(visit: Visit) -> Response:
    result = visit.call("get_graph", **visit.scope, entity=visit.parameter("entity"))
    picture = pictures.neighbourhood(result["entity"], result["links"])
    links = visit.slice_page(picture.links)
    return visit.show("graph.html", graph=result, picture=picture, links=links)
