"""Decide which gateway a request goes to, and with which token."""

import os
from typing import NamedTuple

from teamlore.common.home import PREFIX, home_directory, read_json_object
from teamlore.errors import InvalidRequest, Unavailable
from teamlore.local.login import saved_login

# In the home folder, while the embedded gateway runs.
ADDRESS_FILE = "gateway.json"


class Endpoint(NamedTuple):
    url: str
    token: str


class EndpointFinder:
    """Looks at the arguments, the environment, the saved login and the embedded gateway in turn."""

    def __init__(
        self, url: str | None, token: str | None, *, as_agent: bool, starts_gateway: bool
    ) -> None:
        # None means the embedded gateway.
        self.configured_url = url or os.environ.get(PREFIX + "URL") or None
        self.uses_saved_token = False
        self._token = (token or os.environ.get(PREFIX + "TOKEN") or "").strip()
        self._as_agent = as_agent
        self._starts_gateway = starts_gateway
        self._embedded: Endpoint | None = None
        if not self.configured_url or not self._token:
            self._fill_in_from_login()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InvalidRequest(f"{PREFIX}TOKEN must be printable ASCII.", code="invalid_setting")

    def find(self, *, reconnect: bool = False) -> Endpoint:
        """Return the endpoint. With `reconnect`, look for the embedded gateway afresh."""
        if self.configured_url:
            return Endpoint(self.configured_url, self._token)
        embedded = self._find_or_start(reconnect) if self._starts_gateway else self._find_running()
        return Endpoint(embedded.url, self._token or embedded.token)

    def _fill_in_from_login(self) -> None:
        login = saved_login()
        if login is None:
            return
        self.configured_url = self.configured_url or login.url
        # A saved token goes only to the gateway that it was saved for.
        is_same_gateway = self.configured_url.rstrip("/") == login.url.rstrip("/")
        if is_same_gateway and not self._token:
            self._token = login.token
            self.uses_saved_token = True

    def _find_or_start(self, reconnect: bool) -> Endpoint:
        if self._embedded is None or reconnect:
            # Imported here because it is slow to import, and hooks never need it.
            from teamlore.local.embedded import EmbeddedGateway

            # A reconnect keeps an outdated gateway. Otherwise two clients with different settings
            # would keep replacing each other's.
            address = EmbeddedGateway().connect(replace_outdated=not reconnect)
            token = address.agent_token if self._as_agent else address.token
            self._embedded = Endpoint(address.url, token)
        return self._embedded

    def _find_running(self) -> Endpoint:
        """Read the embedded gateway's address without waiting for any lock."""
        address = read_json_object(home_directory() / ADDRESS_FILE) or {}
        try:
            # Signal 0 only checks that the process exists. After a crash the file remains, and
            # another program may have the port.
            os.kill(address["pid"], 0)
            token = address["agent_token"] if self._as_agent else address["token"]
            return Endpoint(address["url"], token)
        except (OSError, KeyError):
            raise Unavailable("The embedded gateway is not running.") from None
