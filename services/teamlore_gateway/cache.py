"""A Redis cache of answers. They hold ids and counts, and never text.

Each key includes the scope's revision number from the database, so any write invalidates it.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from teamlore.jobs import redis_client
from teamlore.settings import Settings

if TYPE_CHECKING:
    from redis import Redis

Reply = TypeVar("Reply")

# The time to live of each kind of answer.
SECONDS = {"query": 600, "timeline": 600, "stats": 300}
_PREFIX = "memforge"
_TIMEOUT_SECONDS = 0.25
_PAUSE_AFTER_ERROR_SECONDS = 5
_SCAN_BATCH_SIZE = 1_000


class Cache:
    """A read-through cache. Without Redis, or while it fails, every answer is computed."""

    def __init__(self, settings: Settings) -> None:
        self.counts: Counter[str] = Counter()
        self._paused_until = 0.0
        self._redis: Redis | None = None
        if settings.redis_url:
            self._redis = redis_client.connect(settings, timeout=_TIMEOUT_SECONDS)

    @property
    def is_on(self) -> bool:
        return self._redis is not None and time.monotonic() >= self._paused_until

    def through(
        self, scope_id: int, kind: str, key: str, compute: Callable[[], Any]
    ) -> tuple[Any, bool]:
        """Return the cached answer, or compute and cache it. Also say whether it was cached."""
        name = f"{_PREFIX}:{scope_id}:{kind}:{key}"
        cached = self._try(lambda redis: redis.get(name))
        if cached:
            self.counts["hits"] += 1
            return json.loads(cached), True
        self.counts["misses"] += 1
        answer = compute()
        self._try(lambda redis: redis.set(name, json.dumps(answer), ex=SECONDS[kind]))
        return answer, False

    def clear(self, scope_id: int | None) -> int:
        """Delete one scope's answers, or all if `scope_id` is None. Return how many."""

        def delete_keys(redis: "Redis") -> int:
            return sum(redis.unlink(key) for key in _scan_keys(redis, scope_id))

        return self._try(delete_keys) or 0

    def size(self) -> int | None:
        """Count the cached answers. Return None if Redis is unreachable."""
        return self._try(lambda redis: sum(1 for _ in _scan_keys(redis, scope_id=None)))

    def _try(self, command: Callable[["Redis"], Reply]) -> Reply | None:
        """Run a command on Redis. Return None if there is no Redis or the command fails."""
        if not (self._redis and self.is_on):
            return None
        from redis import RedisError

        try:
            return command(self._redis)
        except RedisError:
            self.counts["errors"] += 1
            self._paused_until = time.monotonic() + _PAUSE_AFTER_ERROR_SECONDS
            return None


def _scan_keys(redis: "Redis", scope_id: int | None) -> Iterator[Any]:
    scope = "*" if scope_id is None else scope_id
    return redis.scan_iter(f"{_PREFIX}:{scope}:*", count=_SCAN_BATCH_SIZE)
