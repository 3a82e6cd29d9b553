"""A promise's state and ECMAScript's resolution procedure. `jsloop.host` adds the public methods.

A promise settles once. Whatever waits for it is a reaction: a job that joins the microtasks then.
A settled promise keeps no reactions.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import weakref
from collections.abc import Coroutine
from contextvars import copy_context
from types import CoroutineType, FunctionType
from typing import Any

from jsloop.kernel.callbacks import Callback, arity
from jsloop.kernel.checkpoint import Checkpoint, running
from jsloop.kernel.errors import reason_of
from jsloop.kernel.jobs import Job
from jsloop.kernel.origins import note_origin
from jsloop.kernel.process import ABANDONED, HANDLED, REPORTED, UNHANDLED, Rejection

PENDING, FULFILLED, REJECTED = range(3)

NEVER_THENABLE = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set, type})


class BasePromise:
    __slots__ = (
        "__weakref__", "_handling", "_producer", "_reactions", "_rejection", "_scheduler",
        "_state", "_value", "_work",
    )  # fmt: skip

    def _open(self, scheduler: Checkpoint, api: str) -> None:
        self._scheduler = scheduler
        self._state = PENDING
        self._value: Any = None
        self._handling = UNHANDLED
        self._rejection: Any = None
        self._reactions: Any = None  # None, one reaction, or a dict of them in order
        self._producer: Any = None  # the future, or the list of promises, that it waits for
        self._work: Any = None  # jsloop's own work behind it, which hears who waits
        if scheduler.hooks is not None:
            scheduler.hooks.promise_created(self, api, scheduler.host.task_of(None))

    def _another(self, scheduler: Checkpoint, api: str) -> BasePromise:
        """A pending promise of the same class."""
        raise NotImplementedError

    def _wrap(self, value: Any) -> BasePromise:
        """As `Promise.resolve` of the same class."""
        raise NotImplementedError

    def _is_native(self) -> bool:
        """False for a subclass of `Promise`, which is adopted as any other thenable is."""
        raise NotImplementedError

    def _subscribe(self, reaction: Reaction) -> None:
        scheduler: Checkpoint = reaction.scheduler
        if self._rejection is not None:
            self._rejection.note_handler(self, self._handling == REPORTED, scheduler)
        self._handling = HANDLED
        if self._work is not None and scheduler is self._scheduler:
            self._work.resume(self, reaction)
        if self._state != PENDING:
            scheduler.enqueue(reaction, scheduler.microtasks)
        elif scheduler is not self._scheduler:
            self._scheduler.call_from_any_thread(Relay(self, reaction).start)
        elif self._reactions is None:
            self._reactions = reaction
        elif type(self._reactions) is dict:
            self._reactions[reaction] = None
        else:
            self._reactions = {self._reactions: None, reaction: None}

    def _unsubscribe(self, reaction: Reaction) -> None:
        if self._reactions is reaction:
            self._reactions = None
        elif type(self._reactions) is dict:
            self._reactions.pop(reaction, None)

    def _abandon(self, reaction: Reaction) -> None:
        """A task has stopped waiting, as after a timeout."""
        self._unsubscribe(reaction)
        if self._state == PENDING and not self._reactions:
            self._handling = ABANDONED
        if self._work is not None and reaction.scheduler is self._scheduler:
            self._work.abandon(self, reaction)

    def _settle(self, state: int, value: Any) -> None:
        scheduler = self._scheduler
        self._value = value
        if state == REJECTED:
            self._rejection = Rejection(value)
            if self._handling != HANDLED:
                scheduler.rejections.append(self)
        self._state = state
        reactions = self._reactions
        self._reactions = self._producer = self._work = None
        if scheduler.hooks is not None:
            scheduler.hooks.promise_settled(self, scheduler.host.task_of(None))
        if type(reactions) is dict:
            for reaction in reactions:
                scheduler.enqueue(reaction, scheduler.microtasks)
        elif reactions is not None:
            scheduler.enqueue(reactions, scheduler.microtasks)

    def _resolve(self, value: Any) -> None:
        scheduler = self._scheduler
        if type(value) in NEVER_THENABLE:
            self._settle(FULFILLED, value)
        elif value is self:
            self._settle(REJECTED, TypeError("a promise cannot be resolved with itself"))
        elif isinstance(value, BasePromise) and value._is_native():
            self._follow(value)
        elif isinstance(value, Coroutine):
            self._follow(scheduler.host.start_coroutine(value, copy_context()))
        elif isinstance(value, (asyncio.Future, concurrent.futures.Future)):
            scheduler.host.follow_future(self, value)
        else:
            self._adopt_if_thenable(value)

    def _follow(self, leader: BasePromise) -> None:
        self._producer = leader._producer
        job = Following("follow", leader, self)
        self._scheduler.adopt(job)
        self._scheduler.enqueue(job, self._scheduler.microtasks)

    def _adopt_if_thenable(self, value: Any) -> None:
        try:
            # Not `getattr`: to a `__getattr__`, such as a mock's, every name is a method.
            then = None if isinstance(value, type) else value.__getattribute__("then")
        except AttributeError:
            then = None
        except BaseException as error:
            self._settle(REJECTED, reason_of(error))
            return
        if callable(then):
            job = ThenableCall(then, Deferred(self))
            self._scheduler.schedule(job)
            self._scheduler.enqueue(job, self._scheduler.microtasks)
        else:
            self._settle(FULFILLED, value)


def outcome_of(promise: BasePromise) -> tuple[str, Any]:
    """Its state as JavaScript names it, with the value or the reason."""
    return ("pending", "fulfilled", "rejected")[promise._state], promise._value


def stop_work(promise: BasePromise) -> None:
    """Stop jsloop's own work behind a promise that was never handed out."""
    if promise._work is not None:
        promise._work.stop()


