"""`Promise`, and the async functions that return one."""

from __future__ import annotations

import asyncio
import functools
import reprlib
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Generator, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from types import CoroutineType
from typing import (
    Any,
    Generic,
    NamedTuple,
    Never,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    overload,
)

from jsloop.core.callbacks import Callback, is_async, not_callable, require_callable
from jsloop.core.checkpoint import Checkpoint
from jsloop.core.errors import STOPS, RejectionError
from jsloop.core.origins import RunContext
from jsloop.core.scheduler import Scheduler, current, running, wake_current
from jsloop.promises import combinators
from jsloop.promises.cell import (
    EXPECTED,
    FULFILLED,
    NEVER_THENABLE,
    PENDING,
    REJECTED,
    UNHANDLED,
    Cell,
    Resolver,
)
from jsloop.promises.combinators import SettledResult
from jsloop.promises.eager import start_task
from jsloop.promises.waiter import Waiter, park

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
T_co = TypeVar("T_co", covariant=True)
T_contra = TypeVar("T_contra", contravariant=True)

Later: TypeAlias = "Promise[T] | Coroutine[Any, Any, T] | asyncio.Future[T] | Future[T]"
Handler: TypeAlias = Callable[[Any], U] | Callable[[], U]

_new = object.__new__


class Resolve(Protocol[T_contra]):
    def __call__(self, value: T_contra | Later[T_contra] = ..., /) -> None: ...


class Reject(Protocol):
    def __call__(self, reason: Any = ..., /) -> None: ...


class Resolvers(NamedTuple, Generic[T]):
    promise: Promise[T]
    resolve: Resolve[T]
    reject: Reject


