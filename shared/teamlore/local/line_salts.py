"""Ask the gateway for the salts that a repo's digests of lines were made with."""

from collections.abc import Callable

from teamlore.common.json_types import JsonObject
from teamlore.errors import NotFound
from teamlore.local.connection import Connection

# Takes the arguments that name a scope.
SaltsOfScope = Callable[[JsonObject], list[str]]


def ask_for_salts(connection: Connection, scope: JsonObject) -> list[str]:
    try:
        salts: list[str] = connection.post("/v1/list_line_salts", scope)["result"]
    except NotFound as error:
        if error.code != "unknown_operation":
            raise
        message = "This gateway is too old for blame. Upgrade it, and run `teamlore ingest` again."
        raise NotFound(message, code=error.code) from None
    return salts