def abandon_unawaited(promise: BasePromise) -> None:
    """The task that was made to await it was cancelled before it could."""
    if promise._handling == UNHANDLED and (promise._state == PENDING or promise._work is not None):
        reaction = Reaction("await", promise, None)
        reaction.discard()
        promise._scheduler.adopt(reaction)
        promise._subscribe(reaction)
        promise._abandon(reaction)


def mark_handled(promise: BasePromise) -> None:
    """Its rejection is expected, and is not to be reported."""
    promise._handling = HANDLED


class Reaction(Job):
    """Passes the outcome of `source` on to `promise`. Subclasses do something else with it."""

    __slots__ = ("promise", "source")

    def __init__(self, api: str, source: BasePromise, promise: Any) -> None:
        self.link(api, source, promise)

    def link(self, api: str, source: BasePromise, promise: Any) -> None:
        self.prepare(api, None, ())
        self.source = source
        self.promise: BasePromise = promise

    def run(self) -> None:
        self.promise._settle(self.source._state, self.source._value)

    def fail(self, error: BaseException) -> None:
        note_origin(error, self.api, self.place)
        self.get_context().run(Deferred(self.promise).reject, reason_of(error))


class Then(Reaction):
    """`callback` is the handler for a value."""

    __slots__ = ("on_rejected",)

    def __init__(
        self, source: BasePromise, promise: BasePromise, on_fulfilled: Any, on_rejected: Any
    ) -> None:
        self.link("catch" if on_fulfilled is None else "then", source, promise)
        self.callback = on_fulfilled
        self.on_rejected = on_rejected

    def handler(self) -> Any:
        """The one that the outcome calls for, if there is one."""
        return self.callback if self.source._state == FULFILLED else self.on_rejected

    def run(self) -> None:
        handler = self.handler()
        if handler is None:
            Reaction.run(self)
            return
        takes_value = (type(handler) is FunctionType and handler.__code__.co_argcount) or arity(
            handler
        )
        result = self.invoke(handler, (self.source._value,) if takes_value else ())
        if type(result) in NEVER_THENABLE:
            self.promise._settle(FULFILLED, result)
        else:  # a thenable or a coroutine goes on in the handler's context
            self.get_context().run(Deferred(self.promise).resolve, result)


class Finally(Reaction):
    __slots__ = ()

    def run(self) -> None:
        result = self.invoke(self.callback, ())
        awaited = self.get_context().run(self.promise._wrap, result)
        passed_on = self.promise._another(self.scheduler, "")
        reaction = AfterFinally(awaited, passed_on, self.source)
        self.scheduler.adopt(reaction)
        reaction.source._subscribe(reaction)
        self.promise._resolve(passed_on)


class AfterFinally(Reaction):
    """Passes on the outcome that `finally_` held back, unless its callback's result rejects."""

    __slots__ = ("held_back",)

    def __init__(self, source: BasePromise, promise: BasePromise, held_back: BasePromise) -> None:
        self.link("after finally_", source, promise)
        self.held_back = held_back

    def run(self) -> None:
        decisive = self.held_back if self.source._state == FULFILLED else self.source
        self.promise._settle(decisive._state, decisive._value)


