"""Compile each SQL statement once in a test process, and not once for each test's engine."""

from sqlalchemy import Engine, event
from sqlalchemy.util import LRUCache

_MAX_STATEMENTS = 5_000


class _CacheByDialectName:
    """SQLAlchemy's key starts with the engine's own dialect object, which this replaces."""

    def __init__(self):
        self._compiled = LRUCache(_MAX_STATEMENTS)

    def get(self, key):
        return self._compiled.get(_shared(key))

    def __setitem__(self, key, compiled):
        self._compiled[_shared(key)] = compiled


def _shared(key):
    dialect, *rest = key
    return (dialect.name, *rest)


def share_between_engines():
    cache = _CacheByDialectName()

    @event.listens_for(Engine, "engine_connect")
    def use_shared_cache(connection):
        connection.execution_options(compiled_cache=cache)
