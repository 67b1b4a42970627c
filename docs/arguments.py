"""Describe the arguments of commands and operations, for the reference."""

import json
from collections.abc import Iterator
from enum import Enum
from typing import Any

from pydantic import BaseModel

from teamlore.common.json_types import JsonObject

# Many operations share these. Describing them in the schemas would lengthen each agent's tool list.
COMMON_MEANINGS = {
    "agent_id": "MemForge's name for the agent. It is used as a repo key",
    "batchId": "The id of a batch",
    "branch": "The name of a git branch",
    "budgetTokens": "The most tokens that the text may take",
    "candidateId": "The id of a proposal",
    "category": "The kind of memory, such as `decision`",
    "checkpointId": "The id of a checkpoint",
    "cursor": "The `nextCursor` of the previous page",
    "dryRun": "Report what would happen, and change nothing",
    "dry_run": "Report what would happen, and change nothing",
    "file": "Only conversations that changed this file",
    "halfLifeDays": "Halve a hit's odds for every so many days of its age",
    "idempotencyKey": "A second request with this key returns the first one's job",
    "includePrimaryInWorkspaceResults": "List this repo's hits among the workspace's too",
    "includeWorkspaceHandoffs": "Search the other repos' checkpoints, as well as their memories",
    "jobId": "The id of a job",
    "key": "The key of a memory",
    "limit": "The most items to return or work on",
    "namespace": "Keeps memories apart from the agent's others",
    "page": "Return the items in an envelope that has the next page's cursor",
    "person": "Only this person's conversations",
    "query": "What to look for, in words",
    "reason": "Why, for the record",
    "searchScopes": "Which scopes to search. `scope` means the one that the request names",
    "sessionId": "The id of a conversation",
    "since": "Only from this time on",
    "tags": "Labels of a memory",
    "trust": "Only memories with this trust",
    "types": "The kinds of record to search. `evidence` means turns",
    "until": "Only up to this time",
    "workspaceKey": "The name of a workspace",
    "workspaceMode": "With `strict`, a workspace that cannot be used is an error and not a warning",
    "workspacePerScopeLimit": "The most hits from each other repo",
    "workspaceResultLimit": "The most hits from the other repos together",
}
_TYPE_NAMES = {"string": "text", "boolean": "true or false", "array": "list"}


def of_command(command: Any) -> Iterator[list[str]]:
    """Yield the name, default and meaning of each of a command's arguments and options."""
    for parameter in command.params:
        if parameter.hidden:
            continue
        default = _command_default(parameter)
        yield [f"`{_as_typed(parameter)}`", default, parameter.help or ""]


def of_request(request_type: type[BaseModel], left_out: set[str]) -> Iterator[list[str]]:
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
        meaning = field.get("description") or COMMON_MEANINGS.get(name, "")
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
