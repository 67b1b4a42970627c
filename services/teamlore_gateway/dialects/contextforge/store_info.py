"""ContextForge's two descriptions of the store: what it holds, and how it is set up."""

from pydantic.alias_generators import to_camel

from teamlore.access.principal import Capability
from teamlore.admin import census
from teamlore.common.json_types import JsonObject
from teamlore.common.shapes import Shape
from teamlore.jobs import backlog
from teamlore.version import __version__
from teamlore_gateway.arguments import Request
from teamlore_gateway.call import Call
from teamlore_gateway.dialects.contextforge.connection import (
    ConnectionInfo,
    StorageMode,
    storage_mode,
)
from teamlore_gateway.operations.status import EmbeddingState
from teamlore_gateway.registry import FOR_EVERYONE, FOR_OPERATORS, operation

# A setting whose name ends with one of these holds a secret, a URL or a path.
_PRIVATE_SUFFIXES = ("_url", "_base", "_key", "_token", "_password", "home")


class Aliases(Shape):
    count: int
    aliases: list[dict[str, str]]


class DbInfo(Shape):
    version: str
    storage_mode: StorageMode
    connection: ConnectionInfo
    tables: dict[str, int]
    embeddings: EmbeddingState
    raw_retention: dict[str, float | None]
    scope_aliases: Aliases


@operation(Capability.READ, FOR_EVERYONE)
def db_info(call: Call, request: Request) -> DbInfo:
    """Which store this is, its size, and whether embeddings are current."""
    counts = census.count_rows(call.tx, call.visible_scope_ids)
    return DbInfo(
        version=__version__,
        storage_mode=storage_mode(call),
        connection=ConnectionInfo.of(call),
        tables={
            "scopes": counts.scopes,
            "sessions": counts.sessions,
            "rawEvents": counts.events,
            "checkpoints": counts.checkpoints,
            "memories": counts.memories,
            "memoryCandidates": counts.proposals,
            "jobs": counts.jobs,
        },
        embeddings=EmbeddingState.of(call, backlog.tallies(call.tx, call.visible_scope_ids)),
        raw_retention={"ttlDays": call.settings.raw_ttl_days},
        scope_aliases=_visible_aliases(call),
    )


@operation(Capability.OPERATOR, FOR_OPERATORS)
def get_runtime_settings(call: Call, request: Request) -> JsonObject:
    """The gateway's settings. Of a key, password or address, only whether it is set."""
    call.principal.require_every_scope()
    settings: JsonObject = {}
    for name, value in call.settings.model_dump(mode="json").items():
        if name.endswith(_PRIVATE_SUFFIXES):
            settings[to_camel(name)] = value is not None
        else:
            settings[to_camel(name)] = value
    return settings


def _visible_aliases(call: Call) -> Aliases:
    """List the renamed scopes whose new name the caller may see."""
    aliases = []
    # A name is `<type>:<key>`, such as `repo:github.com/acme/api`.
    for old_name, new_name in call.aliases.items():
        if call.principal.has_every_scope or new_name in call.principal.scopes:
            scope_type, _, new_key = new_name.partition(":")
            _, _, old_key = old_name.partition(":")
            aliases.append({"scopeType": scope_type, "from": old_key, "to": new_key})
    return Aliases(count=len(aliases), aliases=aliases)
