"""One loop's `process` events, and where an error or a rejection that nobody caught goes."""

from __future__ import annotations

import asyncio
import itertools
import signal
import time
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

from jsloop.kernel.callbacks import Callback, arity, identity_of
from jsloop.kernel.errors import Halt, UnexpectedCancellation, as_exception
from jsloop.kernel.jobs import Job
from jsloop.kernel.origins import hide_our_frames

if TYPE_CHECKING:
    from jsloop.kernel.promises import BasePromise
    from jsloop.kernel.scheduler import Scheduler

ProcessEvent: TypeAlias = Literal[
    "uncaught_exception", "unhandled_rejection", "rejection_handled", "before_exit", "exit"
]
REJECTION_EVENTS = ("unhandled_rejection", "rejection_handled")
MOST_POSTPONEMENTS = 16  # of a rejection's report, since a busy loop may always have a new task
HANDLER_FAILED = 7  # Node's exit code when the handler for uncaught errors itself raises

# Whether a promise has had a handler. It is abandoned once the last task has stopped awaiting it.
UNHANDLED, HANDLED, REPORTED, ABANDONED = range(4)


class Rejection:
    """What a promise knows of its rejection, beside the reason."""

    __slots__ = ("context", "is_handled_late", "postponements", "traceback", "unretrieved")

    def __init__(self, reason: object) -> None:
        self.traceback = getattr(reason, "__traceback__", None)  # each later `raise` adds to it
        self.context = copy_context()
        self.is_handled_late = False
        self.postponements = 0
        self.unretrieved: _UnretrievedError | None = None

    def note_handler(self, promise: BasePromise, was_reported: bool, scheduler: Any) -> None:
        if self.unretrieved is not None:
            self.unretrieved.is_news = False
        if was_reported and scheduler is promise._scheduler:
            scheduler.process.note_late_handler(promise)


