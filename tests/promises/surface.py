"""Describe the public surface of the installed teamlore as JSON.

A surface has sections of named entries. An entry has some of these parts:

    arguments   a JSON schema of what it takes
    result      a JSON schema of what it gives
    capability  what the caller's token needs
    status      the HTTP status of a good request
    offers      a list of what else callers rely on. An argument can have one too

A `$ref` names a schema in the section `shapes`. Those names are no part of the promise.
"""

import inspect
import re
from enum import Enum

import anyio
import httpx
import typer.main
from pydantic import TypeAdapter

import teamlore
from teamlore.settings import Settings
from teamlore_cli.main import app
from tests.promises import routes
from tests.support.mcp_client import over_http, over_stdio

_PROSE = ("title", "description", "rare", "writeOnly", "$defs")
_NULL = {"type": "null"}
_NO_DEFAULT = (None, [], {})


def describe(machine):
    """Ask the machine's gateway, its MCP server and the installed packages."""
    machine.run("status")
    address = machine.address()
    document = httpx.get(f"{address['url']}/openapi.json", trust_env=False).json()
    shapes = document["components"]["schemas"]
    commands = dict(_commands(typer.main.get_command(app), "teamlore"))
    profiles = commands["teamlore mcp"]["arguments"]["properties"]["--profile"]["enum"]
    return {
        "operations": dict(_operations(document)),
        "routes": routes.statuses(address["url"], address["token"]),
        "profiles": anyio.run(_gateway_tools, address, profiles),
        "markdown tools": anyio.run(_markdown_tools, machine),
        "commands": commands,
        "settings": _settings(),
        "python": dict(_python()),
        "shapes": {name: _plain(schema) for name, schema in shapes.items()},
    }


def _plain(schema):
    """Leave out a schema's prose, and spell "or null" as `nullable`."""
    if not isinstance(schema, dict):
        return schema
    plain = {keyword: value for keyword, value in schema.items() if keyword not in _PROSE}
    if "default" in plain and plain["default"] in _NO_DEFAULT:
        del plain["default"]
    if "$ref" in plain:
        plain["$ref"] = plain["$ref"].rpartition("/")[2]
    if "const" in plain:
        plain["enum"] = [plain.pop("const")]
    if "properties" in plain:
        plain["properties"] = {name: _plain(field) for name, field in plain["properties"].items()}
    for keyword in plain.keys() & {"items", "additionalProperties", "propertyNames"}:
        plain[keyword] = _plain(plain[keyword])

    choices = [*plain.pop("anyOf", []), *plain.pop("oneOf", [])]
    if _NULL in choices:
        choices.remove(_NULL)
        plain["nullable"] = True
    if len(choices) == 1:
        return _plain(choices[0]) | plain
    if choices:
        plain["anyOf"] = [_plain(choice) for choice in choices]
    return plain


def _inlined(schema):
    """Make a schema plain, with each of its own definitions in the place of its `$ref`."""
    definitions = schema.get("$defs", {})

    def inline(part):
        if isinstance(part, list):
            return [inline(item) for item in part]
        if not isinstance(part, dict):
            return part
        fields = {name: inline(value) for name, value in part.items() if name != "$ref"}
        if "$ref" in part:
            return inline(_plain(definitions[part["$ref"]])) | fields
        return fields

    return inline(_plain(schema))


def _operations(document):
    for path, methods in document["paths"].items():
        post = methods["post"]
        arguments = post["requestBody"]["content"]["application/json"]["schema"]
        envelope = post["responses"]["200"]["content"]["application/json"]["schema"]
        needs = re.search(r"Needs the (\w+) capability", post["description"])
        entry = {
            "capability": needs[1] if needs else None,
            "arguments": _plain(arguments),
            "result": _plain(envelope["properties"]["result"]),
        }
        yield path.removeprefix("/v1/"), entry


async def _gateway_tools(address, profiles):
    """Only names, since each of these tools takes the arguments of its operation."""
    queries = {profile: f"?profile={profile}" for profile in profiles if profile != "markdown"}
    queries["(none given)"] = ""
    entries = {}
    for profile, query in queries.items():
        async with over_http(f"{address['url']}/mcp{query}", address["token"]) as client:
            listing = await client.list_tools()
        entries[profile] = {"offers": sorted(tool.name for tool in listing.tools)}
    return entries


