"""Limit how many requests work at once, and refuse those that would queue for too long.

A slot is a token of the event loop's thread limiter. A request that queues for one has no thread.
"""

import asyncio
import contextlib
import math
import random
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from teamlore.errors import RateLimited, TeamloreError

Result = TypeVar("Result")

MAX_QUEUED_REQUESTS = 256
# A range, so that callers who were refused together do not come back together.
_RETRY_AFTER_SECONDS = (1, 3)

# Changes the number of slots, from a request's thread. None outside a request.
_add_slots: ContextVar[Callable[[int], None] | None] = ContextVar("add_slots", default=None)


async def admit(work: Callable[[], Result]) -> Result:
    """Run a new request as `run` does, or raise `RateLimited` at once if the queue is full."""
    refuse_if_full()
    return await run(work)


def refuse_if_full() -> None:
    limiter = to_thread.current_default_thread_limiter()
    if limiter.statistics().tasks_waiting >= MAX_QUEUED_REQUESTS:
        raise overloaded()


async def run(work: Callable[[], Result]) -> Result:
    """Wait for a slot, and do the work in a thread."""
    limiter = to_thread.current_default_thread_limiter()
    _add_slots.set(partial(_resize_from_thread, asyncio.get_running_loop(), limiter))
    return await to_thread.run_sync(work)


@contextlib.contextmanager
def given_up() -> Iterator[None]:
    """Let another request work while this thread sleeps. The caller must hold no connection.

    The thread goes on without queueing again. New requests then wait until the excess has ended.
    """
    add_slots = _add_slots.get()
    if add_slots is None:
        yield
        return
    add_slots(1)
    try:
        yield
    finally:
        add_slots(-1)


def overloaded() -> RateLimited:
    return try_later("The gateway has too many requests.", code="overloaded")


def try_later(cause: str, *, code: str) -> RateLimited:
    """Make the refusal of a request that has changed nothing, and so is safe to send again."""
    return RateLimited(
        f"{cause} Nothing was changed. Try again in a few seconds.",
        code=code,
        retry_after=random.randint(*_RETRY_AFTER_SECONDS),
    )


def retry_headers(error: TeamloreError) -> dict[str, str]:
    """Return the header that says when to try again, if the error is such a refusal."""
    if isinstance(error, RateLimited):
        return {"Retry-After": str(math.ceil(error.retry_after))}
    return {}


def _resize_from_thread(
    loop: asyncio.AbstractEventLoop, limiter: CapacityLimiter, change: int
) -> None:
    def resize() -> None:
        limiter.total_tokens += change

    # The loop is closed if the gateway stopped while this request slept.
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(resize)
