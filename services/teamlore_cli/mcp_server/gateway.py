"""The gateway's MCP endpoint, and its list of tools.

The list is known without waiting for the gateway. The embedded one is of this version, so its
tools are in the catalog. A team's may be of another, so its own list is saved for the next start.
"""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from teamlore import TeamloreError
from teamlore.common.home import home_directory, read_json_object, write_private_json
from teamlore.common.json_types import JsonObject
from teamlore.common.operation_names import TAKE_A_PACKAGE
from teamlore.common.profiles import Profile
from teamlore.local.endpoint import EndpointFinder
from teamlore_cli.mcp_server import catalog

if TYPE_CHECKING:
    from teamlore.local.connection import Connection


class Gateway:
    def __init__(self, profile: Profile, allowlist: list[str]) -> None:
        finder = EndpointFinder(url=None, token=None, as_agent=True, starts_gateway=False)
        # None means the embedded gateway.
        self._team_url = finder.configured_url
        self._path = "/mcp?" + urlencode({"profile": profile, "tools": ",".join(allowlist)})
        self._tools = self._saved_tools() or _catalog_tools(profile, allowlist)

    def call(self, name: str, arguments: JsonObject) -> JsonObject:
        # Imported here, since an agent waits for the relay to start.
        from teamlore.local.arguments import is_refusal_of_package, without_package

        answer = self._request("tools/call", {"name": name, "arguments": arguments})
        if answer.get("isError") and name in TAKE_A_PACKAGE and "package" in arguments:
            error = answer.get("structuredContent", {}).get("error", {})
            if is_refusal_of_package(error.get("message", "")):
                return self.call(name, without_package(arguments))
        return answer

    def tools(self) -> list[JsonObject]:
        """List the tools. This waits only if the allowlist has a name that is not known here."""
        if self._tools is None:
            self._tools = self._fetch_tools()
            self._save_tools()
        return self._tools

    def refresh_tools(self) -> bool:
        """Fetch a team gateway's list. If it differs from the known one, save it and say so."""
        if not self._team_url:
            return False
        fetched = self._fetch_tools()
        if _by_name(fetched) == _by_name(self._tools or []):
            return False
        self._tools = fetched
        self._save_tools()
        return True

    def _fetch_tools(self) -> list[JsonObject]:
        tools: list[JsonObject] = self._request("tools/list", {})["tools"]
        return tools

    def _save_tools(self) -> None:
        write_private_json(self._saved_file(), {"tools": self._tools})

    def _saved_tools(self) -> list[JsonObject] | None:
        saved = read_json_object(self._saved_file()) or {}
        return saved.get("tools")

    def _saved_file(self) -> Path:
        address = f"{self._team_url}{self._path}"
        name = hashlib.sha256(address.encode()).hexdigest()
        return home_directory() / "tool-lists" / f"{name}.json"

    @cached_property
    def _connection(self) -> "Connection":
        # It imports http.client, which would be a quarter of the start.
        from teamlore.local.connection import Connection

        return Connection(as_agent=True)

    def _request(self, method: str, params: JsonObject) -> JsonObject:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = self._connection.post(self._path, request)
        if "error" in reply:
            raise TeamloreError(reply["error"]["message"])
        result: JsonObject = reply["result"]
        return result


def _by_name(tools: list[JsonObject]) -> dict[str, JsonObject]:
    return {tool["name"]: tool for tool in tools}


def _catalog_tools(profile: Profile, allowlist: list[str]) -> list[JsonObject] | None:
    """Return this version's tools, or None if the allowlist names one that it does not have."""
    if not allowlist:
        return list(catalog.tools_in(profile).values())
    known = catalog.tools_in(catalog.BY_NAME)
    if any(name not in known for name in allowlist):
        return None
    return [known[name] for name in dict.fromkeys(allowlist)]
