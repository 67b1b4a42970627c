"""Write docs/reference.md and the catalog of MCP tools from the code: python -m docs.generate"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import typer.main
from pydantic import BaseModel

from docs import arguments
from teamlore.common import inert
from teamlore.common.home import PREFIX
from teamlore.common.profiles import Profile
from teamlore.settings import Settings
from teamlore_cli.capture.control import state
from teamlore_cli.main import app
from teamlore_cli.mcp_server import catalog
from teamlore_cli.notes import tools as notes_tools
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.loading import load_operations
from teamlore_gateway.registry import OPERATIONS
from teamlore_gateway.tools import ToolSet

PAGE = Path(__file__).with_name("reference.md")

# It is no field of `Settings`, since a misspelt value must not keep a gateway from starting.
_CAPTURE_MEANING = (
    "`on`, `private` or `off`, for one run of an agent or of `ingest`. Any other value means `off`"
)
_SCOPE_MEANING = (
    "An operation that takes a scope has the arguments `scopeKey`, such as `github.com/acme/api`, "
    "and `scope`, which is `repo` unless you name `shared`, `private` or `local`. teamlore's own "
    "clients also take `repoPath` or `cwd`, and turn it into the key."
)


def reference() -> str:
    """Return the text of the page."""
    load_operations()
    parts = [
        "# Reference",
        "This page lists every [command](#commands), [setting](#settings) and "
        "[operation](#operations). `python -m docs.generate` writes it from the code.",
        "## Commands",
        *_commands(typer.main.get_command(app), path="teamlore"),
        "## Settings",
        _table(["Variable", "Type", "Default", "Meaning"], _settings()),
        "## Operations",
        _SCOPE_MEANING,
        *_operations(),
        "## Arguments that have no effect",
        "These are accepted so that programs written for another system keep working.",
        _table(["Argument", "Of", "Why"], _marked_rows(inert.NO_EFFECT)),
        "## Results that never vary",
        "These fields are returned because programs written for another system read them.",
        _table(["Field", "In the result of", "Value"], _marked_rows(inert.CONSTANT)),
    ]
    return "\n\n".join(parts) + "\n"


def tool_catalog() -> str:
    """Return the text of the catalog. A tool that is the same in several lists has one line."""
    load_operations()
    lists = {profile: ToolSet(profile).tools() for profile in Profile}
    lists[Profile.MARKDOWN] = notes_tools.definitions()
    lists[catalog.BY_NAME] = ToolSet(Profile.ALL, allowlist=tuple(OPERATIONS)).tools()

    entries = {}
    for list_name, tools in lists.items():
        for tool in tools:
            entry = entries.setdefault(json.dumps(tool), {"tool": tool, "lists": []})
            entry["lists"].append(list_name)
    lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries.values()]
    return "".join(sorted(lines))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    rule = "|" + "|".join("---" for _ in header) + "|"
    return "\n".join([_row(header), rule, *map(_row, rows)])


def _row(values: Sequence[object]) -> str:
    cells = [" ".join(str(value).split()).replace("|", "\\|") for value in values]
    return f"| {' | '.join(cells)} |"


def _section(name: str, text: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write one command or operation: its heading, what it does, and its arguments."""
    parts = [f"### `{name}`", text]
    if arguments_listed := list(rows):
        parts.append(_table(header, arguments_listed))
    return "\n\n".join(parts)


def _commands(group: Any, path: str) -> Iterator[str]:
    """Yield a section for each command of a group, and of the groups inside it."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{path} {name}")
        else:
            header = ["Argument", "Default", "Meaning"]
            yield _section(f"{path} {name}", command.help, header, arguments.of_command(command))


def _settings() -> Iterator[list[object]]:
    schema = Settings.model_json_schema()
    for name, field in Settings.model_fields.items():
        if name == "home":
            default = "`~/.teamlore`"
        elif field.default is None:
            default = ""
        else:
            default = f"`{field.default}`"
        type_name = arguments.type_of(schema["properties"][name], schema.get("$defs", {}))
        yield [f"`{PREFIX}{name.upper()}`", type_name, default, field.description]
    yield [f"`{state.VARIABLE}`", "text", "", _CAPTURE_MEANING]


def _operations() -> Iterator[str]:
    scope_arguments = set(Scoped.model_json_schema()["properties"])
    for name, operation in sorted(OPERATIONS.items()):
        needs = f"`{operation.capability}`" if operation.capability else "any token"
        left_out = set()
        if issubclass(operation.request_type, Scoped):
            needs += ", and takes a scope"
            left_out = scope_arguments
        text = f"{operation.description}\n\nIt needs {needs}."
        rows = arguments.of_request(name, operation.request_type, left_out)
        yield _section(name, text, ["Argument", "Type", "Default", "Meaning"], rows)


def marked_fields(mark: str) -> dict[tuple[str, str], list[str]]:
    """Map the name and explanation of each field with this mark to the operations that have it."""
    load_operations()
    operations = defaultdict(list)
    for name, operation in sorted(OPERATIONS.items()):
        for shape in _shapes_in([operation.request_type, operation.result_type]):
            for field_name, field in shape.model_fields.items():
                if field.description and field.description.startswith(mark):
                    explanation = field.description.removeprefix(mark)
                    operations[field.alias or field_name, explanation].append(name)
    return dict(sorted(operations.items()))


def _marked_rows(mark: str) -> Iterator[list[str]]:
    for (field, explanation), operations in marked_fields(mark).items():
        names = ", ".join(f"`{name}`" for name in dict.fromkeys(operations))
        yield [f"`{field}`", names, explanation]


def _shapes_in(types: Iterable[Any]) -> set[type[BaseModel]]:
    """Find the models among these types, and all that are nested in them."""
    shapes: set[type[BaseModel]] = set()
    waiting = list(types)
    while waiting:
        annotation = waiting.pop()
        waiting.extend(get_args(annotation))
        is_shape = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        if is_shape and annotation not in shapes:
            shapes.add(annotation)
            waiting.extend(field.annotation for field in annotation.model_fields.values())
    return shapes


if __name__ == "__main__":
    PAGE.write_text(reference())
    catalog.FILE.write_text(tool_catalog())
