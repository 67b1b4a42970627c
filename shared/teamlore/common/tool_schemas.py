"""A tool's arguments as a JSON schema that is short, and that strict MCP clients accept."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from teamlore.common.json_types import JsonObject

# Size bounds are enforced all the same. Listing them would only spend an agent's context.
_KEYS_LEFT_OUT = frozenset(
    {"title", "maxLength", "maxItems", "minItems", "additionalProperties", "$defs", "$ref", "rare"}
)
_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
# A bound this large only keeps a number inside its column.
_TECHNICAL_BOUND = 2**31


def input_schema(arguments: type[BaseModel], *, brief: bool = False) -> JsonSchemaValue:
    """Make a tool's schema. A brief one also leaves out bounds and the rare arguments."""
    schema = arguments.model_json_schema(schema_generator=_WithoutNull)
    return _flattened(schema, schema.get("$defs", {}), brief)


class _WithoutNull(GenerateJsonSchema):
    """Strict MCP clients refuse `anyOf`, and an optional argument can simply be left out."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _flattened(schema: JsonSchemaValue, definitions: JsonObject, brief: bool) -> JsonSchemaValue:
    """Copy a schema with its references written out, and without what an agent need not read."""
    if "$ref" in schema:
        name = schema["$ref"].removeprefix("#/$defs/")
        schema = definitions[name] | schema
    flat: JsonSchemaValue = {}
    for key, value in schema.items():
        if key == "properties":
            flat[key] = _flattened_properties(value, definitions, brief)
        elif key == "items":
            flat[key] = _flattened(value, definitions, brief)
        elif _is_worth_saying(key, value, brief):
            flat[key] = value
    return flat


def _flattened_properties(
    properties: JsonObject, definitions: JsonObject, brief: bool
) -> JsonObject:
    if brief:
        properties = {name: field for name, field in properties.items() if not field.get("rare")}
    return {name: _flattened(field, definitions, brief) for name, field in properties.items()}


def _is_worth_saying(key: str, value: Any, brief: bool) -> bool:
    if key in _BOUNDS:
        return not brief and abs(value) < _TECHNICAL_BOUND
    if key == "default":
        # Nearly every tool has the argument `scope`, with this default.
        is_usual_scope = brief and value == "repo"
        return bool(value) and not is_usual_scope
    return key not in _KEYS_LEFT_OUT
