"""Let a handler wait with no thread, and go on in another one afterwards.

A handler that waits is a coroutine, but it does not run on the event loop, since it blocks on the
database. Its work between two pauses runs in a thread. So it may await a `Pause`, and nothing of
asyncio's.
"""

import asyncio
import concurrent.futures
import contextvars
from collections.abc import Callable, Coroutine, Generator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from teamlore_gateway import slots

Result = TypeVar("Result")


@dataclass(frozen=True)
class Pause:
    """Awaiting this stops the work until `until` is done, or for `seconds` at most."""

    until: concurrent.futures.Future[None]
    seconds: float

    def __await__(self) -> Generator["Pause", None, None]:
        yield self


@dataclass(frozen=True)
class _Finished(Generic[Result]):
    result: Result


async def admit(start: Callable[[], Coroutine[Any, None, Result]]) -> Result:
    """Run a new request in slots, or raise `RateLimited` at once if the queue is full."""
    slots.refuse_if_full()
    return await run_in_slots(start())


async def run_in_slots(work: Coroutine[Any, None, Result]) -> Result:
    """Run work from the event loop. It takes a slot for each stretch between its pauses."""
    context = None

    def advance() -> Pause | _Finished[Result]:
        # Context variables, such as the request's id in the log, must outlast each thread.
        nonlocal context
        if context is None:
            context = contextvars.copy_context()
        return context.run(_advance, work)

    while True:
        step = await slots.run(advance)
        if isinstance(step, _Finished):
            return step.result
        await asyncio.wait([asyncio.wrap_future(step.until)], timeout=step.seconds)


def run_here(work: Coroutine[Any, None, Result]) -> Result:
    """Run work in the calling thread, which sleeps through its pauses."""
    while True:
        step = _advance(work)
        if isinstance(step, _Finished):
            return step.result
        concurrent.futures.wait([step.until], timeout=step.seconds)


def _advance(work: Coroutine[Any, None, Result]) -> Pause | _Finished[Result]:
    try:
        pause: Pause = work.send(None)
    except StopIteration as end:
        return _Finished(end.value)
    return pause
