"""Find a checkout's work that is stored under another key, as from before it had a remote."""

import shlex
from typing import NamedTuple

from teamlore.common.json_types import JsonObject
from teamlore.errors import Forbidden, InvalidRequest
from teamlore.local import checkout
from teamlore.local.connection import Connection


class FormerWork(NamedTuple):
    current_key: str
    # The checkout's former keys that hold something.
    former_keys: list[str]
    # A former key, if the current one has no session yet.
    key_to_resume: str

    def notices(self) -> list[str]:
        """Name each former key, with the command that moves its work."""
        return [
            f"This checkout has earlier work under {key}. To move it to {self.current_key}, run:\n"
            f"  {_move_command(key, self.current_key)}"
            for key in self.former_keys
        ]


def find(connection: Connection, folder: str, current_key: str) -> FormerWork:
    """Ask the gateway which of a checkout's former keys hold a session or a memory."""
    repos = _stored_repos(connection, checkout.former_keys(folder))
    former_keys = [repo["scopeKey"] for repo in repos if repo["lastEventAt"] or repo["memories"]]
    if former_keys and not _has_sessions(connection, current_key):
        return FormerWork(current_key, former_keys, key_to_resume=former_keys[0])
    return FormerWork(current_key, former_keys, key_to_resume=current_key)


def _stored_repos(connection: Connection, keys: list[str]) -> list[JsonObject]:
    if not keys:
        return []
    try:
        scopes = connection.post("/v1/list_scopes", {"scopeKeys": keys})["result"]
    except InvalidRequest:
        # An older gateway has no such argument.
        return []
    return [scope for scope in scopes if scope["scopeType"] == "repo"]


def _has_sessions(connection: Connection, key: str) -> bool:
    try:
        return bool(connection.post("/v1/list_sessions", {"scopeKey": key, "limit": 1})["result"])
    except Forbidden:
        # The token's grant is for the former key.
        return False


def _move_command(old_key: str, new_key: str) -> str:
    return shlex.join(["teamlore", "rename", old_key, new_key])
