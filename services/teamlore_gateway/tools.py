"""The registry as MCP tool definitions."""

from functools import cache
from typing import Any, NamedTuple, Self

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from teamlore.errors import InvalidRequest
from teamlore.profiles import Profile
from teamlore.text import one_line
from teamlore_gateway.registry import OPERATIONS

# Size bounds are enforced all the same. Listing them would only spend an agent's context.
_NOISE = frozenset(
    {"title", "maxLength", "maxItems", "minItems", "additionalProperties", "$defs", "$ref", "rare"}
)


class Surface(NamedTuple):
    """A profile only shortens the list. An allowlist also refuses other calls."""

    profile: Profile
    allowlist: tuple[str, ...] = ()

    @classmethod
    def of(cls, profile: str, tools: str | None) -> Self:
        if profile not in set(Profile):
            message = f"There is no such profile. Choose from {', '.join(Profile)}."
            raise InvalidRequest(message, code="unknown_profile")
        names = tuple(dict.fromkeys((tools or "").replace(",", " ").split()))
        if unknown := [name for name in names if name not in OPERATIONS]:
            message = f"The list of tools names {one_line(unknown[0], 80)!r}, which is no tool."
            raise InvalidRequest(message, code="unknown_tool")
        return cls(Profile(profile), names)

    def tools(self) -> list[dict[str, Any]]:
        names = self.allowlist or [n for n, op in OPERATIONS.items() if self.profile in op.profiles]
        is_default = self == (Profile.AGENT_CORE, ())
        return [_definition(name, is_default) for name in names]


@cache
def _definition(name: str, brief: bool) -> dict[str, Any]:
    operation = OPERATIONS[name]
    schema = operation.request_type.model_json_schema(schema_generator=_WithoutNull)
    return {
        "name": name,
        "description": operation.description,
        "inputSchema": _flattened(schema, schema.get("$defs", {}), brief),
        **(
            {}
            if operation.writes or operation.may_write
            else {"annotations": {"readOnlyHint": True}}
        ),
    }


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
