"""`WorkerPool`: function calls that run in other processes, as promises."""

import asyncio
import functools
import os
import weakref
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Executor
from typing import Any, Self, overload

from jsloop.host import Promise, current, deferred_promise
from jsloop.kernel import (
    Hold,
    Scheduler,
    mark_handled,
    not_callable,
    outcome_of,
    require_callable,
    stop_work,
)
from jsloop.platform.abort import AbortError, AbortSignal
from jsloop.platform.events import require_signal
from jsloop.virtual.results import Lane
from jsloop.workers.dispatcher import Call, Dispatcher
from jsloop.workers.errors import WorkerError
from jsloop.workers.executors import ExecutorDispatcher
from jsloop.workers.mapping import Mapping
from jsloop.workers.parcels import DataCloneError


class WorkerPool:
    """`size` workers, one for each processor by default; or the workers of `executor`."""

    _session: _Session | None = None
    _is_closed = False

    def __init__(self, size: int | None = None, executor: Executor | None = None) -> None:
        if not (executor is None or isinstance(executor, Executor)):
            hint = " Pass client.get_executor()." if hasattr(executor, "get_executor") else ""
            raise TypeError(f"executor must be an Executor, not {type(executor).__name__}.{hint}")
        self.size = _processors() if size is None else _at_least_one("size", size)
        self._executor = executor

    # No signature can add a keyword to another's, so beside `signal` keywords go unchecked.
    @overload
    def run[*Args, T](
        self, fn: Callable[[*Args], Awaitable[T]], /, *args: *Args, signal: AbortSignal | None,
        **kwargs: Any,
    ) -> Promise[T]: ...  # fmt: skip
    @overload
    def run[*Args, T](
        self, fn: Callable[[*Args], T], /, *args: *Args, signal: AbortSignal | None, **kwargs: Any
    ) -> Promise[T]: ...
    @overload
    def run[**P, T](
        self, fn: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> Promise[T]: ...
    @overload
    def run[**P, T](
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Promise[T]: ...
    def run(  # type: ignore[misc]
        self, fn: Any, /, *args: Any, signal: Any = None, **kwargs: Any
    ) -> Promise[Any]:
        """A promise of `fn(*args, **kwargs)`. An abort rejects it, and stops the call."""
        if not callable(fn):
            raise not_callable("pool.run", fn)
        if self._is_closed:
            return Promise.reject(_closed())
        session = self._current_session()
        return session.in_turn(session.submit(signal, kwargs, fn, *args), signal)

    @overload
    def map[T, U](
        self, fn: Callable[[T], Awaitable[U]], items: Iterable[T], *,
        signal: AbortSignal | None = None, chunk_size: int | None = None,
    ) -> Promise[list[U]]: ...  # fmt: skip
    @overload
    def map[T, U](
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
        if self._is_closed:
            return Promise.reject(_closed())
        session = self._current_session()
        return session.in_turn(session.map(fn, list(items), signal, chunk_size), signal)

    def close(self) -> Promise[None]:
        """Take no more calls, finish those that were made, and stop the workers."""
        self._is_closed = True
        return self._current_session().close()

    def terminate(self) -> Promise[None]:
        """Stop the workers now. The calls that are left reject with `WorkerError`."""
        self._is_closed = True
        return self._current_session().terminate()

    async def __aenter__(self) -> Self:
        if self._is_closed:
            raise _closed()
        self._current_session().dispatcher.warm_up()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not GeneratorExit:
            try:
                await (self.close() if kind is None else self.terminate())
            except asyncio.CancelledError:
                self.terminate()
                raise

    def __repr__(self) -> str:
        calls = len(self._session.calls) if self._session else 0
        return f"<WorkerPool of {self.size}, {'closed' if self._is_closed else f'{calls} calls'}>"

    def __del__(self) -> None:
        if self._session is not None and not self._is_closed:
            self._session.scheduler.call_after_finalizer(self._session.let_go)

    def _current_session(self) -> _Session:
        scheduler, session = current(), self._session
        if session is None or session.scheduler is not scheduler:
            if not (session is None or session.scheduler.loop.is_closed()):
                raise RuntimeError("this WorkerPool belongs to another event loop")
            session = self._session = _Session(scheduler, self.size, self._executor)
        return session


class _Session:
    """A pool's work on one loop. It does not refer to the pool, so that one can be dropped."""

    def __init__(self, scheduler: Scheduler, size: int, executor: Executor | None) -> None:
        self.scheduler = scheduler
        self.dispatcher: Dispatcher | ExecutorDispatcher
        if executor is None:
            self.dispatcher = Dispatcher(scheduler, size, self._settle)
        else:
            self.dispatcher = ExecutorDispatcher(scheduler, executor, self._settle)
        self.calls: dict[Call, None] = {}
        self._answers: dict[Call, None] = {}  # that a virtual clock has yet to hand over
        self._size = size
        self._lane = Lane(getattr(executor, "_max_workers", size))
        self._maps: set[Mapping] = set()
        self._hold: Hold | None = None
        self._closed: Promise[None] | None = None
        self._on_empty: Callable[[], object] | None = None
        self._is_terminated = False

    def submit(self, signal: Any, kwargs: dict[str, Any], fn: Any, *args: Any) -> Promise[Any]:
        scheduler = self.scheduler
        if signal is not None and require_signal("pool.run", signal).aborted:
            return Promise.reject(signal.reason)
        if self._is_terminated:
            return Promise.reject(_terminated())
        promise, call = self._new_call(fn, signal)
        call.deferred.stop_with(functools.partial(self._stop, call))
        self.calls[call] = None
        if self._hold is None:
            self._hold = Hold(scheduler, "WorkerPool call", fn, in_flight=True)
        try:
            self.dispatcher.submit(call, fn, args, kwargs)
        except Exception as error:
            self._settle(call, False, error)
        return promise

    def map(self, fn: Any, items: list[Any], signal: Any, chunk_size: int | None) -> Promise[Any]:
        try:
            fn = self.dispatcher.snapshot(fn)
        except DataCloneError as error:
            return Promise.reject(error)
        submit = functools.partial(self.submit, signal, {})
        outcome = deferred_promise(self.scheduler, "pool.map")
        mapping = Mapping(submit, fn, items, self._size, chunk_size, self._on_mapped, outcome)
        self._maps.add(mapping)
        mapping.start()
        return outcome[0]

    def in_turn[T](self, promise: Promise[T], signal: Any) -> Promise[T]:
        """A virtual clock chooses when a result comes. Until then the call counts as unfinished."""
        clock: Any = self.scheduler.clock
        if not clock.is_virtual or outcome_of(promise)[0] != "pending":
            return promise
        ordered, answer = self._new_call(promise, signal)
        answer.deferred.stop_with(functools.partial(stop_work, promise))
        self._answers[answer] = None
        settle = functools.partial(self._settle, answer)
        clock.in_turn(promise, self._lane).then(
            functools.partial(settle, True), functools.partial(settle, False)
        )
        return ordered

    def close(self) -> Promise[None]:
        if self._closed is None:
            empty, self._on_empty, _ = Promise[None].with_resolvers()
            self._closed = empty.then(lambda: self._stop_workers(at_once=False))
            self._check_empty()
        return self._closed

    def terminate(self) -> Promise[None]:
        closed = self.close()
        self._is_terminated = True
        stopped = self._stop_workers(at_once=True)
        unfinished: list[Call | Mapping] = [*self.calls, *self._answers, *self._maps]
        for each in unfinished:
            _expect_rejection(each.promise())
        for call in [*self.calls, *self._answers]:
            self._abort(call, _terminated())
        return stopped.then(lambda: closed)

    def let_go(self) -> None:
        """As `close`, but nobody waits for the workers' end, so that keeps no program alive."""
        empty, self._on_empty, _ = Promise[None].with_resolvers()
        empty.then(lambda: self.dispatcher.stop(at_once=False))
        self._check_empty()

    def _new_call(self, work: Any, signal: Any) -> tuple[Promise[Any], Call]:
        scheduler, call = self.scheduler, Call()
        call.work, call.handle, call.signal = work, None, signal
        promise, call.deferred = deferred_promise(scheduler, "pool.run")
        call.promise = weakref.ref(promise)
        if signal is not None:
            call.on_abort = functools.partial(scheduler.call_from_any_thread, self._abort, call)
            signal.subscribe(call.on_abort)
        return promise, call

    def _stop(self, call: Call) -> None:
        self._abort(call, AbortError())

    def _abort(self, call: Call, reason: Any) -> None:
        is_dispatched = call in self.calls
        self._settle(call, False, reason)
        if is_dispatched:
            self.dispatcher.cancel(call)

    def _settle(self, call: Call, is_fulfilled: bool, outcome: Any) -> None:
        if call.work is None:
            return
        call.work = None
        del (self.calls if call in self.calls else self._answers)[call]
        if call.signal is not None:
            call.signal.unsubscribe(call.on_abort)
            del call.on_abort
        if is_fulfilled:
            call.deferred.resolve(outcome)
        else:
            call.deferred.reject(outcome)
        if not self.calls:
            self._check_empty()

    def _on_mapped(self, mapping: Mapping) -> None:
        self._maps.discard(mapping)
        self._check_empty()

    def _check_empty(self) -> None:
        if self.calls:
            return
        if self._hold is not None:
            self._hold.release()
            self._hold = None
        if self._on_empty is not None and not (self._maps or self._answers):
            self._on_empty()

    def _stop_workers(self, at_once: bool) -> Promise[None]:
        hold = Hold(current(), "WorkerPool", "closing", in_flight=True)
        return self.dispatcher.stop(at_once).then(hold.release)


def _expect_rejection(promise: Promise[Any] | None) -> None:
    """This ending was asked for, so nobody need catch it."""
    if promise is not None:
        mark_handled(promise)


def _closed() -> RuntimeError:
    return RuntimeError("this WorkerPool has been closed")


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
