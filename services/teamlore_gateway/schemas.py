"""The registry as an OpenAPI document and as MCP tool definitions."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import core_schema

from teamlore.profiles import Profile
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
# Size bounds are enforced all the same. Listing them would only spend an agent's context.
_NOISE = frozenset({"title", "maxLength", "maxItems", "additionalProperties", "$defs", "$ref"})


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


@cache
def tool_definitions(profile: Profile) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": operation.description,
            "inputSchema": _tool_schema(operation),
            **({} if operation.writes else {"annotations": {"readOnlyHint": True}}),
        }
        for name, operation in OPERATIONS.items()
        if profile in operation.profiles
    ]


class _WithoutNull(GenerateJsonSchema):
    """Strict MCP clients refuse `anyOf`, and an optional argument can simply be left out."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _tool_schema(operation: Operation) -> Any:
    schema = operation.request_type.model_json_schema(schema_generator=_WithoutNull)
    return _flattened(schema, schema.get("$defs", {}))


def _flattened(schema: JsonSchemaValue, definitions: dict[str, Any]) -> JsonSchemaValue:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    flat = {}
    for key, value in schema.items():
        is_machine_bound = key.lower().endswith(("minimum", "maximum")) and abs(value) >= 2**31
        says_nothing = key == "default" and (value is None or value is False)
        if key == "properties":
            flat[key] = {name: _flattened(field, definitions) for name, field in value.items()}
        elif key == "items":
            flat[key] = _flattened(value, definitions)
        elif not (key in _NOISE or is_machine_bound or says_nothing):
            flat[key] = value
    return flat
