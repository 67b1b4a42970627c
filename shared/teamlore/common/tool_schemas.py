"""A tool's arguments as a JSON schema that is short, and that strict MCP clients accept."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from teamlore.common.json_types import JsonObject

# These keys would only use up an agent's context. The size limits are still enforced.
# "rare" is teamlore's own key, which marks an argument that is seldom needed.
_KEYS_LEFT_OUT = frozenset(
    "title maxLength maxItems minItems maxProperties additionalProperties propertyNames "
    "$defs $ref rare".split()
)
_BOUNDS = frozenset({"minimum", "maximum"})
# A bound this large only prevents overflow in a database column, so it is not listed.
_OVERFLOW_BOUND = 2**31


def input_schema(arguments: type[BaseModel], *, brief: bool = False) -> JsonSchemaValue:
    """Make a tool's schema. A brief one also leaves out bounds and the rare arguments."""
    schema = arguments.model_json_schema(schema_generator=_NonNullableSchemaGenerator)
    return _flattened(schema, schema.get("$defs", {}), brief)


class _NonNullableSchemaGenerator(GenerateJsonSchema):
    """Strict MCP clients refuse `anyOf`, and an optional argument can simply be left out."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _flattened(schema: JsonSchemaValue, definitions: JsonObject, brief: bool) -> JsonSchemaValue:
    """Copy a schema with each `$ref` inlined, and without the keys that an agent does not need."""
    if "$ref" in schema:
        name = schema["$ref"].removeprefix("#/$defs/")
        schema = definitions[name] | schema
    flat: JsonSchemaValue = {}
    for key, value in _as_gemini_takes_it(schema).items():
        if key == "properties":
            flat[key] = _flattened_properties(value, definitions, brief)
        elif key == "items":
            flat[key] = _flattened(value, definitions, brief)
        elif _should_keep(key, value, brief):
            flat[key] = value
    return flat


def _as_gemini_takes_it(schema: JsonSchemaValue) -> JsonSchemaValue:
    """Gemini refuses a whole request for a `const`, an enum of numbers or an exclusive bound."""
    plain = dict(schema)
    if "const" in plain:
        plain["enum"] = [plain.pop("const")]
    if "enum" in plain and plain.get("type") == "integer":
        numbers = plain.pop("enum")
        plain["minimum"] = min(numbers)
        plain["maximum"] = max(numbers)
    if "exclusiveMinimum" in plain:
        plain["minimum"] = plain.pop("exclusiveMinimum")
    if "exclusiveMaximum" in plain:
        plain["maximum"] = plain.pop("exclusiveMaximum")
    return plain


def _flattened_properties(
    properties: JsonObject, definitions: JsonObject, brief: bool
) -> JsonObject:
    if brief:
        properties = {name: field for name, field in properties.items() if not field.get("rare")}
    return {name: _flattened(field, definitions, brief) for name, field in properties.items()}


def _should_keep(key: str, value: Any, brief: bool) -> bool:
    if key in _BOUNDS:
        return not brief and abs(value) < _OVERFLOW_BOUND
    if key == "default":
        # Nearly every tool has the argument `scope`, with this default.
        is_default_scope = brief and value == "repo"
        return bool(value) and not is_default_scope
    return key not in _KEYS_LEFT_OUT