class _UnretrievedError:
    """Logged when its promise is freed, as asyncio does with an error that nobody retrieved.

    It is no unhandled rejection: the program has dealt with a timeout, and may still await it.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, reason: object) -> None:
        self._loop = loop
        self._reason = reason
        self.is_news = type(reason).__name__ not in ("AbortError", "CancelledError")

    def __del__(self) -> None:
        if self.is_news:
            message = "A promise was rejected after the task that awaited it had been cancelled"
            error = hide_our_frames(as_exception(self._reason))
            self._loop.call_exception_handler({"message": message, "exception": error})


class _Listener(NamedTuple):
    order: int
    callback: Callback
    context: Context
    once: bool


class _LastResort(Job):
    """A call of an `uncaught_exception` listener, whose own error has nowhere to go."""

    __slots__ = ()

    def fail(self, error: BaseException) -> None:
        message = "Exception in an uncaught_exception listener"
        self.scheduler.process.give_up(error, message, self.context, HANDLER_FAILED)


class ProcessEvents:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        # By event, and then by identity, so that each of thousands leaves in constant time.
        self._listeners: dict[str, dict[object, list[_Listener]]]
        self._listeners = {name: {} for name in get_args(ProcessEvent)}
        self._order = itertools.count()
        self._being_reported: object = None
        self._postponed: list[BasePromise] = []
        self.on_last_listener_gone: Callable[[str], object] = bool  # for a signal's handler
        self.started_at = time.time()
        self.errors_are_fatal = False
        self.exit_code: int | None = None

    def listener_count(self, event: str) -> int:
        return sum(map(len, self._listeners_of(event).values()))

    def add(self, event: str, callback: Callback, once: bool) -> None:
        listener = _Listener(next(self._order), callback, copy_context(), once)
        self._listeners_of(event).setdefault(identity_of(callback), []).append(listener)

    def remove(self, event: str, callback: Callback) -> None:
        listeners, identity = self._listeners_of(event), identity_of(callback)
        if identity in listeners:
            listeners[identity].pop()
            if not listeners[identity]:
                del listeners[identity]
            if not listeners:
                self.on_last_listener_gone(event)

    def emit(self, event: str, *args: Any) -> bool:
        """Call the listeners, and return whether there were any."""
        scheduler, listeners = self._scheduler, self._listeners[event]
        called = sorted(itertools.chain(*listeners.values()))
        listeners.clear()
        for listener in called:
            if not listener.once:
                listeners.setdefault(identity_of(listener.callback), []).append(listener)
        if called and not listeners:
            self.on_last_listener_gone(event)
        # A browser dispatches these from an empty stack, so microtasks run after each listener.
        run = (
            scheduler.call if scheduler.in_node or event not in REJECTION_EVENTS else scheduler.run
        )
        kind = _LastResort if event == "uncaught_exception" else Job
        for _, callback, context, _ in called:
            job = kind(f"process {event}", callback, args[: arity(callback)])
            job.context = context.copy()
            scheduler.adopt(job)
            run(job)
        return bool(called)

    def report(self, error: BaseException, context: Context | None = None) -> None:
        """Deal with an error that a callback raised."""
        if not self.emit("uncaught_exception", hide_our_frames(error), "uncaught_exception"):
            self.give_up(error, "Uncaught exception in a callback", context)

    def review(self, promises: list[BasePromise]) -> None:
        """At the end of a checkpoint: these were rejected with no handler, or have got one late."""
        scheduler = self._scheduler
        for promise in promises:
            if promise._rejection.is_handled_late:
                promise._rejection.is_handled_late = False
                self.emit("rejection_handled", promise)
            elif promise._handling == ABANDONED and not scheduler.is_closing:
                promise._rejection.unretrieved = _UnretrievedError(scheduler.loop, promise._value)
        unhandled = [promise for promise in promises if promise._handling == UNHANDLED]
        if unhandled and (self._postponed or scheduler.host.has_new_tasks()):
            unhandled = [promise for promise in unhandled if not self._postpone(promise)]
        if not unhandled:
            return
        if scheduler.in_node:
            self._report_rejections(unhandled)
        else:
            scheduler.post(
                scheduler.own_job("unhandled_rejection", self._report_rejections, unhandled)
            )

    def note_late_handler(self, promise: BasePromise) -> None:
        """A promise has got a handler after it was reported as unhandled."""
        scheduler = self._scheduler
        if scheduler.in_node:
            promise._rejection.is_handled_late = True
            scheduler.rejections.append(promise)
        elif promise is not self._being_reported:
            event = "rejection_handled"
            scheduler.post(scheduler.own_job(event, self.emit, event, promise))

    def give_up(
        self, error: BaseException, message: str, context: Context | None, exit_code: int = 1
    ) -> None:
        hide_our_frames(error)
        if self.errors_are_fatal:
            raise Halt(error, exit_code)
        self.log({"message": message, "exception": error}, context)

    def log(self, details: dict[str, Any], context: Context | None) -> None:
        """Call asyncio's exception handler, in the context of the callback that failed."""
        context = copy_context() if context is None else context.copy()
        context.run(self._scheduler.loop.call_exception_handler, details)

    def _listeners_of(self, event: str) -> dict[object, list[_Listener]]:
        if event not in self._listeners and event not in signal.Signals.__members__:
            known = ", ".join(map(repr, get_args(ProcessEvent)))
            raise ValueError(
                f"process has no event {event!r}; its events are {known}, "
                "and the names of this system's signals, such as 'SIGTERM'"
            )
        return self._listeners.setdefault(event, {})

    def _postpone(self, promise: BasePromise) -> bool:
        """A task that has yet to start may have been made to await it, so let that go first."""
        promise._rejection.postponements += 1
        if promise._rejection.postponements > MOST_POSTPONEMENTS:
            return False
        if not self._postponed:
            self._scheduler.loop.call_soon(self._review_again, context=Context())
        self._postponed.append(promise)
        return True

    def _review_again(self) -> None:
        self._scheduler.rejections += self._postponed
        self._postponed = []
        self._scheduler.replan()

    def _report_rejections(self, promises: list[BasePromise]) -> None:
        for promise in promises:
            if promise._handling == UNHANDLED:
                promise._handling = REPORTED
                self._report_rejection(promise, promise._value)

    def _report_rejection(self, promise: BasePromise, reason: object) -> None:
        if (
            isinstance(reason, asyncio.CancelledError)
            and type(reason) is not UnexpectedCancellation
        ):
            return  # somebody asked for this ending, so it is no error
        error = hide_our_frames(as_exception(reason))
        self._being_reported = promise
        try:
            was_heard = self.emit("unhandled_rejection", reason, promise)
        finally:
            self._being_reported = None
        if not (was_heard or self.emit("uncaught_exception", error, "unhandled_rejection")):
            if self.errors_are_fatal:
                error.add_note("Unhandled promise rejection: nothing awaits or catches this error.")
            self.give_up(error, "Unhandled promise rejection", promise._rejection.context)
