"""The registry as an OpenAPI document."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode, JsonSchemaValue

from teamlore.common.json_types import JsonObject
from teamlore.version import __version__
from teamlore_gateway.registry import OPERATIONS, Operation

_ERROR_SCHEMA = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message"],
            "properties": {"code": {"type": "string"}, "message": {"type": "string"}},
        }
    },
}


@cache
def openapi_document() -> JsonObject:
    # Generated together, so that the operations share their components.
    adapters: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = []
    for name, operation in OPERATIONS.items():
        adapters.append((name, "validation", TypeAdapter(operation.request_type)))
        adapters.append((name, "serialization", operation.result_adapter))
    for _, _, adapter in adapters:
        # `Shape` defers building its schema until first use, so build it now.
        adapter.rebuild()
    schemas, components = TypeAdapter.json_schemas(
        adapters, ref_template="#/components/schemas/{model}"
    )

    paths = {}
    for name, operation in sorted(OPERATIONS.items()):
        request = schemas[name, "validation"]
        result = schemas[name, "serialization"]
        paths[f"/v1/{name}"] = _path_item(operation, request, result)
    return {
        "openapi": "3.1.0",
        "info": {"title": "teamlore", "version": __version__},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": {**components["$defs"], "Error": _ERROR_SCHEMA},
        },
    }


def _path_item(
    operation: Operation, request: JsonSchemaValue, result: JsonSchemaValue
) -> JsonObject:
    def content(schema: object) -> JsonObject:
        return {"content": {"application/json": {"schema": schema}}}

    envelope = {"type": "object", "required": ["result"], "properties": {"result": result}}
    error = {"$ref": "#/components/schemas/Error"}
    return {
        "post": {
            "operationId": operation.name,
            "description": _description(operation),
            "requestBody": content(request),
            "responses": {
                "200": {"description": "The result.", **content(envelope)},
                "default": {"description": "An error with a stable code.", **content(error)},
            },
        }
    }


def _description(operation: Operation) -> str:
    if operation.capability is None:
        return operation.description
    return f"{operation.description} Needs the {operation.capability} capability."
