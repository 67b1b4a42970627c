"""Describe the arguments of commands and operations, for the reference."""

import json
from collections.abc import Iterator
from enum import Enum
from typing import Any

from pydantic import BaseModel

from docs import meanings
from teamlore.common.json_types import JsonObject

_TYPE_NAMES = {"string": "text", "boolean": "true or false", "array": "list"}


def of_command(command: Any) -> Iterator[list[str]]:
    """Yield the name, default and meaning of each of a command's arguments and options."""
    for parameter in command.params:
        if parameter.hidden:
            continue
        default = _command_default(parameter)
        yield [f"`{_as_typed(parameter)}`", default, parameter.help or ""]


def of_request(
    operation: str, request_type: type[BaseModel], left_out: set[str]
) -> Iterator[list[str]]:
    """Yield the name, type, default and meaning of each of an operation's arguments."""
    schema = request_type.model_json_schema()
    for name, field in schema.get("properties", {}).items():
        if name in left_out:
            continue
        default = ""
        if name in schema.get("required", []):
            default = "required"
        elif field.get("default") not in (None, ""):
            default = f"`{json.dumps(field['default'])}`"
        meaning = meanings.of(operation, name, field.get("description"))
        yield [f"`{name}`", type_of(field, schema.get("$defs", {})), default, meaning]


def type_of(field: JsonObject, definitions: JsonObject) -> str:
    """Put a JSON Schema into a few words."""
    if "$ref" in field:
        return type_of(definitions[field["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in field:
        choices = [choice for choice in field["anyOf"] if choice.get("type") != "null"]
        return " or ".join(dict.fromkeys(type_of(choice, definitions) for choice in choices))
    if "const" in field:
        return f"`{field['const']}`"
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if field.get("items"):
        return f"list of {type_of(field['items'], definitions)}"
    if field.get("properties"):
        return "object with " + ", ".join(f"`{name}`" for name in field["properties"])
    if field.get("format") == "date-time":
        return "time"
    name: str = field.get("type", "any")
    if "minimum" in field and "maximum" in field:
        return f"{name}, {field['minimum']:,} to {field['maximum']:,}"
    return _TYPE_NAMES.get(name, name)


def _as_typed(parameter: Any) -> str:
    """Write an option with its flags and a name for its value, and an argument in capitals."""
    value_name: str = parameter.metavar or parameter.name.strip("_").upper()
    if not parameter.opts[0].startswith("-"):
        return value_name
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {value_name}"


def _command_default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    default = parameter.default
    if isinstance(default, Enum):
        default = default.value
    if default is None or default is False or default == "":
        return ""
    return f"`{default}`"
