"""One loop's `process` events, and where an error that nobody caught goes."""

from __future__ import annotations

import asyncio
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, get_args

from jsloop.core.callbacks import Callback, arity
from jsloop.core.errors import STOPS, Halt, as_exception
from jsloop.core.origins import hide_our_frames

if TYPE_CHECKING:
    from jsloop.core.checkpoint import Rejection
    from jsloop.core.scheduler import Scheduler

ProcessEvent: TypeAlias = Literal[
    "uncaught_exception", "unhandled_rejection", "rejection_handled", "before_exit", "exit"
]
REJECTION_EVENTS = ("unhandled_rejection", "rejection_handled")
HANDLER_FAILED = 7  # Node's exit code when the handler for uncaught errors itself raises


class Listener(NamedTuple):
    callback: Callback
    context: Context
    once: bool


class ProcessEvents:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._listeners: dict[str, list[Listener]] = {name: [] for name in get_args(ProcessEvent)}
        self.errors_are_fatal = False
        self.exit_code: int | None = None
        self._being_reported: object = None

    def listeners(self, event: str) -> list[Listener]:
        if event not in self._listeners:
            known = ", ".join(map(repr, self._listeners))
            message = f"process has no event {event!r}; its events are {known}"
            if str(event).startswith("SIG"):
                message += f". For a signal, use loop.add_signal_handler(signal.{event}, fn)"
            raise ValueError(message)
        return self._listeners[event]

    def add(self, event: str, callback: Callback, once: bool) -> None:
        self.listeners(event).append(Listener(callback, copy_context(), once))

    def remove(self, event: str, callback: Callback) -> None:
        listeners = self.listeners(event)
        for position in reversed(range(len(listeners))):
            if listeners[position].callback == callback:
                del listeners[position]
                return

    def emit(self, event: ProcessEvent, *args: Any) -> bool:
        """Call the listeners, and return whether there were any."""
        # A browser dispatches these from an empty stack, so microtasks run after each listener.
        is_task = event in REJECTION_EVENTS and self._scheduler.mode.name == "browser"
        listeners = self._listeners[event]
        called = listeners.copy()
        listeners[:] = [listener for listener in called if not listener.once]
        for callback, registered_in, _ in called:
            context = registered_in.copy()
            try:
                result = context.run(callback, *args[: arity(callback)])
                self._scheduler.start_if_async(result, context)
            except STOPS:
                raise
            except BaseException as error:
                if event == "uncaught_exception":
                    self._give_up(error, "Exception in an uncaught_exception listener", True)
                else:
                    self.report(error)
            if is_task:
                self._scheduler.checkpoint()
        return bool(called)

    def report(self, error: BaseException) -> None:
        """Deal with an error that a callback raised."""
        if not self.emit("uncaught_exception", hide_our_frames(error), "uncaught_exception"):
            self._give_up(error, "Uncaught exception in a callback")

    def report_rejection(self, reason: object, promise: object) -> None:
        if isinstance(reason, asyncio.CancelledError):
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
            self._give_up(error, "Unhandled promise rejection")

    def note_late_handler(self, promise: Rejection) -> None:
        """A promise has got a handler after it was reported as unhandled."""
        scheduler = self._scheduler
        if scheduler.mode.name == "node":
            scheduler.review(scheduler.handled_late, promise)
        elif promise is not self._being_reported:
            job = scheduler.job("rejection_handled", promise._report_handled, context=None)
            scheduler.post(job)

    def _give_up(self, error: BaseException, message: str, in_handler: bool = False) -> None:
        hide_our_frames(error)
        if self.errors_are_fatal:
            raise Halt(error, HANDLER_FAILED if in_handler else 1)
        self._scheduler.loop.call_exception_handler({"message": message, "exception": error})
