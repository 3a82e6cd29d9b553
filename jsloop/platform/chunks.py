"""Long work in slices of a few milliseconds, between which the loop does all that is ready."""

import asyncio
import inspect
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Sized,
)
from contextvars import Context, copy_context
from functools import partial
from typing import Any, Self, overload

from jsloop.host import Promise, current, deferred_promise, peek, stoppable
from jsloop.kernel import (
    Callback,
    Deferred,
    Delay,
    arity,
    nanoseconds,
    reason_of,
    require_callable,
)
from jsloop.platform.abort import AbortError, AbortSignal
from jsloop.platform.events import require_signal
from jsloop.platform.slices import Slices
from jsloop.platform.strides import Strides

type Items[T] = Iterable[T] | AsyncIterable[T]
type OnProgress = (
    Callable[[int, int | None], object] | Callable[[int], object] | Callable[[], object]
)


@overload
def map_chunked[T, U](
    fn: Callable[[T], Awaitable[U]],
    items: Items[T],
    budget: Delay = 4,
    signal: AbortSignal | None = None,
    on_progress: OnProgress | None = None,
) -> Promise[list[U]]: ...
@overload
def map_chunked[T, U](
    fn: Callable[[T], U],
    items: Items[T],
    budget: Delay = 4,
    signal: AbortSignal | None = None,
    on_progress: OnProgress | None = None,
) -> Promise[list[U]]: ...
def map_chunked(
    fn: Callback,
    items: Items[Any],
    budget: Delay = 4,
    signal: AbortSignal | None = None,
    on_progress: OnProgress | None = None,
) -> Promise[list[Any]]:
    """A promise of `list(map(fn, items))`, worked out `budget` milliseconds at a time.

    `on_progress(done, total)` follows each slice; `total` is None if `items` has no length.
    """
    require_callable("map_chunked", fn)
    work = _Work("map_chunked", items, budget, signal, on_progress)
    scheduler = current()
    if not isinstance(work.source, Iterator):
        return stoppable(Promise.resolve(work.map_async_items(fn)), "map_chunked", work.stop)
    promise, deferred = deferred_promise(scheduler, "map_chunked")
    deferred.stop_with(work.stop)
    slices = scheduler.service(Slices)
    strides = Strides(fn, work.source, scheduler)
    slices.queue(partial(work.map_slice, strides, deferred, slices, copy_context()))
    return promise


def chunked[T](
    items: Items[T],
    budget: Delay = 4,
    signal: AbortSignal | None = None,
    on_progress: OnProgress | None = None,
) -> AsyncIterator[T]:
    """The items, for an `async for` that lets the loop turn every `budget` milliseconds."""
    return _Chunks(_Work("chunked", items, budget, signal, on_progress))


class _Chunks[T]:
    """A cancellation ends a generator, so the next read gets a new one for the rest."""

    def __init__(self, work: _Work[T]) -> None:
        self._work = work
        self._items = work.each()

    def __aiter__(self) -> Self:
        return self

    def __anext__(self) -> Awaitable[T]:
        work = self._work
        if work.cancelled_at is not None:
            self._items, work.cancelled_at = work.each(work.cancelled_at), None
        return self._items.__anext__()

    async def aclose(self) -> None:
        self._work.cancelled_at = None
        await self._items.aclose()


class _Work[T]:
    def __init__(
        self,
        api: str,
        items: Items[T],
        budget: Delay,
        signal: AbortSignal | None,
        on_progress: Callback | None,
    ) -> None:
        if on_progress is not None:
            require_callable(api, on_progress)
        self._on_progress = on_progress
        self._budget = nanoseconds(budget)
        self._signal = None if signal is None else require_signal(api, signal)
        self._total = _length(items) if on_progress is not None else None
        self._reported = -1
        self._is_stopped = False
        self.cancelled_at: int | None = None
        self.source = aiter(items) if isinstance(items, AsyncIterable) else iter(items)

    def stop(self) -> None:
        self._is_stopped = True

    def map_slice(
        self, strides: Strides, deferred: Deferred, slices: Slices, context: Context
    ) -> None:
        """A plain callback, which spares each call a task and each slice a promise."""
        try:
            self._check_signal()
            is_over = context.run(strides.run_until, slices.began + self._budget)
            if strides.pending is not None:
                rest = self._map_the_rest(strides)
                context.run(Promise.resolve, rest).then(deferred.resolve, deferred.reject)
                return
            context.run(self._report, len(strides.results))
            self._check_signal()
        except BaseException as error:
            deferred.reject(reason_of(error))
            return
        if is_over:
            deferred.resolve(strides.results)
        else:
            slices.queue(partial(self.map_slice, strides, deferred, slices, context))

    async def map_async_items(self, fn: Callback) -> list[Any]:
        await self._pause(peek().service(Slices))
        return await self._map_one_by_one(fn, [])

    async def _map_the_rest(self, strides: Strides) -> list[Any]:
        await strides.await_pending()
        return await self._map_one_by_one(strides.fn, strides.results)

    async def _map_one_by_one(self, fn: Callback, results: list[Any]) -> list[Any]:
        async for item in self.each(len(results)):
            self._check_signal()
            result = fn(item)
            results.append(await result if inspect.isawaitable(result) else result)
        return results

    async def each(self, done: int = 0) -> AsyncGenerator[T]:
        slices = peek().service(Slices)
        source, signal, clock = self.source, self._signal, slices.clock
        self._check_signal()
        try:
            # Carry on in the present slice, or a run of short loops would never pause at all.
            deadline = slices.began + self._budget
            if clock() >= deadline:
                deadline = await self._pause(slices)
            if isinstance(source, Iterator):
                for item in source:
                    yield item
                    done += 1
                    if clock() >= deadline or (signal is not None and signal.aborted):
                        deadline = await self._end_slice(slices, done)
            else:
                async for item in source:
                    yield item
                    done += 1
                    if clock() >= deadline or (signal is not None and signal.aborted):
                        deadline = await self._end_slice(slices, done)
        except asyncio.CancelledError:
            self.cancelled_at = done
            raise
        self._report(done)
        slices.end(self._budget)

    async def _end_slice(self, slices: Slices, done: int) -> int:
        self._report(done)
        slices.end(self._budget)
        return await self._pause(slices)

    async def _pause(self, slices: Slices) -> int:
        """Let the loop turn, and return the next slice's deadline."""
        self._check_signal()
        await Promise[None](slices.queue)
        self._check_signal()
        return slices.began + self._budget

    def _check_signal(self) -> None:
        if self._is_stopped:
            raise AbortError
        if self._signal is not None:
            self._signal.throw_if_aborted()

    def _report(self, done: int) -> None:
        if self._on_progress is not None and done != self._reported:
            self._reported = done
            result = self._on_progress(*(done, self._total)[: arity(self._on_progress)])
            if inspect.iscoroutine(result):
                Promise.resolve(result)


def _length(items: object) -> int | None:
    try:
        return len(items) if isinstance(items, Sized) else None
    except OverflowError, TypeError:  # a vast range, or a wrapper around something unsized
        return None
