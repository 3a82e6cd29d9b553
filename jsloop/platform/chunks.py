"""Long work in slices of a few milliseconds, with a turn of the loop between them."""

from __future__ import annotations

import asyncio
import inspect
from collections import deque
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
from itertools import islice
from typing import Any, Generic, Self, TypeAlias, TypeVar, overload

from jsloop.host import Promise, current, deferred_promise, peek, set_immediate, stoppable
from jsloop.kernel import (
    NEVER,
    Callback,
    Deferred,
    Delay,
    Scheduler,
    arity,
    nanoseconds,
    reason_of,
    require_callable,
)
from jsloop.platform.abort import AbortError, AbortSignal
from jsloop.platform.events import require_signal

T = TypeVar("T")
U = TypeVar("U")

Items: TypeAlias = Iterable[T] | AsyncIterable[T]
OnProgress: TypeAlias = (
    Callable[[int, int | None], object] | Callable[[int], object] | Callable[[], object]
)

# Reading the clock costs more than a cheap item does, so items go in strides between readings.
STRIDE_TIME = 150_000  # ns that a stride may take before it is shortened
LONGEST_STRIDE = 128  # the most items by which a slice overruns when they suddenly turn dear


@overload
def map_chunked(
    fn: Callable[[T], Awaitable[U]],
    items: Items[T],
    budget: Delay = 4,
    signal: AbortSignal | None = None,
    on_progress: OnProgress | None = None,
) -> Promise[list[U]]: ...
@overload
def map_chunked(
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
        return stoppable(Promise.resolve(work.map_one_by_one(fn)), "map_chunked", work.stop)
    promise, deferred = deferred_promise(scheduler, "map_chunked")
    deferred.stop_with(work.stop)
    slices = scheduler.service(_Slices)
    slices.queue(
        partial(work.map_slice, Strides(fn, work.source), deferred, slices, copy_context())
    )
    return promise


def chunked(
    items: Items[T],
    budget: Delay = 4,
    signal: AbortSignal | None = None,
    on_progress: OnProgress | None = None,
) -> AsyncIterator[T]:
    """The items, for an `async for` that lets the loop turn every `budget` milliseconds."""
    return _Chunks(_Work("chunked", items, budget, signal, on_progress))


class _Chunks(Generic[T]):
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


class Strides(Generic[T, U]):
    """A `map` that can be stopped at a deadline and taken up again."""

    def __init__(self, fn: Callable[[T], U], source: Iterator[T]) -> None:
        self.fn = fn
        self._source = source
        self._stride = 1
        self.results: list[U] = []

    def run_until(self, deadline: int, clock: Callable[[], int]) -> bool:
        """Map one item at least. Return whether the items have run out."""
        fn, source, stride, results = self.fn, self._source, self._stride, self.results
        expected, before = len(results), clock()
        while True:
            # Not `map`, which takes a StopIteration out of `fn` for the end of the items.
            for item in islice(source, stride):
                results.append(fn(item))
            expected += stride
            if len(results) < expected:
                return True
            if expected == 1 and self.gives_awaitables():
                return False
            now = clock()
            if now - before > STRIDE_TIME:
                stride = stride * STRIDE_TIME // (now - before) or 1
            elif stride < LONGEST_STRIDE:
                stride = min(2 * stride, LONGEST_STRIDE)
            if now >= deadline:
                self._stride = stride
                return False
            before = now

    def gives_awaitables(self) -> bool:
        """Going by the first result, as asking of each would cost more than a cheap item."""
        return len(self.results) == 1 and inspect.isawaitable(self.results[0])


class _Slices:
    """One slice per turn of the loop, so that many jobs stall it no longer than one does."""

    def __init__(self, scheduler: Scheduler) -> None:
        clock = scheduler.clock
        self.clock = clock.read if clock.is_virtual else clock.now
        self.began = -NEVER
        self._waiting: deque[Callable[[], object]] = deque()

    def queue(self, job: Callable[[], object]) -> None:
        if not self._waiting:
            set_immediate(self._begin)
        self._waiting.append(job)

    def _begin(self) -> None:
        job = self._waiting.popleft()
        if self._waiting:
            set_immediate(self._begin)
        self.began = self.clock()
        job()


class _Work(Generic[T]):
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
        self, strides: Strides[T, U], deferred: Deferred, slices: _Slices, context: Context
    ) -> None:
        """A plain callback, which spares each call a task and each slice a promise."""
        try:
            self._check_signal()
            is_over = context.run(strides.run_until, slices.began + self._budget, slices.clock)
            if strides.gives_awaitables():
                rest = self.map_one_by_one(strides.fn, *strides.results)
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

    async def map_one_by_one(self, fn: Callback, *begun: Any) -> list[Any]:
        results = [await each for each in begun]
        if not begun:
            await self._pause(peek().service(_Slices))
        async for item in self.each(len(results)):
            self._check_signal()
            result = fn(item)
            results.append(await result if inspect.isawaitable(result) else result)
        return results

    async def each(self, done: int = 0) -> AsyncGenerator[T]:
        slices = peek().service(_Slices)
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

    async def _end_slice(self, slices: _Slices, done: int) -> int:
        self._report(done)
        return await self._pause(slices)

    async def _pause(self, slices: _Slices) -> int:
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
    except (OverflowError, TypeError):  # a vast range, or a wrapper around something unsized
        return None
