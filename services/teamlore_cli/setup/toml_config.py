"""Register the MCP server in a TOML configuration file.

The entry is a block at the end of the file, between two comments that mark it as teamlore's.
It is not inserted beside the other servers: there it would separate the next table from the
comments above it, and removing the entry would delete those comments too.
"""

import re

import tomlkit
from tomlkit.exceptions import TOMLKitError

from teamlore.common.json_types import JsonObject
from teamlore_cli.setup.commands import SERVER_NAME
from teamlore_cli.setup.edits import FileEdit, UnusableFile
from teamlore_cli.setup.json_files import object_in

_SERVERS_TABLE = "mcp_servers"
_BEGIN = "# teamlore: begin"
_END = "# teamlore: end"
# Matches the block, and the empty line before it.
_OUR_BLOCK = re.compile(rf"(?:^\n)?^{_BEGIN}\n.*?^{_END}$\n?", re.DOTALL | re.MULTILINE)


def mcp_server(path: str, server: JsonObject) -> FileEdit:
    """Register the server, unless the user has written an entry of its name."""
    table = tomlkit.dumps({_SERVERS_TABLE: {SERVER_NAME: server}})
    block = f"{_BEGIN}\n{table}{_END}\n"
    return FileEdit(path, add=lambda text: _add_block(text, block), remove=_remove_block)


def _add_block(text: str | None, block: str) -> str | None:
    users_text = _remove_block(text) or ""
    users_servers = object_in(_parse(users_text), _SERVERS_TABLE)
    if SERVER_NAME in users_servers:
        return users_text
    if text and block in text:
        return text

    if not users_text:
        new_text = block
    elif users_text.endswith("\n"):
        new_text = f"{users_text}\n{block}"
    else:
        new_text = f"{users_text}\n\n{block}"
    # Raises if the block makes the file invalid, as it does if `mcp_servers` is an inline table.
    _parse(new_text)
    return new_text


def _remove_block(text: str | None) -> str | None:
    if not text:
        return text
    # Raises if the file is not valid TOML, so that it is left alone.
    _parse(text)
    return _OUR_BLOCK.sub("", text) or None


def _parse(text: str) -> JsonObject:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise UnusableFile(f"it is not TOML, or would not be with our entry ({error})") from None
