"""The ways to map a function over a list, each written as a program would write it."""

from __future__ import annotations

import asyncio
import functools
import threading
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, NamedTuple

from jsloop.host import (
    Promise,
    peek,
    request_animation_frame,
    request_idle_callback,
    set_immediate,
    set_timeout,
)
from jsloop.kernel import Callback, monotonic_ns, nanoseconds
from jsloop.platform.chunks import map_chunked
from jsloop.platform.priorities import scheduler
from jsloop.platform.strides import Strides
from jsloop.program import run

if TYPE_CHECKING:
    from jsloop.workers.pool import WorkerPool

IDLE_MARGIN = 1  # ms of an idle period that are left for the last item to overrun


@dataclass
class Workload:
    fn: Callable[[Any], Any]
    items: list[Any]
    budget: float
    chunk_size: int = 1
    pool: WorkerPool | None = None
    gives_awaitables: bool = False

    def chunks(self) -> Iterator[list[Any]]:
        starts = range(0, len(self.items), self.chunk_size)
        return (self.items[start : start + self.chunk_size] for start in starts)

    async def map(self, items: list[Any]) -> list[Any]:
        """A plain loop, which pauses only where the function does."""
        fn = self.fn
        if not self.gives_awaitables:
            return [fn(item) for item in items]
        return [await result if isawaitable(result := fn(item)) else result for item in items]


async def blocking(work: Workload) -> list[Any]:
    return await work.map(work.items)


async def in_chunks(pause: Callable[[], Awaitable[object]], work: Workload) -> list[Any]:
    results = []
    for chunk in work.chunks():
        await pause()
        results += await work.map(chunk)
    return results


async def when_idle(work: Workload) -> list[Any]:
    strides = Strides(work.fn, iter(work.items), peek())
    while True:
        deadline = await _callback_of(request_idle_callback)
        end = monotonic_ns() + nanoseconds(deadline.time_remaining() - IDLE_MARGIN)
        while True:
            if strides.run_until(end):
                return strides.results
            await strides.await_pending()
            if monotonic_ns() >= end:
                break


async def by_budget(work: Workload) -> list[Any]:
    return await map_chunked(work.fn, work.items, work.budget)


async def in_thread(work: Workload) -> list[Any]:
    is_abandoned = threading.Event()  # after Ctrl-C, which Python's exit would wait out

    async def map_all() -> list[Any]:
        results = []
        for chunk in work.chunks():
            if is_abandoned.is_set():
                break
            results += await work.map(chunk)
        return results

    try:
        return await asyncio.to_thread(run, map_all)  # an async function needs a loop there
    finally:
        is_abandoned.set()


async def in_workers(work: Workload) -> list[Any]:
    assert work.pool is not None
    return await work.pool.map(work.fn, work.items)


def _callback_of(request: Callable[[Callback], object]) -> Promise[Any]:
    return Promise(lambda resolve, _: request(resolve))


def _chunk_per(request: Callable[[Callback], object]) -> Callable[[Workload], Awaitable[Any]]:
    return functools.partial(in_chunks, functools.partial(_callback_of, request))


class Strategy(NamedTuple):
    run: Callable[[Workload], Awaitable[list[Any]]]
    advice: str  # completes "Use ..."
    leaves_the_loop: bool = False  # and so may fail on work that runs well there


STRATEGIES = {
    "blocking": Strategy(blocking, "a plain loop"),
    "timeout": Strategy(_chunk_per(set_timeout), "a chunk per set_timeout"),
    "immediate": Strategy(_chunk_per(set_immediate), "a chunk per set_immediate"),
    "frame": Strategy(_chunk_per(request_animation_frame), "a chunk per frame"),
    "idle": Strategy(when_idle, "request_idle_callback"),
    "yield": Strategy(functools.partial(in_chunks, scheduler.yield_), "scheduler.yield_()"),
    "budget": Strategy(by_budget, "map_chunked"),
    "thread": Strategy(in_thread, "asyncio.to_thread", leaves_the_loop=True),
    "workers": Strategy(in_workers, "a WorkerPool", leaves_the_loop=True),
}
