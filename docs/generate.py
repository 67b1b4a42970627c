"""Write docs/reference.md and the catalog of MCP tools from the code: python -m docs.generate"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import typer.main
from pydantic import BaseModel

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
from teamlore_gateway.registry import OPERATIONS, Operation
from teamlore_gateway.tools import ToolSet

PAGE = Path(__file__).with_name("reference.md")

# It is no field of `Settings`, since a misspelt value must not keep a gateway from starting.
_CAPTURE_MEANING = (
    "`on`, `private` or `off`, for one run of an agent or of `ingest`. Any other value means `off`"
)


def reference() -> str:
    """Return the text of the page."""
    load_operations()
    commands = _commands(typer.main.get_command(app), path="")
    operation_columns = ["Operation", "Needs", "Does", "Takes (required in bold)"]
    parts = [
        "# Reference",
        "Generated from the code by `python -m docs.generate`.",
        "## Commands",
        _table(["`teamlore`", "Does", "Takes"], commands),
        "## Settings",
        _table(["Variable", "Default", "Meaning"], _settings()),
        "## Operations",
        _table(operation_columns, _operations()),
        "### Arguments that have no effect",
        "These are accepted so that programs written for another system keep working.",
        _table(["Argument", "Of", "Why"], _marked_rows(inert.NO_EFFECT)),
        "### Results that never vary",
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


def _commands(group: Any, path: str) -> Iterator[list[str]]:
    """Yield a row for each command of a group, and of the groups inside it."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{path}{name} ")
            continue
        first_paragraph, _, _ = command.help.partition("\n\n")
        shown = [parameter for parameter in command.params if not parameter.hidden]
        takes = ", ".join(f"`{_as_typed(parameter)}`" for parameter in shown)
        yield [f"`{path}{name}`", first_paragraph, takes]


def _as_typed(parameter: Any) -> str:
    """Name an option by its first flag, and an argument in capitals."""
    name: str = parameter.opts[0]
    return name if name.startswith("-") else parameter.name.upper()


def _settings() -> Iterator[list[object]]:
    for name, field in Settings.model_fields.items():
        if name == "home":
            default = "`~/.teamlore`"
        elif field.default is None:
            default = ""
        else:
            default = f"`{field.default}`"
        yield [f"`{PREFIX}{name.upper()}`", default, field.description]
    yield [f"`{state.VARIABLE}`", "", _CAPTURE_MEANING]


def _operations() -> Iterator[list[str]]:
    for name, operation in sorted(OPERATIONS.items()):
        takes = ", ".join(_arguments(operation))
        yield [f"`{name}`", operation.capability or "any", operation.description, takes]


def _arguments(operation: Operation) -> Iterator[str]:
    """Name an operation's arguments. The word "scope" stands for all that name a scope."""
    is_scoped = issubclass(operation.request_type, Scoped)
    if is_scoped:
        yield "scope"
    for name, field in operation.request_type.model_fields.items():
        if is_scoped and name in Scoped.model_fields:
            continue
        code = f"`{field.alias or name}`"
        yield f"**{code}**" if field.is_required() else code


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
