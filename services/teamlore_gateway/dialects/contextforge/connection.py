"""How a caller reaches the store, and whose store it is, in ContextForge's terms."""

from typing import Literal, Self

from pydantic import Field

from teamlore.common.shapes import Shape
from teamlore_gateway.call import Call

AccessMode = Literal["direct-local", "remote-client"]
StorageMode = Literal["local", "remote"]

_SERVER_ROLE = "http-server"


class ServerInfo(Shape):
    mode: str
    database: str = Field(description="sqlite or postgresql.")


class ConnectionInfo(Shape):
    mode: AccessMode
    access_mode: AccessMode
    access_path: str
    server_role: str | None
    server: ServerInfo | None = Field(description="Null for a laptop's own gateway.")
    summary: str

    @classmethod
    def of(cls, call: Call) -> Self:
        if call.backend.is_personal:
            return cls(
                mode="direct-local",
                access_mode="direct-local",
                access_path=call.via,
                server_role=None,
                server=None,
                summary=f"This machine's own gateway, as {call.principal.name}.",
            )
        database = call.backend.database.engine.name
        return cls(
            mode="remote-client",
            access_mode="remote-client",
            access_path=call.via,
            server_role=_SERVER_ROLE,
            server=ServerInfo(mode=_SERVER_ROLE, database=database),
            summary=f"A teamlore server, over {call.via}, as {call.principal.name}.",
        )


def storage_mode(call: Call) -> StorageMode:
    return "local" if call.backend.is_personal else "remote"
