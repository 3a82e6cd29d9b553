"""`AbortController` and `AbortSignal`."""

import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from jsloop.host import current, set_timeout
from jsloop.kernel import Delay, Scheduler, Timeout, as_exception
from jsloop.platform.events import Event, EventHandler, EventTarget, require_signal
from jsloop.platform.pointers import with_pointers

__all__ = ["AbortController", "AbortError", "AbortSignal", "require_signal"]

_marking = threading.RLock()  # of signals as aborted or dependent, which any thread may do


class AbortError(Exception):
    """The reason of an abort that was given none. From `sleep`, `cause` is the signal's reason."""

    name = "AbortError"
    code = "ABORT_ERR"

    def __init__(self, message: str = "the operation was aborted", cause: Any = None) -> None:
        super().__init__(message)
        self.cause = cause
        if isinstance(cause, BaseException):
            self.__cause__ = cause


@with_pointers()
class AbortSignal(EventTarget):
    onabort = EventHandler()
    _countdown: _Countdown | None = None

    def __init__(self) -> None:
        self._aborted = False
        self._reason: Any = None
        self._subscribers: dict[Callable[[Any], object], bool] = {}
        self._sources: list[AbortSignal] = []
        # Signals made by `any`. A long-lived source keeps only those that someone listens to.
        self._dependents: weakref.WeakKeyDictionary[AbortSignal, None] | None = None
        self._heard_dependents: set[AbortSignal] = set()

    @property
    def aborted(self) -> bool:
        return self._aborted

    @property
    def reason(self) -> Any:
        return self._reason

    def throw_if_aborted(self) -> None:
        if self._aborted:
            raise as_exception(self._reason)

    @staticmethod
    def abort(reason: Any = None) -> AbortSignal:
        """A signal that is already aborted."""
        signal = AbortSignal()
        signal._abort(reason)
        return signal

    @staticmethod
    def timeout(delay: Delay) -> AbortSignal:
        """A signal that aborts with `TimeoutError`. Its timer does not keep the program alive."""
        signal = AbortSignal()
        signal._countdown = _Countdown(signal, delay)
        return signal

    @staticmethod
    def any(signals: Iterable[AbortSignal]) -> AbortSignal:
        """A signal that aborts with the first of `signals` to do so."""
        signals = [require_signal("AbortSignal.any", signal) for signal in signals]
        combined = AbortSignal()
        with _marking:
            for signal in signals:
                if signal.aborted:
                    return AbortSignal.abort(signal.reason)
            roots = (source for signal in signals for source in signal._sources or [signal])
            combined._sources = list(dict.fromkeys(roots))
            for source in combined._sources:
                if source._dependents is None:
                    source._dependents = weakref.WeakKeyDictionary()
                source._dependents[combined] = None
        return combined

    def subscribe(self, on_abort: Callable[[Any], object]) -> None:
        """For abortable operations: call `on_abort(reason)` ahead of the listeners, or now.

        The call comes on whichever thread aborts.
        """
        self._subscribers[on_abort] = True
        if self._aborted:  # asked last, so that an abort from another thread cannot slip between
            self._notify(on_abort)
        else:
            self._listeners_changed("abort")

    def unsubscribe(self, on_abort: Callable[[Any], object]) -> None:
        self._subscribers.pop(on_abort, None)
        self._listeners_changed("abort")

    def __repr__(self) -> str:
        state = f"aborted: {self._reason!r}" if self._aborted else "not aborted"
        return f"<{type(self).__name__} {state}>"

    def __reduce__(self) -> Any:
        raise TypeError("an AbortSignal cannot be copied, as the copy would never hear of an abort")

    def _time_out(self) -> None:
        error: Any = TimeoutError("the operation timed out")
        error.name = "TimeoutError"  # ported code tells the two kinds of abort apart by this
        # In the browser no script is on the stack here, so each listener gets its checkpoint.
        scheduler = current()
        self._abort(error, None if scheduler.in_node else scheduler)

    def _abort(self, reason: Any, as_task_of: Scheduler | None = None) -> None:
        reason = AbortError() if reason is None else reason
        with _marking:
            if self._aborted:
                return
            signals = [self, *(self._dependents or ())]
            for signal in signals:  # all read as aborted before any listener runs
                signal._reason, signal._aborted = reason, True
                signal._listeners_changed("abort")
                for source in signal._sources:
                    assert source._dependents is not None
                    del source._dependents[signal]
                signal._sources = []
        for signal in signals:
            for on_abort in list(signal._subscribers):
                signal._notify(on_abort)
            if signal._listeners:
                signal._dispatch(Event("abort"), as_task_of)

    def _notify(self, on_abort: Callable[[Any], object]) -> None:
        if self._subscribers.pop(on_abort, False):
            on_abort(self._reason)

    def _listeners_changed(self, type: str) -> None:
        """Whatever would abort this signal holds it only while that would be heard."""
        if not (self._sources or self._countdown):
            return
        with _marking:
            listeners = self._subscribers or self._heard_dependents or "abort" in self._listeners
            is_heard = bool(listeners) and not self._aborted
            if self._countdown is not None:
                self._countdown.held = self if is_heard else None
            for source in self._sources:
                heard = source._heard_dependents
                heard.add(self) if is_heard else heard.discard(self)
                source._listeners_changed(type)


class _Countdown:
    """A timeout signal's timer, which goes when the signal does."""

    __slots__ = ("_dropped", "_signal", "_timer", "held")

    def __init__(self, signal: AbortSignal, delay: Delay) -> None:
        self._dropped = current().service(_DroppedTimers)
        self._dropped.cancel()
        self._timer: Timeout | None = set_timeout(self._time_out, delay).unref()
        self._signal = weakref.ref(signal, self._on_freed)
        self.held: AbortSignal | None = None

    def _time_out(self) -> None:
        signal, self._timer, self.held = self._signal(), None, None
        if signal is not None:
            signal._countdown = None
            signal._time_out()

    def _on_freed(self, _: object) -> None:
        if self._timer is not None:
            self._dropped.add(self._timer)


class _DroppedTimers:
    """A finalizer may run in the middle of the timers' own code, so it only leaves a note."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._timers: list[Timeout] = []
        self._is_due = False

    def add(self, timer: Timeout) -> None:
        self._timers.append(timer)
        if not self._is_due:
            self._is_due = True
            self._scheduler.call_after_finalizer(self._on_due)

    def cancel(self) -> None:
        while self._timers:
            self._timers.pop().cancel()

    def _on_due(self) -> None:
        self._is_due = False
        self.cancel()


class AbortController:
    def __init__(self) -> None:
        self.signal = AbortSignal()

    def abort(self, reason: Any = None) -> None:
        self.signal._abort(reason)
