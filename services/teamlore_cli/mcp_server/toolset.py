"""What the server offers to an agent."""

from abc import ABC, abstractmethod

from teamlore import NotFound
from teamlore.common.json_types import JsonObject


class Toolset(ABC):
    """Tools that can be listed and called, as JSON in MCP's format."""

    instructions = ""

    @abstractmethod
    def tools(self) -> list[JsonObject]: ...

    @abstractmethod
    def call(self, name: str, arguments: JsonObject) -> JsonObject: ...

    def refresh(self) -> bool:
        """Bring the list up to date, however long that takes, and say whether it has changed."""
        return False


class NoTools(Toolset):
    """What the plugin offers where it has nothing to do."""

    def tools(self) -> list[JsonObject]:
        return []

    def call(self, name: str, arguments: JsonObject) -> JsonObject:
        raise no_such_tool()


def no_such_tool() -> NotFound:
    return NotFound("This server offers no such tool.", code="unknown_operation")
