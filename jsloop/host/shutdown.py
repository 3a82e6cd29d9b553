"""Async clean-up at the end of any loop, ours or not."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress

from jsloop.kernel import Scheduler


def at_shutdown(scheduler: Scheduler, clean_up: Callable[[], Awaitable[object]]) -> None:
    """Await `clean_up()` when the running loop shuts down.

    asyncio has no hook for that, but every runner closes the loop's async generators.
    """

    async def sentinel() -> AsyncGenerator[None]:
        try:
            yield
        finally:
            await clean_up()

    generator = sentinel()
    with suppress(StopIteration):
        generator.asend(None).send(None)
    scheduler.service(_sentinels).append(generator)


def _sentinels(scheduler: Scheduler) -> list[AsyncGenerator[None]]:
    return []