class Following(Reaction):
    """The tick that ECMAScript spends on calling `then` when a promise is resolved with another."""

    __slots__ = ()

    def run(self) -> None:
        reaction = Reaction("follow outcome", self.source, self.promise)
        self.scheduler.adopt(reaction)
        self.source._subscribe(reaction)


class Relay(Reaction):
    """Waits on a promise's own loop, on behalf of a reaction on another loop."""

    __slots__ = ("reaction",)

    def __init__(self, source: BasePromise, reaction: Reaction) -> None:
        self.link("relay", source, None)
        self.reaction = reaction

    def start(self) -> None:
        self.source._scheduler.adopt(self)
        self.source._subscribe(self)

    def run(self) -> None:
        home = self.reaction.scheduler
        home.call_from_any_thread(home.enqueue, self.reaction, home.microtasks)


class Detached(Reaction):
    """Comes between work and its promise once the last waiter has been cancelled.

    The work now settles a stand-in, `source`. It is stopped if the promise is freed.
    """

    __slots__ = ("stop", "weak_promise")

    def __init__(self, promise: BasePromise, stop: Callback) -> None:
        scheduler = promise._scheduler
        self.link("follow outcome", promise._another(scheduler, ""), None)
        self.stop = stop
        self.weak_promise: Any = weakref.ref(promise, self._on_freed)
        promise._work = self
        scheduler.adopt(self)
        self.source._subscribe(self)

    def is_wanted(self) -> bool:
        return self.weak_promise is None or self.weak_promise() is not None

    def resume(self, promise: BasePromise, reaction: Reaction) -> None:
        self.promise = promise

    def abandon(self, promise: BasePromise, reaction: Reaction) -> None:
        if not promise._reactions:
            self.promise = None  # type: ignore[assignment]

    def run(self) -> None:
        self.promise = self.weak_promise()
        if self.promise is not None:
            self.weak_promise = None
            Reaction.run(self)

    def _on_freed(self, _: object) -> None:
        if self.source._state == PENDING:
            self.scheduler.call_after_finalizer(self.stop)


class Deferred:
    """The right to settle a promise. The first call counts, from whichever thread."""

    __slots__ = ("_unsettled", "is_used", "stop")

    def __init__(self, promise: BasePromise) -> None:
        self._unsettled: BasePromise | None = promise
        self.is_used = False

    def resolve(self, value: Any = None) -> None:
        self._finish(FULFILLED, value)

    def reject(self, reason: Any = None) -> None:
        self._finish(REJECTED, reason)

    def stop_with(self, stop: Callback) -> None:
        """For jsloop's own work: what to call once nothing waits for the promise or holds it."""
        if self._unsettled is not None:
            self.stop: Any = stop
            self._unsettled._work = self

    def resume(self, promise: BasePromise, reaction: Reaction) -> None:
        pass

    def abandon(self, promise: BasePromise, reaction: Reaction) -> None:
        if not (promise._reactions or self.is_used):
            self._unsettled = Detached(promise, self.stop).source

    def run(self, executor: Callback) -> None:
        """Call an executor, or a thenable's `then`; what it raises is a rejection."""
        promise = self._unsettled
        assert promise is not None
        try:
            result = executor(*(self.resolve, self.reject)[: arity(executor)])
        except BaseException as error:
            self.reject(reason_of(error))
        else:
            if type(result) is CoroutineType:
                promise._scheduler.host.start_coroutine(self._await(result), copy_context())

    def _finish(self, state: int, value: Any) -> None:
        promise = self._unsettled
        if promise is not None and not self.is_used:
            self.is_used = True
            if running.scheduler is promise._scheduler:  # the usual case, without a detour
                self._apply(state, value)
            else:
                promise._scheduler.call_from_any_thread(self._apply, state, value)

    def _apply(self, state: int, value: Any) -> None:
        promise = self._unsettled
        self._unsettled = self.stop = None
        if promise is None:
            return  # without a GIL, two threads can both find it unused
        if state == FULFILLED:
            promise._resolve(value)
        else:
            promise._settle(REJECTED, value)

    async def _await(self, executor: Coroutine[Any, Any, Any]) -> None:
        """An async executor's error rejects too, unless it comes too late for that."""
        try:
            await executor
        except Exception as error:
            if self.is_used:
                raise
            self.reject(reason_of(error))


class ThenableCall(Job):
    __slots__ = ("deferred",)

    def __init__(self, then: Callback, deferred: Deferred) -> None:
        self.prepare("thenable", then, ())
        self.deferred = deferred

    def run(self) -> None:
        self.invoke(self.deferred.run, (self.callback,))
