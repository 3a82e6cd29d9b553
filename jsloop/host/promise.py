"""`Promise`: the public methods, on the kernel's `BasePromise`."""

# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

import asyncio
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

from jsloop.host.current import current
from jsloop.host.waiter import awaiting
from jsloop.kernel.callbacks import Callback, not_callable, require_callable
from jsloop.kernel.checkpoint import Checkpoint
from jsloop.kernel.combinators import All, AllSettled, First, Race, SettledResult
from jsloop.kernel.errors import reason_of
from jsloop.kernel.promises import (
    NEVER_THENABLE,
    BasePromise,
    Deferred,
    Finally,
    Reaction,
    Then,
    outcome_of,
)
from jsloop.kernel.scheduler import Scheduler

P = ParamSpec("P")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
T_co = TypeVar("T_co", covariant=True)
T_contra = TypeVar("T_contra", contravariant=True)

Later: TypeAlias = "Promise[T] | Coroutine[Any, Any, T] | asyncio.Future[T] | Future[T]"
Eventual: TypeAlias = Awaitable[T] | Future[T]  # a handler's result is adopted only if `Later`
Handler: TypeAlias = Callable[[Any], U] | Callable[[], U]


class Resolve(Protocol[T_contra]):
    def __call__(self, value: T_contra | Later[T_contra] = ..., /) -> None: ...


class Reject(Protocol):
    def __call__(self, reason: Any = ..., /) -> None: ...


class Resolvers(NamedTuple, Generic[T]):
    promise: Promise[T]
    resolve: Resolve[T]
    reject: Reject


class Promise(BasePromise, Generic[T_co]):
    """JavaScript's promise. Its handlers, and whatever awaits it, run as microtasks."""

    __slots__ = ()

    def __init__(
        self,
        executor: Callable[[Resolve[T_co], Reject], object] | Callable[[Resolve[T_co]], object],
    ) -> None:
        if not callable(executor):
            raise not_callable("Promise", executor)
        _execute(self, executor)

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
        scheduler: Checkpoint = current()
        derived = _pending(type(self), scheduler, "then")
        return _chain(Then(self, derived, _handler(ok), _handler(fail)), scheduler)

    @overload
    def catch(self, fail: Handler[Later[U]]) -> Promise[T_co | U]: ...
    @overload
    def catch(self, fail: Handler[U]) -> Promise[T_co | U]: ...
    def catch(self, fail: Any) -> Promise[Any]:
        return self.then(None, fail)

    def finally_(self, callback: Callable[[], object] | None) -> Promise[T_co]:
        """Call `callback()` on either outcome, wait for its result, and pass the outcome on."""
        if not callable(callback):
            return self.then(_handler(callback))
        scheduler: Checkpoint = current()
        reaction = Finally("finally_", self, _pending(type(self), scheduler, "then"))
        reaction.callback = callback
        return _chain(reaction, scheduler)

    def __await__(self) -> Generator[Any, None, T_co]:
        return awaiting(self, Promise)

    def __repr__(self) -> str:
        state, value = outcome_of(self)
        outcome = state if state == "pending" else f"{state}: {reprlib.repr(value)}"
        return f"<{type(self).__name__} {outcome}>"

    def _another(self, scheduler: Checkpoint, api: str) -> BasePromise:
        return _pending(type(self), scheduler, api)  # type: ignore[no-any-return]

    def _wrap(self, value: Any) -> BasePromise:
        return _resolved(Promise, value, "") if self._is_native() else type(self).resolve(value)

    def _is_native(self) -> bool:
        return type(self) is Promise

    @overload
    @classmethod
    def resolve(cls) -> Promise[None]: ...
    @overload
    @classmethod
    def resolve(cls, value: Eventual[U]) -> Promise[U]: ...
    @overload
    @classmethod
    def resolve(cls, value: U) -> Promise[U]: ...
    @classmethod
    def resolve(cls, value: Any = None) -> Promise[Any]:
        """`value` if it is a promise; else one that has it, or adopts it if it is still to come."""
        return _resolved(cls, value, "Promise.resolve")  # type: ignore[no-any-return]

    @classmethod
    def reject(cls, reason: Any = None) -> Promise[Never]:
        promise = _pending(cls, current(), "Promise.reject")
        Deferred(promise).reject(reason)
        return promise  # type: ignore[no-any-return]

    @classmethod
    def with_resolvers(cls) -> Resolvers[T_co]:
        """A pending promise with its `resolve` and `reject`, which any thread may call."""
        promise = _pending(cls, current(), "Promise.with_resolvers")
        deferred: Any = Deferred(promise)
        return tuple.__new__(Resolvers, (promise, deferred.resolve, deferred.reject))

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
        try:
            result = fn(*args, **kwargs)
        except BaseException as error:
            return cls.reject(reason_of(error))
        if not scheduler.in_node:  # Chromium returns a promise as it is; Node wraps it
            return cls.resolve(result)
        promise = _pending(cls, scheduler, "Promise.try_")
        Deferred(promise).resolve(result)
        return promise  # type: ignore[no-any-return]

    # The result is a list. As for `gather`, it is typed as a tuple to keep each position's type.
    @overload
    @classmethod
    def all(cls, inputs: tuple[Eventual[A], Eventual[B]]) -> Promise[tuple[A, B]]: ...
    @overload
    @classmethod
    def all(
        cls, inputs: tuple[Eventual[A], Eventual[B], Eventual[C]]
    ) -> Promise[tuple[A, B, C]]: ...
    @overload
    @classmethod
    def all(
        cls, inputs: tuple[Eventual[A], Eventual[B], Eventual[C], Eventual[D]]
    ) -> Promise[tuple[A, B, C, D]]: ...
    @overload
    @classmethod
    def all(
        cls, inputs: tuple[Eventual[A], Eventual[B], Eventual[C], Eventual[D], Eventual[E]]
    ) -> Promise[tuple[A, B, C, D, E]]: ...
    @overload
    @classmethod
    def all(
        cls,
        inputs: tuple[Eventual[A], Eventual[B], Eventual[C], Eventual[D], Eventual[E], Eventual[F]],
    ) -> Promise[tuple[A, B, C, D, E, F]]: ...
    @overload
    @classmethod
    def all(cls, inputs: Iterable[Eventual[U]]) -> Promise[list[U]]: ...
    @overload
    @classmethod
    def all(cls, inputs: Iterable[Any]) -> Promise[list[Any]]: ...
    @classmethod
    def all(cls, inputs: Iterable[Any]) -> Promise[Any]:
        """All the values in order, or the first rejection."""
        return _combine(cls, All, "Promise.all", inputs)

    @overload
    @classmethod
    def all_settled(cls, inputs: Iterable[Eventual[U]]) -> Promise[list[SettledResult[U]]]: ...
    @overload
    @classmethod
    def all_settled(cls, inputs: Iterable[Any]) -> Promise[list[SettledResult[Any]]]: ...
    @classmethod
    def all_settled(cls, inputs: Iterable[Any]) -> Promise[list[SettledResult[Any]]]:
        """Every outcome in order, once all are in."""
        return _combine(cls, AllSettled, "Promise.all_settled", inputs)

    @overload
    @classmethod
    def any(cls, inputs: Iterable[Eventual[U]]) -> Promise[U]: ...
    @overload
    @classmethod
    def any(cls, inputs: Iterable[Any]) -> Promise[Any]: ...
    @classmethod
    def any(cls, inputs: Iterable[Any]) -> Promise[Any]:
        """The first value, or an `AggregateError` if all are rejected."""
        return _combine(cls, First, "Promise.any", inputs)

    @overload
    @classmethod
    def race(cls, inputs: Iterable[Eventual[U]]) -> Promise[U]: ...
    @overload
    @classmethod
    def race(cls, inputs: Iterable[Any]) -> Promise[Any]: ...
    @classmethod
    def race(cls, inputs: Iterable[Any]) -> Promise[Any]:
        """The first outcome, whichever kind it is."""
        return _combine(cls, Race, "Promise.race", inputs)


