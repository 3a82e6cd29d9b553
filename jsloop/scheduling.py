"""Timers, immediates, microtasks, ticks, frames and idle callbacks: the functions users call.

The hot ones fill in their handle's slots themselves, since a call to `__init__` would add a
third to their cost.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from typing import Any, Protocol, Self, TypeVar, TypeVarTuple

from jsloop.core.callbacks import Callback, not_callable, require_callable
from jsloop.core.checkpoint import Job
from jsloop.core.clock import Delay, milliseconds
from jsloop.core.frames import FrameRequest
from jsloop.core.idle import IdleDeadline, IdleRequest
from jsloop.core.origins import Scheduled
from jsloop.core.scheduler import current, running, wake_current
from jsloop.core.tasks import Inheritance
from jsloop.core.timers import Alarm, Interval, Timeout
from jsloop.core.timers import clear_timeout as clear_timeout

Args = TypeVarTuple("Args")
J = TypeVar("J", bound=Job)

_IDLE = Inheritance("background", None)


class Immediate(Job):
    """The handle that `set_immediate` returns."""

    __slots__ = ()

    api = "set_immediate"

    def ref(self) -> Self:
        self.referenced = True
        current()
        return self

    def unref(self) -> Self:
        """Run only if the loop turns for some other reason."""
        self.referenced = False
        return self

    def has_ref(self) -> bool:
        return self.referenced and self.callback is not None


def queue_microtask(fn: Callable[[*Args], object], *args: *Args) -> None:
    """Call `fn(*args)` once the current callback is over, before any other task."""
    if not callable(fn):
        raise not_callable("queue_microtask", fn)
    scheduler = running.scheduler or wake_current()
    if scheduler.watch is None:
        scheduler.microtasks.append((fn, args, copy_context()))
    else:
        scheduler.microtasks.append(
            (fn, args, scheduler.watch("queue_microtask", fn, copy_context()))
        )


def next_tick(fn: Callable[[*Args], object], *args: *Args) -> None:
    """As `queue_microtask`, in Node's queue that runs ahead of the microtasks."""
    if not callable(fn):
        raise not_callable("next_tick", fn)
    scheduler = running.scheduler or wake_current()
    if scheduler.watch is None:
        scheduler.ticks.append((fn, args, copy_context()))
    else:
        scheduler.ticks.append((fn, args, scheduler.watch("next_tick", fn, copy_context())))


def set_immediate(fn: Callable[[*Args], object], *args: *Args) -> Immediate:
    """Call `fn(*args)` as a task, right after the loop's next poll for I/O."""
    if not callable(fn):
        raise not_callable("set_immediate", fn)
    scheduler = running.scheduler or wake_current()
    immediate = Immediate()
    immediate.callback = fn
    immediate.args = args
    immediate.referenced = True
    needs_context = scheduler.watch is not None or copy_context()
    immediate.context = scheduler.capture("set_immediate", fn) if needs_context else None
    scheduler.post_immediate(immediate)
    scheduler.needs_plan = True
    return immediate


def clear_immediate(immediate: Immediate | None) -> None:
    """Cancel an immediate. Anything else is ignored, as in Node."""
    if type(immediate) is Immediate:
        immediate.cancel()


class TimerFunction(Protocol):
    def __call__(self, fn: Callback, delay: Delay = 0, *args: Any) -> Timeout: ...


def _timer_function(kind: type[Timeout], doc: str) -> TimerFunction:
    api = kind.api

    def start(fn: Callback, delay: Any = 0, *args: Any) -> Timeout:
        if not callable(fn):
            raise not_callable(api, fn)
        scheduler = running.scheduler or wake_current()
        timers = scheduler.timers
        if not (
            (type(delay) is int and 0 <= delay < 1_000_000_000)
            or (type(delay) is float and 1.0 <= delay < 1e9)
        ):
            delay = max(milliseconds(delay), timers.shortest_delay)
        timer = kind()
        timer.callback = fn
        timer.args = args
        timer.delay = delay or timers.shortest_delay
        timer._timers = timers
        timer._referenced = True
        timer._next = None
        if scheduler.watch is not None:
            timer.context = scheduler.capture(api, fn)
        elif timers.origins_left:
            timers.origins_left -= 1
            timer.context = Scheduled(api, fn, scheduler.capture(api, fn).copy())
        else:
            timer.context = scheduler.capture(api, fn) if copy_context() else None
        timers.start(timer)
        return timer

    start.__name__ = start.__qualname__ = api
    start.__doc__ = doc
    return start


set_timeout = _timer_function(
    Timeout, "Call `fn(*args)` as a task, no sooner than `delay` milliseconds from now."
)
set_interval = _timer_function(
    Interval, "Call `fn(*args)` every `delay` milliseconds, until the timer is cleared."
)
_set_alarm = _timer_function(Alarm, "")
clear_interval = clear_timeout


def set_alarm(fn: Callback, delay: Delay, *args: Any) -> Timeout:
    """A timer for jsloop's own use, whose `fn` only queues a task."""
    return _set_alarm(fn, max(milliseconds(delay), 1), *args)


def request_animation_frame(fn: Callable[[float], object] | Callable[[], object]) -> FrameRequest:
    """Call `fn(timestamp)` in the next frame."""
    request = _request(FrameRequest(), "request_animation_frame", fn)
    current().frames.request(request)
    return request


def cancel_animation_frame(request: FrameRequest | None) -> None:
    if type(request) is FrameRequest:
        request.cancel()


def request_idle_callback(
    fn: Callable[[IdleDeadline], object] | Callable[[], object], timeout: Delay = None
) -> IdleRequest:
    """Call `fn(deadline)` when the loop is idle, or after `timeout` ms if it never is."""
    request = _request(IdleRequest(), "request_idle_callback", fn, _IDLE)
    idle = current().idle
    request.timeout = set_alarm(idle.time_out, timeout, request) if milliseconds(timeout) else None
    idle.request(request)
    return request


def cancel_idle_callback(request: IdleRequest | None) -> None:
    if type(request) is IdleRequest:
        request.cancel()


def _request(job: J, api: str, fn: Callback, priority: Inheritance | None = None) -> J:
    require_callable(api, fn)
    job.api = api
    job.callback = fn
    job.args = ()
    job.referenced = True
    job.context = current().capture(api, fn, priority)
    return job
