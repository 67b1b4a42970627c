"""The gateway's MCP endpoint, and its list of tools.

The list is known without waiting for the gateway. The embedded one is of this version, so its
tools are in the catalog. A team's may be of another, so its own list is saved for the next start.
"""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from teamlore import InvalidRequest, TeamloreError
from teamlore.common.home import home_directory, read_json_object, write_private_json
from teamlore.common.json_types import JsonObject
from teamlore.common.operation_names import TAKE_A_PACKAGE
from teamlore.common.profiles import Profile
from teamlore.local.endpoint import EndpointFinder
from teamlore_cli.mcp_server import catalog
from teamlore_cli.mcp_server.jsonrpc import INVALID_PARAMS, RpcError

if TYPE_CHECKING:
    from teamlore.local.connection import Connection


class Gateway:
    def __init__(self, profile: Profile, allowlist: list[str]) -> None:
        finder = EndpointFinder(url=None, token=None, as_agent=True, starts_gateway=False)
        # None means the embedded gateway.
        self._team_url = finder.configured_url
        self._profile = profile
        self._allowlist = allowlist
        self._tools = self._saved_tools() or _catalog_tools(profile, allowlist)

    def call(self, name: str, arguments: JsonObject, *, as_data: bool = False) -> JsonObject:
        """Call a tool. With `as_data`, the answer is structured even in the profile `essential`."""
        # Imported here, since an agent waits for the relay to start.
        from teamlore.local import time_zone
        from teamlore.local.arguments import is_refusal_of_package, without_package

        def send(sent: JsonObject) -> JsonObject:
            profile = Profile.ALL if as_data else self._profile
            return self._request("tools/call", {"name": name, "arguments": sent}, profile)

        zoned = time_zone.with_zone(name, arguments)
        answer = send(zoned or arguments)
        refusal = error_in(answer).get("message", "")
        if zoned and time_zone.is_refusal_of_zone(refusal):
            return send(arguments)
        if name in TAKE_A_PACKAGE and "package" in arguments and is_refusal_of_package(refusal):
            return send(without_package(arguments))
        return answer

    def line_salts(self, scope: JsonObject) -> list[str]:
        from teamlore.local.line_salts import ask_for_salts

        return ask_for_salts(self._connection, scope)

    def tools(self) -> list[JsonObject]:
        """List the tools. This waits only if the allowlist has a name that is not known here."""
        if self._tools is None:
            self._tools = self._fetch_tools()
            self._save_tools()
        return self._tools

    def definition_of(self, name: str) -> JsonObject | None:
        """Return a tool's definition, even if the profile does not list it."""
        # The catalog comes first, since an older gateway may not say which tools only read.
        return catalog.tools_in(catalog.BY_NAME).get(name) or _by_name(self._tools or []).get(name)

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
        tools: list[JsonObject] = self._request("tools/list", {}, self._profile)["tools"]
        return tools

    def _save_tools(self) -> None:
        write_private_json(self._saved_file(), {"tools": self._tools})

    def _saved_tools(self) -> list[JsonObject] | None:
        saved = read_json_object(self._saved_file()) or {}
        return saved.get("tools")

    def _saved_file(self) -> Path:
        address = f"{self._team_url}{self._path(self._profile)}"
        name = hashlib.sha256(address.encode()).hexdigest()
        return home_directory() / "tool-lists" / f"{name}.json"

    @cached_property
    def _connection(self) -> "Connection":
        # It imports http.client, which would be a quarter of the start.
        from teamlore.local.connection import Connection

        return Connection(as_agent=True)

    def _path(self, profile: Profile) -> str:
        return "/mcp?" + urlencode({"profile": profile, "tools": ",".join(self._allowlist)})

    def _request(self, method: str, params: JsonObject, profile: Profile) -> JsonObject:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            reply = self._connection.post(self._path(profile), request)
        except InvalidRequest as error:
            if profile is not Profile.ESSENTIAL or error.code != "unknown_profile":
                raise
            # An older gateway offers its default tools instead.
            reply = self._connection.post(self._path(Profile.AGENT_CORE), request)
        if "error" in reply:
            if method == "tools/call" and reply["error"]["code"] == INVALID_PARAMS:
                raise RpcError(INVALID_PARAMS, reply["error"]["message"])
            raise TeamloreError(reply["error"]["message"])
        result: JsonObject = reply["result"]
        return result


def error_in(answer: JsonObject) -> JsonObject:
    """Return the code and the message of a failed call, or else an empty object."""
    if not answer.get("isError"):
        return {}
    error: JsonObject = answer.get("structuredContent", {}).get("error", {})
    return error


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
