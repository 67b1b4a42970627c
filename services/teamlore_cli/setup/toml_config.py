"""Register the MCP server in a TOML configuration file.

The entry is a block at the end of the file, between two comments that mark it as teamlore's.
It is not inserted beside the other servers: there it would separate the next table from the
comments above it, and removing the entry would delete those comments too.
"""

import re
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from teamlore.common.json_types import JsonObject
from teamlore_cli.setup.commands import SERVER_NAME, is_our_server
from teamlore_cli.setup.edits import FileEdit, UnusableFile
from teamlore_cli.setup.json_files import object_in

_SERVERS_TABLE = "mcp_servers"
_BEGIN = "# teamlore: begin"
_END = "# teamlore: end"
# The header of the server's table, or of a table inside it.
_OUR_HEADER = re.compile(rf"\[{_SERVERS_TABLE}\.{SERVER_NAME}[.\]]")


def mcp_server(path: str, server: JsonObject) -> FileEdit:
    """Register the server, unless the user has written an entry of its name."""
    return FileEdit(path, add=lambda text: _add(text or "", server), remove=_remove)


def _add(text: str, server: JsonObject) -> str:
    entry = object_in(object_in(_parse(text), _SERVERS_TABLE), SERVER_NAME)
    if "command" not in entry and "url" not in entry:
        return _append_block(text, server)
    program = {"command": entry.get("command"), "args": entry.get("args")}
    if _BEGIN in text and is_our_server(program):
        return _update_program(text, server)
    return text


def _append_block(text: str, server: JsonObject) -> str:
    table = tomlkit.dumps({_SERVERS_TABLE: {SERVER_NAME: server}})
    block = f"{_BEGIN}\n{table}{_END}\n"
    if not text:
        new_text = block
    elif text.endswith("\n"):
        new_text = f"{text}\n{block}"
    else:
        new_text = f"{text}\n\n{block}"
    # Raises if the block makes the file invalid, as it does if `mcp_servers` is an inline table.
    _parse(new_text)
    return new_text


def _update_program(text: str, server: JsonObject) -> str:
    """Change only how the server is started, so that the user's own settings for it stay."""
    document: Any = tomlkit.parse(text)
    entry = document[_SERVERS_TABLE][SERVER_NAME]
    for name in ("command", "args"):
        if entry[name] != server[name]:
            entry[name] = server[name]
    for variable in server.get("env_vars", []):
        passed = entry.setdefault("env_vars", [])
        if isinstance(passed, list) and variable not in passed:
            passed.append(variable)
    return tomlkit.dumps(document)


def _remove(text: str | None) -> str | None:
    if not text or _BEGIN not in text:
        return text
    # Raises if the file is not valid TOML, so that it is left alone.
    _parse(text)
    # The empty line before the block was added with it.
    text = text.replace(f"\n\n{_BEGIN}\n", f"\n{_BEGIN}\n")

    kept_lines = []
    is_in_our_table = False
    for line in text.splitlines(keepends=True):
        content = line.strip()
        if content.startswith("["):
            is_in_our_table = bool(_OUR_HEADER.match(content))
        # A comment or an empty line may belong to the next table.
        is_setting = content and not content.startswith("#")
        if content in (_BEGIN, _END) or (is_in_our_table and is_setting):
            continue
        kept_lines.append(line)
    new_text = "".join(kept_lines)
    _parse(new_text)
    return new_text if new_text.strip() else None


def _parse(text: str) -> JsonObject:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise UnusableFile(f"it is not TOML, or would not be with our entry ({error})") from None
