"""The public Python client."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

from teamlore.common.json_types import JsonObject
from teamlore.common.text import storable
from teamlore.errors import InvalidRequest
from teamlore.local.arguments import is_refusal_of_package, prepare_arguments, without_package
from teamlore.local.connection import Connection
from teamlore.local.line_salts import ask_for_salts
from teamlore.local.time_zone import send_with_zone


class Client:
    """Calls a gateway's operations. One client can be shared between threads.

    `url` and `token` default to `TEAMLORE_URL` and `TEAMLORE_TOKEN`, and then to what `teamlore
    login` saved. With no URL, the first call finds or starts the embedded gateway. `timeout` is in
    seconds.

    Connections are kept between calls, and a client needs no closing. `HTTPS_PROXY`, `HTTP_PROXY`
    and `NO_PROXY` apply, except to a gateway on this machine.
    """

    # The command line's subclass turns this off.
    _keep_alive = True

    def __init__(
        self, url: str | None = None, token: str | None = None, *, timeout: float = 120
    ) -> None:
        self._connection = Connection(url, token, timeout=timeout, keep_alive=self._keep_alive)

    def call(
        self, operation: str, arguments: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Any:
        """Run an operation and return its result, or raise a `TeamloreError`.

        Arguments come as a mapping, as keywords, or both. Secrets in them are redacted, and
        `repoPath` or `cwd` becomes the `scopeKey` of that checkout, before anything is sent. An
        operation that reads or writes days gets this machine's `timeZone`, unless one is given.
        `blame` reads its file here, and sends only digests of the lines.
        """
        all_arguments = dict(arguments or {}) | more
        salts_of = partial(ask_for_salts, self._connection)
        body = prepare_arguments(operation, all_arguments, salts_of=salts_of)
        # `safe=""` also escapes "/", so that the name stays one segment of the path.
        path_segment = quote(storable(operation), safe="")
        path = f"/v1/{path_segment}"

        def send(arguments: JsonObject) -> Any:
            return self._connection.post(path, arguments)["result"]

        try:
            return send_with_zone(operation, body, send)
        except InvalidRequest as error:
            if "package" in all_arguments or not is_refusal_of_package(error.message):
                raise
        return send(without_package(body))
