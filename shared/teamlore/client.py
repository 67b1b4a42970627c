"""The public Python client."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from teamlore.common import cited_files, scope_selectors
from teamlore.common.sanitize import sanitize
from teamlore.common.text import storable
from teamlore.local import checkout, freshness
from teamlore.local.connection import Connection

_WRITE_A_MEMORY = ("remember", "promote_memory", "correct_memory")


class Client:
    """Calls a gateway's operations. One client can be shared between threads.

    `url` and `token` default to `TEAMLORE_URL` and `TEAMLORE_TOKEN`, and then to what `teamlore
    login` saved. With no URL, the first call finds or starts the embedded gateway. `timeout` is in
    seconds.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, timeout: float = 120
    ) -> None:
        self._connection = Connection(url, token, timeout=timeout)

    def call(
        self, operation: str, arguments: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Any:
        """Run an operation and return its result, or raise a `TeamloreError`.

        Arguments come as a mapping, as keywords, or both. Secrets in them are redacted, and
        `repoPath` or `cwd` becomes the `scopeKey` of that checkout, before anything is sent.
        """
        body = prepared(operation, {**(arguments or {}), **more})
        return self._connection.post(f"/v1/{quote(storable(operation), safe='')}", body)["result"]


def prepared(operation: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments as they leave this machine. A memory records the files that it names."""
    if operation.startswith("cx_"):
        return sanitize(
            scope_selectors.with_repo_key(operation, dict(given), checkout.key_of_folder)
        )
    body = sanitize(checkout.resolve_paths(given))
    content = body.get("content") if operation in _WRITE_A_MEMORY and "cites" not in body else None
    names_files = isinstance(content, str) and cited_files.mentioned_paths(content)
    if names_files and (folder := checkout.folder_meant(given, body)):
        body["cites"] = freshness.cite(str(content), folder)
    return body
