"""A tool's arguments as a JSON schema that is short, and that strict MCP clients accept."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

# Size bounds are enforced all the same. Listing them would only spend an agent's context.
_NOISE = frozenset(
    {"title", "maxLength", "maxItems", "minItems", "additionalProperties", "$defs", "$ref", "rare"}
)


def input_schema(arguments: type[BaseModel], *, brief: bool = False) -> Any:
    schema = arguments.model_json_schema(schema_generator=_WithoutNull)
    return _flattened(schema, schema.get("$defs", {}), brief)


class _WithoutNull(GenerateJsonSchema):
    """Strict MCP clients refuse `anyOf`, and an optional argument can simply be left out."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _flattened(schema: JsonSchemaValue, definitions: dict[str, Any], brief: bool) -> Any:
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    flat = {}
    for key, value in schema.items():
        is_bound = key.lower().endswith(("minimum", "maximum")) and (brief or abs(value) >= 2**31)
        says_nothing = key == "default" and (not value or (brief and value == "repo"))
        if key == "properties":
            flat[key] = {
                name: _flattened(field, definitions, brief)
                for name, field in value.items()
                if not (brief and field.get("rare"))
            }
        elif key == "items":
            flat[key] = _flattened(value, definitions, brief)
        elif not (key in _NOISE or is_bound or says_nothing):
            flat[key] = value
    return flat
