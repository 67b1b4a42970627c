"""Answers kept in Redis. They hold ids and counts, and never text.

A key includes the scope's revision in SQL, so a write through any gateway or worker outdates it.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from teamlore.settings import Settings

if TYPE_CHECKING:
    from redis import Redis

Reply = TypeVar("Reply")

# How long each kind of answer is kept.
SECONDS = {"query": 600, "timeline": 600, "stats": 300}
_PREFIX = "memforge"
_TIMEOUT_SECONDS = 0.25
# After an error, Redis is left alone for this long.
_REST_SECONDS = 5
_KEYS_SCANNED_AT_ONCE = 1_000


class Cache:
    """Without Redis, or while it fails, every answer is simply computed."""

    def __init__(self, settings: Settings) -> None:
        self.counts: Counter[str] = Counter()
        self._resting_until = 0.0
        self._redis: Redis | None = None
        if settings.redis_url:
            import redis

            self._redis = redis.Redis.from_url(
                settings.redis_url,
                retry=None,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
            )

    @property
    def is_on(self) -> bool:
        return self._redis is not None and time.monotonic() >= self._resting_until

    def through(
        self, scope_id: int, kind: str, key: str, compute: Callable[[], Any]
    ) -> tuple[Any, bool]:
        """Return the cached answer, or compute and cache it. Also say whether it was cached."""
        name = f"{_PREFIX}:{scope_id}:{kind}:{key}"
        if cached := self._try(lambda redis: redis.get(name)):
            self.counts["hits"] += 1
            return json.loads(cached), True
        self.counts["misses"] += 1
        answer = compute()
        self._try(lambda redis: redis.set(name, json.dumps(answer), ex=SECONDS[kind]))
        return answer, False

    def clear(self, scope_id: int | None) -> int:
        """Delete one scope's answers, or with None all of them, and count them."""

        def delete_keys(redis: "Redis") -> int:
            return sum(map(redis.unlink, _keys(redis, scope_id)))

        return self._try(delete_keys) or 0

    def size(self) -> int | None:
        """Count the cached answers. The count is None while Redis is away."""
        return self._try(lambda redis: sum(1 for _ in _keys(redis, None)))

    def _try(self, command: Callable[["Redis"], Reply]) -> Reply | None:
        """Run a command on Redis. It gives None if there is no Redis or the command fails."""
        if not (self._redis and self.is_on):
            return None
        from redis import RedisError

        try:
            return command(self._redis)
        except RedisError:
            self.counts["errors"] += 1
            self._resting_until = time.monotonic() + _REST_SECONDS
            return None


def _keys(redis: "Redis", scope_id: int | None) -> Iterator[Any]:
    scope = "*" if scope_id is None else scope_id
    return redis.scan_iter(f"{_PREFIX}:{scope}:*", _KEYS_SCANNED_AT_ONCE)