class Promise(Cell, Generic[T_co]):
    """JavaScript's promise. Its handlers, and whatever awaits it, run as microtasks."""

    __slots__ = ()

    def __init__(
        self,
        executor: Callable[[Resolve[T_co], Reject], object] | Callable[[Resolve[T_co]], object],
    ) -> None:
        if not callable(executor):
            raise not_callable("Promise", executor)
        Resolver(self._open(running.scheduler or wake_current())).run(executor)

    # A handler with a parameter comes first and alone, or a lambda's would be taken for `Any`.
    @overload
    def then(self, ok: Callable[[T_co], Later[U]], fail: None = None) -> Promise[U]: ...
    @overload
    def then(self, ok: Callable[[T_co], U], fail: None = None) -> Promise[U]: ...
    @overload
    def then(self, ok: Callable[[], Later[U]], fail: None = None) -> Promise[U]: ...
    @overload
    def then(self, ok: Callable[[], U], fail: None = None) -> Promise[U]: ...
    @overload
    def then(self, ok: Callable[[T_co], Later[U]], fail: Handler[Later[V]]) -> Promise[U | V]: ...
    @overload
    def then(self, ok: Callable[[T_co], Later[U]], fail: Handler[V]) -> Promise[U | V]: ...
    @overload
    def then(self, ok: Callable[[T_co], U], fail: Handler[Later[V]]) -> Promise[U | V]: ...
    @overload
    def then(self, ok: Callable[[T_co], U], fail: Handler[V]) -> Promise[U | V]: ...
    @overload
    def then(
        self, ok: Callable[[], Any] | None = None, fail: Callback | None = None
    ) -> Promise[Any]: ...
    def then(self, ok: Any = None, fail: Any = None) -> Promise[Any]:
        """A promise of what `ok(value)` or `fail(reason)` returns."""
        scheduler = running.scheduler or wake_current()
        derived = _new(Promise) if type(self) is Promise else type(self)._pending(scheduler)
        # `_open`, spelled out: this is the hottest path of all that promises have.
        derived._scheduler = scheduler
        derived._state = PENDING
        derived._handled = UNHANDLED
        derived._reactions = None
        derived._on_fulfilled = ok if ok is None or callable(ok) else _no_handler(ok)
        derived._on_rejected = fail if fail is None or callable(fail) else _no_handler(fail)
        watch = scheduler.watch
        if watch is None:
            derived._context = copy_context()
        else:
            api = "catch" if ok is None else "then"
            derived._context = watch(api, fail if ok is None else ok, copy_context())
        self._subscribe(derived, scheduler)
        return derived

    @overload
    def catch(self, fail: Handler[Later[U]]) -> Promise[T_co | U]: ...
    @overload
    def catch(self, fail: Handler[U]) -> Promise[T_co | U]: ...
    def catch(self, fail: Any) -> Promise[Any]:
        return self.then(None, fail)

    def finally_(self, callback: Callable[[], object] | None) -> Promise[T_co]:
        """Call `callback()` on either outcome, wait for its result, and pass the outcome on."""
        if not callable(callback):
            return self.then(_no_handler(callback))
        resolve = type(self).resolve

        def on_fulfilled(value: Any) -> Promise[Any]:
            return resolve(callback()).then(lambda _: value)

        def on_rejected(reason: Any) -> Promise[Any]:
            return resolve(callback()).then(functools.partial(_throw, reason))

        on_fulfilled.__wrapped__ = on_rejected.__wrapped__ = callback  # type: ignore[attr-defined]
        return self.then(on_fulfilled, on_rejected)

    def __await__(self) -> Generator[Any, None, T_co]:
        scheduler = running.scheduler or wake_current()
        promise: Cell = self if type(self) is Promise else Promise.resolve(self)
        waiter = _new(Waiter)
        waiter._asyncio_future_blocking = True
        waiter._loop = scheduler.loop
        waiter.scheduler = scheduler
        waiter.promise = promise
        if promise._state:
            yield waiter
        else:
            held = park(promise, scheduler)
            try:
                yield waiter
            except asyncio.CancelledError:
                _hold_again(held, scheduler)
                raise
            _hold_again(held, scheduler)
        if promise._state == FULFILLED:
            return promise._value  # type: ignore[no-any-return]
        if isinstance(promise._value, BaseException):
            raise promise._value.with_traceback(promise._traceback)
        raise RejectionError(promise._value)

    @property
    def _asyncio_future_blocking(self) -> None:
        """No future. But `gather` and `wait_for` ask, and only start to await a step later."""
        if self._handled == UNHANDLED:
            self._handled = EXPECTED

    def __repr__(self) -> str:
        if self._state == PENDING:
            return f"<{type(self).__name__} pending>"
        state = "fulfilled" if self._state == FULFILLED else "rejected"
        return f"<{type(self).__name__} {state}: {reprlib.repr(self._value)}>"

    @classmethod
    def _pending(cls, scheduler: Scheduler) -> Promise[Any]:
        return _new(cls)._open(scheduler) if cls is Promise else cls(lambda resolve, reject: None)

    @overload
    @classmethod
    def resolve(cls) -> Promise[None]: ...
    @overload
    @classmethod
    def resolve(cls, value: Later[U]) -> Promise[U]: ...
    @overload
    @classmethod
    def resolve(cls, value: U) -> Promise[U]: ...
    @classmethod
    def resolve(cls, value: Any = None) -> Promise[Any]:
        """`value` if it is a promise; else one that has it, or adopts it if it is still to come."""
        if type(value) is cls:
            return value
        scheduler = running.scheduler or wake_current()
        if type(value) is CoroutineType and cls is Promise:
            return start_coroutine(scheduler, value, copy_context())
        if cls is Promise and type(value) not in NEVER_THENABLE and isinstance(value, Awaitable):
            return _of_awaitable(scheduler, value)
        promise = cls._pending(scheduler)
        promise._resolve(value)
        return promise

    @classmethod
    def reject(cls, reason: Any = None) -> Promise[Never]:
        promise = cls._pending(current())
        promise._settle(REJECTED, reason)
        return promise

    @classmethod
    def with_resolvers(cls) -> Resolvers[T_co]:
        """A pending promise with its `resolve` and `reject`, which any thread may call."""
        resolver = _new(Resolver)
        resolver.promise = promise = cls._pending(running.scheduler or wake_current())
        return tuple.__new__(Resolvers, (promise, resolver.resolve, resolver.reject))

    @overload
    @classmethod
    def try_(cls, fn: Callable[P, Later[U]], *args: P.args, **kwargs: P.kwargs) -> Promise[U]: ...
    @overload
    @classmethod
    def try_(cls, fn: Callable[P, U], *args: P.args, **kwargs: P.kwargs) -> Promise[U]: ...
    @classmethod
    def try_(cls, fn: Callback, *args: Any, **kwargs: Any) -> Promise[Any]:
        """Call `fn` now, and give a promise of its result or its error."""
        require_callable("Promise.try_", fn)
        scheduler = current()
        promise = cls._pending(scheduler)
        try:
            result = fn(*args, **kwargs)
        except BaseException as error:
            promise._fail(error)
            return promise
        if scheduler.mode.name == "browser":  # Chromium returns a promise as it is; Node wraps it
            return cls.resolve(result)
        promise._resolve(result)
        return promise

    @overload
    @classmethod
    def all(cls, inputs: Iterable[Later[U]]) -> Promise[list[U]]: ...
    @overload
    @classmethod
    def all(cls, inputs: Iterable[Any]) -> Promise[list[Any]]: ...
    @classmethod
    def all(cls, inputs: Iterable[Any]) -> Promise[list[Any]]:
        """All the values in order, or the first rejection."""
        return cls._combine(combinators.All, inputs)

    @overload
    @classmethod
    def all_settled(cls, inputs: Iterable[Later[U]]) -> Promise[list[SettledResult[U]]]: ...
    @overload
    @classmethod
    def all_settled(cls, inputs: Iterable[Any]) -> Promise[list[SettledResult[Any]]]: ...
    @classmethod
    def all_settled(cls, inputs: Iterable[Any]) -> Promise[list[SettledResult[Any]]]:
        """Every outcome in order, once all are in."""
        return cls._combine(combinators.AllSettled, inputs)

    @overload
    @classmethod
    def any(cls, inputs: Iterable[Later[U]]) -> Promise[U]: ...
    @overload
    @classmethod
    def any(cls, inputs: Iterable[Any]) -> Promise[Any]: ...
    @classmethod
    def any(cls, inputs: Iterable[Any]) -> Promise[Any]:
        """The first value, or an `AggregateError` if all are rejected."""
        return cls._combine(combinators.First, inputs)

    @overload
    @classmethod
    def race(cls, inputs: Iterable[Later[U]]) -> Promise[U]: ...
    @overload
    @classmethod
    def race(cls, inputs: Iterable[Any]) -> Promise[Any]: ...
    @classmethod
    def race(cls, inputs: Iterable[Any]) -> Promise[Any]:
        """The first outcome, whichever kind it is."""
        return cls._combine(combinators.Race, inputs)

    @classmethod
    def _combine(cls, kind: type[combinators.Combinator], inputs: Iterable[Any]) -> Promise[Any]:
        promise = cls._pending(current())
        kind(promise, inputs)
        return promise


