"""A promise's state and ECMAScript's resolution procedure, without the public methods.

A promise settles once. Whatever waits for it is a reaction, which gets the promise as its
`_source` and is queued as a microtask. A promise made by `then` is its own reaction, and so is
one that follows another promise. A settled promise keeps neither reactions nor handlers.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
from collections.abc import Coroutine
from contextvars import copy_context
from types import CoroutineType, FunctionType, TracebackType
from typing import Any, Protocol, Self

from jsloop.core.callbacks import Callback, arity, name_of
from jsloop.core.errors import STOPS, RejectionError
from jsloop.core.holds import Hold
from jsloop.core.origins import RunContext, note_origin
from jsloop.core.scheduler import Scheduler, current, running
from jsloop.promises.unheard import Unheard

PENDING, FULFILLED, REJECTED = range(3)
UNHANDLED, HANDLED, EXPECTED, REPORTED, ABANDONED = range(5)

NEVER_THENABLE = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set, type})


class Reaction(Protocol):
    _source: Any

    def _react(self) -> None: ...


class Cell:
    __slots__ = (
        "__weakref__", "_context", "_handled", "_on_fulfilled", "_on_rejected", "_reactions",
        "_scheduler", "_source", "_state", "_traceback", "_value",
    )  # fmt: skip

    _scheduler: Scheduler
    _state: int
    _value: Any
    _traceback: TracebackType | None  # as at the rejection, since each `raise` adds to it
    _handled: int
    _reactions: Any  # None, one reaction, or a dict of them in order
    _source: Any
    _on_fulfilled: Callback | None
    _on_rejected: Callback | None
    _context: Any

    def _open(self, scheduler: Scheduler) -> Self:
        self._scheduler = scheduler
        self._state = PENDING
        self._handled = UNHANDLED
        self._reactions = self._on_fulfilled = self._on_rejected = None
        return self

    def _subscribe(self, reaction: Reaction, scheduler: Scheduler) -> None:
        if self._handled >= REPORTED:
            self._note_late_handler(scheduler)
        self._handled = HANDLED
        if self._state:
            reaction._source = self
            scheduler.microtasks.append(reaction)
        elif scheduler is not self._scheduler:
            self._mirror(scheduler)._subscribe(reaction, scheduler)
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

    def _abandon(self, waiter: Reaction) -> None:
        """A task has stopped waiting, as after a timeout."""
        self._unsubscribe(waiter)
        if not (self._state or self._reactions or self._scheduler.is_closing):
            self._handled = ABANDONED

    def _note_late_handler(self, scheduler: Scheduler) -> None:
        if self._handled == REPORTED and scheduler is self._scheduler:
            scheduler.process.note_late_handler(self)
        elif isinstance(unheard := getattr(self, "_source", None), Unheard):
            unheard.dismiss()

    def _settle(self, state: int, value: Any) -> None:
        self._value = value
        scheduler, reactions = self._scheduler, self._reactions
        if state == REJECTED:
            self._traceback = getattr(value, "__traceback__", None)
            if self._handled != HANDLED:
                scheduler.review(scheduler.unhandled, self)
        self._state = state
        if reactions is None:
            return
        self._reactions = None
        if type(reactions) is dict:
            for reaction in reactions:
                reaction._source = self
            scheduler.microtasks.extend(reactions)
        else:
            reactions._source = self
            scheduler.microtasks.append(reactions)

    def _react(self) -> None:
        """The promise that this one was derived from, or follows, has settled."""
        source = self._source
        handler = self._on_fulfilled if source._state == FULFILLED else self._on_rejected
        context = self._context
        self._source = self._on_fulfilled = self._on_rejected = self._context = None
        if handler is None:
            self._settle(source._state, source._value)
            return
        try:
            if (type(handler) is FunctionType and handler.__code__.co_argcount) or arity(handler):
                result = context.run(handler, source._value)
            else:
                result = context.run(handler)
        except BaseException as error:
            self._fail(error, context)
            return
        if type(result) in NEVER_THENABLE:
            self._settle(FULFILLED, result)
        else:
            self._resolve(result, context)

    def _fail(self, error: BaseException, context: RunContext | None = None) -> None:
        """Reject with what the user's code raised."""
        if isinstance(error, STOPS):
            raise error
        note_origin(error, context)
        self._settle(REJECTED, reason_of(error))

    def _resolve(self, value: Any, context: RunContext | None = None) -> None:
        if type(value) in NEVER_THENABLE:
            self._settle(FULFILLED, value)
        elif value is self:
            self._settle(REJECTED, TypeError("a promise cannot be resolved with itself"))
        elif isinstance(value, Cell) and is_plain(value):
            self._scheduler.microtasks.append(_Following(self, value))
        elif isinstance(value, Coroutine):
            start = self._scheduler.start_coroutine
            self._resolve(start(value, copy_context() if context is None else context))
        elif isinstance(value, asyncio.Future | concurrent.futures.Future):
            self._adopt_future(value)
        else:
            self._adopt_if_thenable(value, context)

    def _adopt_if_thenable(self, value: Any, context: RunContext | None) -> None:
        try:
            # Not `getattr`: to a `__getattr__`, such as a mock's, every name is a method.
            then = None if isinstance(value, type) else value.__getattribute__("then")
        except AttributeError:
            then = None
        except BaseException as error:
            self._fail(error)
            return
        if not callable(then):
            self._settle(FULFILLED, value)
            return
        scheduler = self._scheduler
        own = copy_context() if context is None else context.copy()
        job = own if scheduler.watch is None else scheduler.watch("thenable", then, own)
        scheduler.microtasks.append((Resolver(self).run, (then,), job))

    def _adopt_future(self, future: Any) -> None:
        scheduler = self._scheduler
        if future.done():
            self._take_outcome(future)
        elif isinstance(future, asyncio.Future) and future.get_loop() is scheduler.loop:
            self._source = future  # a task is kept by whoever waits for it
            if _stands_for_a_thread(future):
                future.add_done_callback(Hold(scheduler, "future").release)
            future.add_done_callback(self._take_outcome)
        else:
            hold = Hold(scheduler, "future", in_flight=True)

            def on_done(done: Any) -> None:
                scheduler.call_from_any_thread(self._take_outcome, done, hold)

            if isinstance(future, asyncio.Future):
                future.get_loop().call_soon_threadsafe(future.add_done_callback, on_done)
            else:
                scheduler.clock.when_done(future, on_done)

    def _take_outcome(self, future: Any, hold: Hold | None = None) -> None:
        if hold is not None:
            hold.release()
        if running.scheduler is not self._scheduler:
            self._scheduler.wake()
        self._source = None
        if future.cancelled():
            if not self._scheduler.is_closing:
                self._settle(REJECTED, asyncio.CancelledError())
        elif (error := future.exception()) is not None:
            self._settle(REJECTED, reason_of(error))
        else:
            self._resolve(future.result())

    def _mirror(self, scheduler: Scheduler) -> Cell:
        """A promise of another loop's that settles as this one does."""
        mirror = Cell()._open(scheduler)
        mirror._handled = HANDLED
        owner = self._scheduler
        owner.call_from_any_thread(self._subscribe, _Forwarding(Resolver(mirror)), owner)
        return mirror

    def _lacks_handler(self) -> bool:
        return self._handled != HANDLED

    def _report(self) -> None:
        scheduler = self._scheduler
        if self._handled == EXPECTED:
            self._handled = UNHANDLED
            again = (scheduler.review, scheduler.unhandled, self)
            scheduler.loop.call_soon(scheduler.call_from_any_thread, *again)
        elif self._handled == UNHANDLED:
            self._handled = REPORTED
            scheduler.process.report_rejection(self._value, self)
        elif self._handled == ABANDONED:
            self._source = Unheard(scheduler.loop, self._value)

    def _report_handled(self) -> None:
        self._scheduler.process.emit("rejection_handled", self)


