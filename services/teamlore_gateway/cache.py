"""Answers kept in Redis. They hold ids and counts, and never text.

A key includes the scope's revision in SQL, so a write through any gateway or worker outdates it.
"""

import contextlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from teamlore.settings import Settings

if TYPE_CHECKING:
    from redis import Redis

SECONDS = {"query": 600, "timeline": 600, "stats": 300}
_PREFIX = "memforge"
_PATIENCE_SECONDS, _REST_SECONDS = 0.25, 5


class Cache:
    def __init__(self, settings: Settings) -> None:
        self.counts: Counter[str] = Counter()
        self._resting_until = 0.0
        self._redis: Redis | None = None
        if settings.redis_url:
            import redis

            patience = {
                "socket_timeout": _PATIENCE_SECONDS,
                "socket_connect_timeout": _PATIENCE_SECONDS,
            }
            self._redis = redis.Redis.from_url(settings.redis_url, retry=None, **patience)

    @property
    def is_on(self) -> bool:
        return self._redis is not None and time.monotonic() >= self._resting_until

    def through(
        self, scope_id: int, kind: str, key: str, compute: Callable[[], Any]
    ) -> tuple[Any, bool]:
        """The answer, and whether it was cached."""
        name = f"{_PREFIX}:{scope_id}:{kind}:{key}"
        if kept := self._try(lambda redis: redis.get(name)):
            self.counts["hits"] += 1
            return json.loads(kept), True
        self.counts["misses"] += 1
        answer = compute()
        self._try(lambda redis: redis.set(name, json.dumps(answer), ex=SECONDS[kind]))
        return answer, False

    def clear(self, scope_id: int | None) -> int:
        return int(self._try(lambda redis: sum(map(redis.unlink, _keys(redis, scope_id)))) or 0)

    def size(self) -> int | None:
        """None while Redis is away."""
        count: int | None = self._try(lambda redis: sum(1 for _ in _keys(redis, None)))
        return count

    def _try(self, command: Callable[["Redis"], Any]) -> Any:
        if not (self._redis and self.is_on):
            return None
        from redis import RedisError

        with contextlib.suppress(RedisError):
            return command(self._redis)
        self.counts["errors"] += 1
        self._resting_until = time.monotonic() + _REST_SECONDS
        return None


def _keys(redis: "Redis", scope_id: int | None) -> Iterator[Any]:
    return redis.scan_iter(f"{_PREFIX}:{'*' if scope_id is None else scope_id}:*", 1_000)