def async_function(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Promise[T]]:
    """Make an `async def` JavaScript's: a call runs to the first `await` and gives a promise."""
    if not is_async(function):
        raise TypeError(f"@async_function goes on an `async def`, and {function!r} is not one")

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Promise[T]:
        # This is copied to a worker with `function`, so it may name only what can be imported.
        return start_coroutine(current(), function(*args, **kwargs), copy_context())

    return call


def start_coroutine(
    scheduler: Scheduler, coroutine: Coroutine[Any, Any, T], context: RunContext
) -> Promise[T]:
    """Run a coroutine up to its first `await`, and give a promise of its result."""
    promise = _new(Promise)._open(scheduler)
    task = start_task(_drive(coroutine, promise, context), scheduler.loop, context.copy())
    if task.done():
        task.result()  # raises only if the stack was too full even to reject the promise
    return promise


# From here on, any callback may be an `async def`.
Checkpoint.start_coroutine = start_coroutine


async def _drive(coroutine: Coroutine[Any, Any, Any], promise: Cell, origin: RunContext) -> None:
    scheduler = promise._scheduler
    task: Any = asyncio.current_task(scheduler.loop)
    scheduler.async_calls.add(task)
    try:
        result = await coroutine
    except (GeneratorExit, *STOPS):
        raise
    except BaseException as error:
        is_ending = task.is_abandoned or scheduler.is_closing
        if not (is_ending and isinstance(error, asyncio.CancelledError)):
            scheduler.call_from_any_thread(promise._fail, error, origin)
    else:
        scheduler.call_from_any_thread(promise._resolve, result)
    finally:
        scheduler.async_calls.discard(task)
        del task  # a traceback holds this frame, and need not hold the task as well


def _of_awaitable(scheduler: Scheduler, value: Any) -> Promise[Any]:
    is_future = isinstance(value, asyncio.Future)
    if not (is_future or hasattr(type(value), "then")):
        return start_coroutine(scheduler, _awaiting(value), copy_context())
    # One promise for each future, or races against a lasting task would pile up callbacks on it.
    adopters = scheduler.service(_adopters)
    promise = adopters.get(id(value))
    if promise is None or getattr(promise, "_source", None) is not value:
        promise = Promise._pending(scheduler)
        promise._resolve(value)
        if is_future:
            adopters[id(value)] = promise
    return promise


def _adopters(scheduler: Scheduler) -> weakref.WeakValueDictionary[int, Promise[Any]]:
    return weakref.WeakValueDictionary()


async def _awaiting(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _hold_again(task: asyncio.Task[Any] | None, scheduler: Scheduler) -> None:
    if task is not None:
        scheduler.async_calls.add(task)


def _no_handler(value: object) -> Any:
    """Promises/A+ ignores a handler that is no function, but a coroutine is always a slip."""
    if isinstance(value, Coroutine):
        raise not_callable("then", value)


def _throw(reason: Any) -> Never:
    raise RejectionError(reason)
