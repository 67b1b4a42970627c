"""Decide which gateway a request goes to, and with which token."""

import fcntl
import os
from pathlib import Path
from typing import NamedTuple

from teamlore.common.home import PREFIX, home_directory, read_json_object
from teamlore.errors import InvalidRequest, Unavailable
from teamlore.local.login import Login, saved_login

# In the home folder, while the embedded gateway runs.
ADDRESS_FILE = "gateway.json"
# In the home folder. The embedded gateway holds it until it exits.
RUN_LOCK_FILE = "run.lock"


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
        self._uses_saved_token = False
        self._token = (token or os.environ.get(PREFIX + "TOKEN") or "").strip()
        self._as_agent = as_agent
        self._starts_gateway = starts_gateway
        self._home = home_directory()
        self._has_connected = False
        if not self.configured_url or not self._token:
            self._fill_in_from_login()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InvalidRequest(f"{PREFIX}TOKEN must be printable ASCII.", code="invalid_setting")

    def find(self, *, reconnect: bool = False) -> Endpoint:
        """Return the endpoint. With `reconnect`, look for the embedded gateway afresh."""
        if self.configured_url:
            return Endpoint(self.configured_url, self._token)
        embedded = self._find_or_start(reconnect) if self._starts_gateway else self._find_running()
        if embedded is None:
            raise Unavailable("The embedded gateway is not running.")
        return Endpoint(embedded.url, self._token or embedded.token)

    def reload_saved_token(self) -> bool:
        """Read the saved login again if the token came from it, and say whether it has changed."""
        login = saved_login() if self._uses_saved_token else None
        if login is None or not self._is_for_this_gateway(login) or login.token == self._token:
            return False
        self._token = login.token
        return True

    def _is_for_this_gateway(self, login: Login) -> bool:
        return (self.configured_url or "").rstrip("/") == login.url.rstrip("/")

    def _fill_in_from_login(self) -> None:
        login = saved_login()
        if login is None:
            return
        self.configured_url = self.configured_url or login.url
        # A saved token goes only to the gateway that it was saved for.
        if self._is_for_this_gateway(login) and not self._token:
            self._token = login.token
            self._uses_saved_token = True

    def _find_or_start(self, reconnect: bool) -> Endpoint:
        if self._has_connected and not reconnect and (running := self._find_running()):
            return running
        # Imported here because it is slow to import, and hooks never need it.
        from teamlore.local.embedded import EmbeddedGateway

        # Only the first connection replaces an outdated gateway. Otherwise two clients with
        # different settings would keep replacing each other's.
        address = EmbeddedGateway(self._home).connect(replace_outdated=not self._has_connected)
        self._has_connected = True
        return Endpoint(address.url, address.agent_token if self._as_agent else address.token)

    def _find_running(self) -> Endpoint | None:
        """Read the embedded gateway's address without waiting for any lock."""
        # After a crash the address file remains, and another program may have the port.
        if not gateway_is_alive(self._home):
            return None
        address = read_json_object(self._home / ADDRESS_FILE)
        if not address:
            return None
        return Endpoint(address["url"], address["agent_token" if self._as_agent else "token"])


def gateway_is_alive(home: Path) -> bool:
    """Say whether an embedded gateway holds its lock. A process id would not tell: it is reused."""
    try:
        with (home / RUN_LOCK_FILE).open() as file:
            # Shared, so that two processes that ask at once do not take each other for a gateway.
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False
