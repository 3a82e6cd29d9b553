"""The web's prioritised tasks: `scheduler.post_task`, `scheduler.yield_`, `TaskController`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

from jsloop.host import Later, Promise, current, deferred_promise, post_after
from jsloop.kernel import (
    PRIORITIES,
    Callback,
    Deferred,
    Delay,
    Inheritance,
    Job,
    Priority,
    Timeout,
    inherited_priority,
    milliseconds,
    not_callable,
    note_origin,
    reason_of,
)
from jsloop.platform.abort import AbortController, AbortSignal, require_signal
from jsloop.platform.events import Event, EventHandler
from jsloop.platform.pointers import with_pointers

T = TypeVar("T")

_FIXED = {priority: Inheritance(priority, None) for priority in PRIORITIES}
_DEFAULT = _FIXED["user-visible"]


class NotAllowedError(RuntimeError):
    """A `prioritychange` listener tried to change the priority again."""

    name = "NotAllowedError"


@with_pointers("previous_priority")
class TaskPriorityChangeEvent(Event):
    def __init__(self, type: str, previous_priority: Priority) -> None:
        super().__init__(type)
        self.previous_priority = previous_priority


class TaskSignal(AbortSignal):
    """An abort signal that also has a priority, which the tasks posted with it follow."""

    onprioritychange = EventHandler()

    def __init__(self, priority: Priority) -> None:
        super().__init__()
        self._priority = priority
        self._is_changing = False
        self._followers: set[PostedTask] = set()

    @property
    def priority(self) -> Priority:
        return self._priority

    def _set_priority(self, priority: Priority) -> None:
        if self._is_changing:
            raise NotAllowedError("the priority cannot be changed from a prioritychange listener")
        previous, self._priority = self._priority, priority
        if priority == previous:
            return
        for loop in {task.scheduler for task in self._followers}:
            loop.tasks.move(self._followers, previous, priority)
        self._is_changing = True
        try:
            self.dispatch_event(TaskPriorityChangeEvent("prioritychange", previous))
        finally:
            self._is_changing = False


@with_pointers()
class TaskController(AbortController):
    signal: TaskSignal

    def __init__(self, priority: Priority = "user-visible") -> None:
        self.signal = TaskSignal(_checked(priority))

    def set_priority(self, priority: Priority) -> None:
        """Move the signal's queued tasks, which keep the order they were posted in."""
        self.signal._set_priority(_checked(priority))


class PostedTask(Job):
    """A task whose outcome goes to a promise."""

    __slots__ = ("deferred", "signal", "timer")

    def __init__(
        self, api: str, fn: Callback, deferred: Deferred, signal: AbortSignal | None
    ) -> None:
        self.prepare(api, fn, ())
        self.deferred = deferred
        self.signal = signal
        self.timer: Timeout | None = None

    def enqueue(self, priority: Priority | None) -> None:
        if priority is None:
            priority = "user-visible"
            if isinstance(self.signal, TaskSignal):
                priority = self.signal.priority
                self.signal._followers.add(self)
        tasks = self.scheduler.tasks
        tasks.post(self, (tasks.continuations if self.api == "yield_" else tasks.posted)[priority])

    def run(self) -> None:
        self.has_started = True
        result = self.invoke(self.callback, ())
        self._finish()
        if result is None:
            self.deferred.resolve(None)
        else:  # a thenable goes on in the callback's context
            self.get_context().run(self.deferred.resolve, result)

    def fail(self, error: BaseException) -> None:
        note_origin(error, self.api, self.place)
        self._finish()
        self.get_context().run(self.deferred.reject, reason_of(error))

    def _finish(self) -> None:
        # Chromium runs the callback's microtasks before it looks at the outcome. Node's
        # checkpoint would take an async callback's rejection for an unhandled one.
        if not self.scheduler.in_node:
            self.scheduler.checkpoint()
        if self.signal is not None:
            self._leave_signal()

    def on_abort(self, reason: Any) -> None:
        self.scheduler.call_from_any_thread(self._abort, reason)

    def _abort(self, reason: Any) -> None:
        if self.signal is None:
            return  # it ran while word of the abort was on its way from another thread
        self.stop()
        self.deferred.reject(reason)

    def stop(self) -> None:
        self.cancel()
        self._leave_signal()
        if self.timer is not None:
            self.timer.cancel()

    def _leave_signal(self) -> None:
        signal, self.signal = self.signal, None
        if signal is not None:
            signal.unsubscribe(self.on_abort)
            if isinstance(signal, TaskSignal):
                signal._followers.discard(self)


@with_pointers(wait="use jsloop.sleep")
class TaskScheduler:
    @overload
    def post_task(
        self,
        fn: Callable[[], Later[T]],
        priority: Priority | None = None,
        delay: Delay = 0,
        signal: AbortSignal | None = None,
    ) -> Promise[T]: ...
    @overload
    def post_task(
        self,
        fn: Callable[[], T],
        priority: Priority | None = None,
        delay: Delay = 0,
        signal: AbortSignal | None = None,
    ) -> Promise[T]: ...
    def post_task(
        self,
        fn: Callback,
        priority: Priority | None = None,
        delay: Any = 0,
        signal: AbortSignal | None = None,
    ) -> Promise[Any]:
        """Run `fn()` as a task of this priority, or the signal's, and promise its result."""
        if not callable(fn):
            raise not_callable("post_task", fn)
        if priority is not None and priority not in PRIORITIES:
            return Promise.reject(_unknown(priority))
        if delay != 0:
            if isinstance(delay, int | float) and delay < 0:
                return Promise.reject(TypeError(f"post_task() got a negative delay: {delay}"))
            delay = milliseconds(delay)
        if signal is not None:
            inheritance = Inheritance(priority, require_signal("post_task", signal))
        else:
            inheritance = None if priority is None else _FIXED[priority]  # type: ignore[assignment]
        return _post("post_task", fn, inheritance, delay)

    def yield_(self) -> Promise[None]:
        """End this task, and resume ahead of the other tasks of the same priority."""
        return _post("yield_", _resume, inherited_priority.get(), 0)


def _post(api: str, fn: Callback, inheritance: Inheritance | None, delay: float) -> Promise[Any]:
    loop = current()
    priority, signal = _DEFAULT if inheritance is None else inheritance
    if signal is not None and signal.aborted:
        return Promise.reject(signal.reason)
    promise, deferred = deferred_promise(loop, api)
    task = PostedTask(api, fn, deferred, signal)
    deferred.stop_with(task.stop)
    loop.schedule_task(task, None if fn is _resume else inheritance)
    if delay >= 1:  # the web counts in whole milliseconds
        task.timer = post_after(task.enqueue, delay, priority)
    else:
        task.enqueue(priority)
    if signal is not None:
        signal.subscribe(task.on_abort)
    return promise


def _resume() -> None:
    """A continuation only resolves its promise; whatever awaits that does the rest."""


def _checked(priority: Priority) -> Priority:
    if priority not in PRIORITIES:
        raise _unknown(priority)
    return priority


def _unknown(priority: object) -> TypeError:
    return TypeError(
        f"the priority must be one of {', '.join(map(repr, PRIORITIES))}, not {priority!r}"
    )


scheduler = TaskScheduler()
