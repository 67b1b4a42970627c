"""The registry as an OpenAPI document."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode, JsonSchemaValue

from teamlore.version import __version__
from teamlore_gateway.registry import OPERATIONS, Operation

_ERROR = {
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
def openapi_document() -> dict[str, Any]:
    wanted: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = []
    for name, operation in OPERATIONS.items():
        wanted.append((name, "validation", TypeAdapter(operation.request_type)))
        wanted.append((name, "serialization", operation.result_adapter))
    for _, _, adapter in wanted:
        adapter.rebuild()
    schemas, shared = TypeAdapter.json_schemas(wanted, ref_template="#/components/schemas/{model}")
    return {
        "openapi": "3.1.0",
        "info": {"title": "teamlore", "version": __version__},
        "security": [{"bearer": []}],
        "paths": {
            f"/v1/{name}": _path(
                operation, schemas[name, "validation"], schemas[name, "serialization"]
            )
            for name, operation in sorted(OPERATIONS.items())
        },
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": {**shared["$defs"], "Error": _ERROR},
        },
    }


def _path(operation: Operation, request: JsonSchemaValue, result: JsonSchemaValue) -> object:
    def content(schema: object) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    envelope = {"type": "object", "required": ["result"], "properties": {"result": result}}
    error = {"$ref": "#/components/schemas/Error"}
    return {
        "post": {
            "operationId": operation.name,
            "description": f"{operation.description} Needs the {operation.capability} capability.",
            "requestBody": content(request),
            "responses": {
                "200": {"description": "The result.", **content(envelope)},
                "default": {"description": "An error with a stable code.", **content(error)},
            },
        }
    }