def deferred_promise(scheduler: Checkpoint, api: str) -> tuple[Promise[Any], Deferred]:
    """`Promise.with_resolvers` for jsloop's own use. `api` is the function that hands it out."""
    promise = _pending(Promise, scheduler, api)
    return promise, Deferred(promise)


def stoppable(source: Promise[T], api: str, stop: Callback) -> Promise[T]:
    """As `source.then()`, for a promise of jsloop's own work. See `Deferred.stop_with`."""
    promise, deferred = deferred_promise(current(), api)
    deferred.stop_with(stop)
    source.then(deferred.resolve, deferred.reject)
    return promise


def _pending(cls: Any, scheduler: Checkpoint, api: str) -> Any:
    if cls is not Promise:
        return cls(_leave_pending)
    promise: BasePromise = BasePromise.__new__(cls)
    promise._open(scheduler, api)
    return promise


def _execute(promise: BasePromise, executor: Callback) -> None:
    promise._open(current(), "Promise")
    Deferred(promise).run(executor)


def _leave_pending(resolve: object, reject: object) -> None:
    pass


def _chain(reaction: Reaction, scheduler: Checkpoint) -> Promise[Any]:
    reaction.promise._producer = reaction.source._producer
    scheduler.schedule(reaction)
    reaction.source._subscribe(reaction)
    return reaction.promise  # type: ignore[return-value]


def _combine(cls: Any, kind: Any, api: str, inputs: Iterable[Any]) -> Promise[Any]:
    promise = _pending(cls, current(), api)
    kind(api, promise).start(inputs)
    return promise  # type: ignore[no-any-return]


def _resolved(cls: Any, value: Any, api: str) -> Any:
    if type(value) is cls:
        return value
    scheduler: Scheduler = current()
    if cls is Promise and type(value) not in NEVER_THENABLE and isinstance(value, Awaitable):
        if isinstance(value, asyncio.Future):
            return _of_future(scheduler, value, api)
        if not hasattr(type(value), "then"):
            coroutine = value if type(value) is CoroutineType else _awaiting(value)
            return scheduler.host.start_coroutine(coroutine, copy_context())
    promise: BasePromise = _pending(cls, scheduler, api)
    promise._resolve(value)
    return promise


def _of_future(scheduler: Scheduler, future: Any, api: str) -> BasePromise:
    """One promise for each future, or races against a lasting task would pile callbacks on it."""
    followers = scheduler.service(_followers)
    promise: BasePromise | None = followers.get(id(future))
    if promise is None or promise._producer is not future:
        promise = followers[id(future)] = _pending(Promise, scheduler, api)
        Deferred(promise).resolve(future)
    return promise


def _followers(scheduler: Scheduler) -> weakref.WeakValueDictionary[int, Promise[Any]]:
    return weakref.WeakValueDictionary()


async def _awaiting(awaitable: Awaitable[T]) -> T:
    return await awaitable


def _handler(value: object) -> Any:
    """Promises/A+ ignores a handler that is no function, but a coroutine is always a slip."""
    if value is None or callable(value):
        return value
    if isinstance(value, Coroutine):
        raise not_callable("then", value)
    return None