async def _markdown_tools(machine):
    async with over_stdio(machine, "--profile", "markdown") as client:
        listing = await client.list_tools()
    return {tool.name: {"arguments": _inlined(tool.input_schema)} for tool in listing.tools}


def _commands(command, name):
    properties = {}
    required = []
    positionals = [param for param in command.params if param.param_type_name == "argument"]
    for param in command.params:
        if param in positionals:
            spellings = [f"argument {positionals.index(param) + 1}"]
        else:
            spellings = [*param.opts, *param.secondary_opts]
        for spelling in spellings:
            properties[spelling] = _command_parameter(param)
        if param.required:
            required.append(spellings[0])
    entry = {"arguments": {"properties": properties, "required": required}}
    if command.context_settings.get("ignore_unknown_options"):
        entry["offers"] = ["any flag"]
    yield name, entry
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(subcommand, f"{name} {word}")


def _command_parameter(param):
    schema = _inlined(TypeAdapter(param.type_descriptor.annotation).json_schema())
    offers = []
    if param.multiple or param.nargs == -1:
        schema = schema["items"]
        offers.append("repeats")
    # On a command line, a path is text like any other.
    schema.pop("format", None)
    if getattr(param, "min", None) is not None:
        schema["minimum"] = param.min
    if getattr(param, "max", None) is not None:
        schema["maximum"] = param.max
    if param.default not in _NO_DEFAULT:
        schema["default"] = _as_json(param.default)
    variables = [param.envvar] if isinstance(param.envvar, str) else param.envvar or []
    offers += [f"${variable}" for variable in variables]
    if offers:
        schema["offers"] = offers
    return schema


def _settings():
    schema = _inlined(Settings.model_json_schema())
    prefix = Settings.model_config["env_prefix"]
    variables = {prefix + name.upper(): field for name, field in schema["properties"].items()}
    required = [prefix + name.upper() for name in schema.get("required", [])]
    return {"environment": {"arguments": {"properties": variables, "required": required}}}


def _python():
    yield "teamlore", {"offers": sorted(teamlore.__all__)}
    for name in teamlore.__all__:
        public = getattr(teamlore, name)
        if not inspect.isclass(public):
            continue
        entry = {"arguments": _signature(public.__init__)}
        if issubclass(public, Exception):
            entry["offers"] = _traits_of_error(public)
        yield f"teamlore.{name}", entry
        for method_name, method in inspect.getmembers(public, inspect.isfunction):
            if not method_name.startswith("_"):
                yield f"teamlore.{name}.{method_name}", {"arguments": _signature(method)}


def _traits_of_error(error_class):
    error = error_class("A message.")
    bases = [f"is a {base.__name__}" for base in error_class.__mro__[1:-2]]
    attributes = [f".{name}" for name in vars(error) if not name.startswith("_")]
    return [f"code {error.code}", f"status {error.status}", *bases, *attributes]


def _signature(method):
    properties = {}
    required = []
    _self, *parameters = inspect.signature(method).parameters.values()
    for position, parameter in enumerate(parameters, start=1):
        if parameter.kind is parameter.VAR_POSITIONAL:
            properties["*"] = {}
            continue
        if parameter.kind is parameter.VAR_KEYWORD:
            properties["**"] = {}
            continue
        spellings = []
        if parameter.kind is not parameter.KEYWORD_ONLY:
            spellings.append(f"argument {position}")
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            spellings.append(f"{parameter.name}=")
        schema = {}
        if parameter.default is parameter.empty:
            required.append(spellings[0])
        elif parameter.default not in _NO_DEFAULT:
            schema["default"] = _as_json(parameter.default)
        if len(spellings) == 2:
            # So that two parameters cannot swap places.
            schema["offers"] = spellings
        for spelling in spellings:
            properties[spelling] = schema
    return {"properties": properties, "required": required}


def _as_json(default):
    if isinstance(default, Enum):
        return default.value
    if isinstance(default, bool | int | float):
        return default
    return str(default)
