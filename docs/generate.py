"""Write docs/reference.md from the code: python -m docs.generate"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main

from teamlore.common.home import PREFIX
from teamlore.settings import Settings
from teamlore_cli.main import app
from teamlore_gateway.arguments import Scoped
from teamlore_gateway.loading import load_operations
from teamlore_gateway.registry import OPERATIONS

PAGE = Path(__file__).with_name("reference.md")


def _row(*cells: object) -> str:
    return (
        "| " + " | ".join(" ".join(str(cell).split()).replace("|", "\\|") for cell in cells) + " |"
    )


def _commands(group: Any, path: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{path}{name} ")
            continue
        shown = [each for each in command.params if not getattr(each, "hidden", False)]
        words = [each.opts[0] if each.opts[0][0] == "-" else each.name.upper() for each in shown]
        takes = ", ".join(f"`{word}`" for word in words)
        yield _row(f"`{path}{name}`", command.help.partition("\n\n")[0], takes)


def _settings() -> Iterator[str]:
    for name, field in Settings.model_fields.items():
        default = "`~/.teamlore`" if name == "home" else f"`{field.default}`".replace("`None`", "")
        yield _row(f"`{PREFIX}{name.upper()}`", default, field.description)


def _operations() -> Iterator[str]:
    for name, operation in sorted(OPERATIONS.items()):
        takes = ["scope"] if issubclass(operation.request_type, Scoped) else []
        takes += (
            ("**`{}`**" if field.is_required() else "`{}`").format(field.alias or own_name)
            for own_name, field in operation.request_type.model_fields.items()
            if own_name not in Scoped.model_fields or takes[:1] != ["scope"]
        )
        yield _row(f"`{name}`", operation.capability, operation.description, ", ".join(takes))


def reference() -> str:
    load_operations()
    sections = {
        "Commands": (("`teamlore`", "Does", "Takes"), _commands(typer.main.get_command(app), "")),
        "Settings": (("Variable", "Default", "Meaning"), _settings()),
        "Operations": (("Operation", "Needs", "Does", "Takes (required in bold)"), _operations()),
    }
    lines = ["# Reference", "", "Generated from the code by `python -m docs.generate`."]
    for title, (header, rows) in sections.items():
        lines += ["", f"## {title}", "", _row(*header), "|---" * len(header) + "|", *rows]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
