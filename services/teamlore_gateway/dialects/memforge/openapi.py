"""Build the OpenAPI document of MemForge's routes from teamlore's own (native) document."""

from teamlore.common.json_types import JsonObject
from teamlore.version import __version__
from teamlore_gateway.dialects.memforge.route_table import ROUTES, Route
from teamlore_gateway.schemas import openapi_document


def memforge_document() -> JsonObject:
    native = openapi_document()
    paths = {}
    for route in ROUTES:
        paths[route.path] = {route.method.lower(): _describe(route, native)}
    info = {"title": "teamlore: MemForge's API", "version": __version__}
    return native | {"info": info, "paths": paths}


def _describe(route: Route, native: JsonObject) -> JsonObject:
    """Describe one route. Its arguments go in the path, the query or the body."""
    operation = native["paths"][f"/v1/{route.operation}"]["post"]
    request_schema = _follow_reference(_body_schema(operation["requestBody"]), native)

    parameters = []
    body_properties = {}
    for name, schema in request_schema.get("properties", {}).items():
        location = _location_of(name, route)
        if location == "body":
            body_properties[name] = schema
        else:
            is_required = name in request_schema.get("required", [])
            parameters.append(
                {"name": name, "in": location, "required": is_required, "schema": schema}
            )

    described: JsonObject = {"description": operation["description"], "parameters": parameters}
    if route.method == "POST":
        described["requestBody"] = {"content": _json_body(body_properties)}
    # teamlore answers with `{"result": ...}`, and MemForge with `{"ok": true, "data": ...}`.
    native_envelope = _body_schema(operation["responses"]["200"])
    result_schema = native_envelope["properties"]["result"]
    envelope = _json_body({"ok": {"const": True}, "data": result_schema})
    described["responses"] = {"200": {"description": "The result.", "content": envelope}}
    return described


def _location_of(argument: str, route: Route) -> str:
    if "{" + argument + "}" in route.path:
        return "path"
    return "query" if route.method == "GET" else "body"


def _body_schema(message: JsonObject) -> JsonObject:
    """Return the schema of a request's or a response's JSON body."""
    schema: JsonObject = message["content"]["application/json"]["schema"]
    return schema


def _follow_reference(reference: JsonObject, document: JsonObject) -> JsonObject:
    name = reference["$ref"].removeprefix("#/components/schemas/")
    schema: JsonObject = document["components"]["schemas"][name]
    return schema


def _json_body(properties: JsonObject) -> JsonObject:
    """Describe a body that is a JSON object with these properties."""
    return {"application/json": {"schema": {"type": "object", "properties": properties}}}