def is_plain(promise: Cell) -> bool:
    """False for a subclass of `Promise`, which is adopted as any other thenable is."""
    return type(promise).__base__ is Cell


def _stands_for_a_thread(future: Any) -> bool:
    """Whether it is from `asyncio.wrap_future`, which only the callback that this adds shows."""
    if type(future) is not asyncio.Future or not (callbacks := future._callbacks):
        return False
    return name_of(callbacks[0][0]) == "_call_check_cancel"


def reason_of(error: BaseException) -> Any:
    """Undo the wrapping that `await` gives a reason which is no exception."""
    return error.reason if type(error) is RejectionError else error


class Resolver:
    """A promise's `resolve` and `reject`. The first call counts, from whichever thread."""

    __slots__ = ("promise",)

    def __init__(self, promise: Cell) -> None:
        self.promise = promise

    def resolve(self, value: Any = None, *, _state: int = FULFILLED) -> None:
        try:
            promise = self.promise
            del self.promise  # atomic: of two threads, only one gets past this
        except AttributeError:
            return
        scheduler = promise._scheduler
        if _state == FULFILLED and type(value) not in NEVER_THENABLE:
            scheduler.call_from_any_thread(promise._resolve, value)
        elif running.scheduler is scheduler:
            promise._settle(_state, value)
        else:
            scheduler.call_from_any_thread(promise._settle, _state, value)

    def reject(self, reason: Any = None) -> None:
        self.resolve(reason, _state=REJECTED)

    def run(self, executor: Callback) -> None:
        """Call an executor, or a thenable's `then`; what it raises is a rejection."""
        try:
            result = executor(*(self.resolve, self.reject)[: arity(executor)])
        except STOPS:
            raise
        except BaseException as error:
            self.reject(reason_of(error))
        else:
            if type(result) is CoroutineType:
                current().start_coroutine(self._finish(result), copy_context())

    async def _finish(self, executor: Coroutine[Any, Any, Any]) -> None:
        """An async executor's error rejects too, unless it comes too late for that."""
        try:
            await executor
        except Exception as error:
            if not hasattr(self, "promise"):
                raise
            self.reject(reason_of(error))


class _Following:
    """The tick that ECMAScript spends on calling `then` when a promise is resolved with another."""

    __slots__ = ("follower", "leader")

    def __init__(self, follower: Cell, leader: Cell) -> None:
        self.follower = follower
        self.leader = leader

    def _react(self) -> None:
        self.follower._context = None
        self.leader._subscribe(self.follower, self.follower._scheduler)


class _Forwarding:
    __slots__ = ("_source", "resolver")

    _source: Any

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver

    def _react(self) -> None:
        fulfilled = self._source._state == FULFILLED
        (self.resolver.resolve if fulfilled else self.resolver.reject)(self._source._value)
