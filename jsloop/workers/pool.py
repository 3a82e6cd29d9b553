"""`WorkerPool`: function calls that run in other processes, as promises."""

from __future__ import annotations

import functools
import os
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Executor
from typing import Any, Self, TypeVar, overload

from jsloop.core.callbacks import not_callable, require_callable
from jsloop.core.holds import Hold
from jsloop.core.scheduler import Scheduler, current
from jsloop.platform.abort import AbortSignal
from jsloop.platform.events import require_signal
from jsloop.promises.cell import HANDLED, REJECTED
from jsloop.promises.promise import Promise
from jsloop.workers.crew import Call, Crew
from jsloop.workers.errors import WorkerError
from jsloop.workers.executors import Borrowed
from jsloop.workers.mapping import Mapping
from jsloop.workers.parcels import DataCloneError

T = TypeVar("T")
U = TypeVar("U")


class WorkerPool:
    """`size` workers, one for each processor by default; or the workers of `executor`."""

    def __init__(self, size: int | None = None, executor: Executor | None = None) -> None:
        if not (executor is None or isinstance(executor, Executor)):
            hint = " Pass client.get_executor()." if hasattr(executor, "get_executor") else ""
            raise TypeError(f"executor must be an Executor, not {type(executor).__name__}.{hint}")
        self.size = _processors() if size is None else _at_least_one("size", size)
        self._executor = executor
        self._scheduler: Scheduler | None = None
        self._runner: Crew | Borrowed
        self._calls: dict[Call, None] = {}
        self._maps: set[Mapping] = set()
        self._hold: Hold | None = None
        self._closed: Promise[None] | None = None
        self._on_empty: Callable[[], None] | None = None
        self._is_terminated = False

    @overload
    def run(
        self, fn: Callable[..., Awaitable[T]], /, *args: Any, signal: AbortSignal | None = None,
        **kwargs: Any,
    ) -> Promise[T]: ...  # fmt: skip
    @overload
    def run(
        self, fn: Callable[..., T], /, *args: Any, signal: AbortSignal | None = None, **kwargs: Any
    ) -> Promise[T]: ...
    def run(self, fn: Any, /, *args: Any, signal: Any = None, **kwargs: Any) -> Promise[Any]:
        """A promise of `fn(*args, **kwargs)`. An abort rejects it, and stops the call."""
        if not callable(fn):
            raise not_callable("pool.run", fn)
        if self._closed is not None:
            return Promise.reject(RuntimeError("this WorkerPool has been closed"))
        promise = self._submit(signal, kwargs, fn, *args)
        return self._in_turn(promise) if promise._scheduler.clock.is_virtual else promise

    @overload
    def map(
        self, fn: Callable[[T], Awaitable[U]], items: Iterable[T], *,
        signal: AbortSignal | None = None, chunk_size: int | None = None,
    ) -> Promise[list[U]]: ...  # fmt: skip
    @overload
    def map(
        self, fn: Callable[[T], U], items: Iterable[T], *,
        signal: AbortSignal | None = None, chunk_size: int | None = None,
    ) -> Promise[list[U]]: ...  # fmt: skip
    def map(
        self, fn: Any, items: Iterable[Any], *, signal: Any = None, chunk_size: int | None = None
    ) -> Promise[list[Any]]:
        """A promise of `fn(item)` for all items, in their order; or of the first error."""
        require_callable("pool.map", fn)
        if chunk_size is not None:
            _at_least_one("chunk_size", chunk_size)
        if self._closed is not None:
            return Promise.reject(RuntimeError("this WorkerPool has been closed"))
        submit = functools.partial(self._submit, signal, {})
        items = list(items)
        self._start()
        try:
            fn = self._runner.snapshot(fn)
        except DataCloneError as error:
            return Promise.reject(error)
        mapping = Mapping(submit, fn, items, self.size, chunk_size, self._on_mapped)
        self._maps.add(mapping)
        mapping.start()
        return self._in_turn(mapping.promise) if current().clock.is_virtual else mapping.promise

    def close(self) -> Promise[None]:
        """Take no more calls, finish those that were made, and stop the workers."""
        if self._closed is None:
            self._start()
            empty, self._on_empty, _ = Promise[None].with_resolvers()
            self._closed = empty.then(lambda: self._stop_runner(at_once=False))
            self._check_empty()
        return self._closed

    def terminate(self) -> Promise[None]:
        """Stop the workers now. The calls that are left reject with `WorkerError`."""
        closed = self.close()
        self._is_terminated = True
        stopped = self._stop_runner(at_once=True)
        unfinished: list[Call | Mapping] = [*self._calls, *self._maps]
        for each in unfinished:
            each.promise._handled = HANDLED  # this ending was asked for, so nobody need catch it
        for call in list(self._calls):
            self._abort(call, _terminated())
        return stopped.then(lambda: closed)

    async def __aenter__(self) -> Self:
        if self._closed is not None:
            raise RuntimeError("this WorkerPool has been closed")
        self._start()
        self._runner.warm_up()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not GeneratorExit:
            try:
                await (self.close() if kind is None else self.terminate())
            finally:
                if self._calls:  # the wait for them was cancelled
                    self.terminate()

    def __repr__(self) -> str:
        state = f"{len(self._calls)} calls" if self._closed is None else "closed"
        return f"<WorkerPool of {self.size}, {state}>"

    def _start(self) -> Scheduler:
        scheduler = current()
        if scheduler is not self._scheduler:
            if not (self._scheduler is None or self._scheduler.loop.is_closed()):
                raise RuntimeError("this WorkerPool belongs to another event loop")
            self._scheduler, self._calls, self._maps, self._hold = scheduler, {}, set(), None
            if self._executor is None:
                self._runner = Crew(scheduler, self.size, self._settle)
            else:
                self._runner = Borrowed(scheduler, self._executor, self._settle)
        return scheduler

    def _submit(self, signal: Any, kwargs: dict[str, Any], fn: Any, *args: Any) -> Promise[Any]:
        scheduler = self._start()
        if signal is not None and require_signal("pool.run", signal).aborted:
            return Promise.reject(signal.reason)
        if self._is_terminated:
            return Promise.reject(_terminated())
        call = Call()
        call.work, call.handle, call.signal = fn, None, signal
        call.promise = promise = Promise._pending(scheduler)
        self._calls[call] = None
        if self._hold is None:
            self._hold = Hold(scheduler, "WorkerPool call", fn, in_flight=True)
        if signal is not None:
            call.on_abort = functools.partial(scheduler.call_from_any_thread, self._abort, call)
            signal.subscribe(call.on_abort)
        try:
            self._runner.submit(call, fn, args, kwargs)
        except Exception as error:
            self._settle(call, False, error)
        return promise

    def _in_turn(self, promise: Promise[T]) -> Promise[T]:
        """On virtual time, results come in the order of their calls, and so alike on every run."""
        clock: Any = current().clock
        ordered: Promise[T] = clock.in_turn(promise)
        promise.catch(lambda: self._is_terminated and ordered.catch(bool))
        return ordered

    def _abort(self, call: Call, reason: Any) -> None:
        if call.work is not None:
            self._settle(call, False, reason)
            self._runner.cancel(call)

    def _settle(self, call: Call, is_fulfilled: bool, outcome: Any) -> None:
        if call.work is None:
            return
        call.work = None
        del self._calls[call]
        if call.signal is not None:
            call.signal.unsubscribe(call.on_abort)
            del call.on_abort
        if is_fulfilled:
            call.promise._resolve(outcome)
        else:
            call.promise._settle(REJECTED, outcome)
        if not self._calls:
            self._check_empty()

    def _on_mapped(self, mapping: Mapping) -> None:
        self._maps.discard(mapping)
        self._check_empty()

    def _check_empty(self) -> None:
        if self._calls:
            return
        if self._hold is not None:
            self._hold.release()
            self._hold = None
        if self._on_empty is not None and not self._maps:
            self._on_empty()

    def _stop_runner(self, at_once: bool) -> Promise[None]:
        hold = Hold(current(), "WorkerPool", "closing", in_flight=True)
        return self._runner.stop(at_once).then(hold.release)


def _terminated() -> WorkerError:
    return WorkerError("the pool was terminated before this call had finished")


def _processors() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _at_least_one(name: str, number: int) -> int:
    if not isinstance(number, int):
        raise TypeError(f"{name} must be a whole number, not {number!r}")
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return number
