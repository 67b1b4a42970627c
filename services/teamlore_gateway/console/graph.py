"""The page that shows one entity of a repo's graph, with its neighbours."""

from starlette.responses import Response

from teamlore_gateway.console import graph_labels, pictures
from teamlore_gateway.console.visit import Visit


def show(visit: Visit) -> Response:
    result = visit.call("get_graph", **visit.scope, entity=visit.parameter("entity"))
    picture = pictures.neighbourhood(result["entity"], result["links"])
    drawn_names = [node.name for node in picture.nodes]
    if result["entity"]:
        drawn_names.append(result["entity"])
    return visit.show(
        "graph.html",
        graph=result,
        picture=picture,
        labels=graph_labels.labels_of(drawn_names),
        links=visit.slice_page(picture.links),
    )
