"""Timers, immediates, microtasks, ticks, frames and idle callbacks: the functions users call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVarTuple

from jsloop.host.current import current
from jsloop.kernel.browser_timers import DELAYED_TASK
from jsloop.kernel.callbacks import Callback, not_callable
from jsloop.kernel.checkpoint import running
from jsloop.kernel.clock import Delay, milliseconds
from jsloop.kernel.frames import FrameRequest
from jsloop.kernel.idle import IdleDeadline, IdleRequest
from jsloop.kernel.jobs import Job
from jsloop.kernel.scheduler import Scheduler
from jsloop.kernel.timers import Timeout, clear_timeout

Args = TypeVarTuple("Args")

clear_interval = clear_timeout


class Immediate(Job):
    """The handle that `set_immediate` returns."""

    __slots__ = ()

    def ref(self) -> Self:
        self.referenced = True
        self.scheduler.replan()
        return self

    def unref(self) -> Self:
        """Run only if the loop turns for some other reason."""
        self.referenced = False
        return self

    def has_ref(self) -> bool:
        return self.referenced and self.is_pending


def queue_microtask(fn: Callable[[*Args], object], *args: *Args) -> None:
    """Call `fn(*args)` once the current callback is over, before any other task."""
    scheduler = _scheduler_for("queue_microtask", fn)
    job = Job("queue_microtask", fn, args)
    scheduler.schedule(job)
    scheduler.enqueue(job, scheduler.microtasks)


def next_tick(fn: Callable[[*Args], object], *args: *Args) -> None:
    """As `queue_microtask`, in Node's queue that runs ahead of the microtasks."""
    scheduler = _scheduler_for("next_tick", fn)
    job = Job("next_tick", fn, args)
    scheduler.schedule(job)
    scheduler.enqueue(job, scheduler.ticks)


def set_immediate(fn: Callable[[*Args], object], *args: *Args) -> Immediate:
    """Call `fn(*args)` as a task, right after the loop's next poll for I/O."""
    scheduler = _scheduler_for("set_immediate", fn)
    immediate = Immediate("set_immediate", fn, args)
    scheduler.schedule_task(immediate)
    scheduler.post(immediate, scheduler.immediates)
    return immediate


def clear_immediate(immediate: Immediate | None) -> None:
    """Cancel an immediate. Anything else is ignored, as in Node."""
    if type(immediate) is Immediate:
        immediate.cancel()


def set_timeout(fn: Callable[[*Args], object], delay: Delay = 0, *args: *Args) -> Timeout:
    """Call `fn(*args)` as a task, no sooner than `delay` milliseconds from now."""
    return _start_timer("set_timeout", fn, delay, args)


def set_interval(fn: Callable[[*Args], object], delay: Delay = 0, *args: *Args) -> Timeout:
    """Call `fn(*args)` every `delay` milliseconds, until the timer is cleared."""
    return _start_timer("set_interval", fn, delay, args)


def post_after(fn: Callback, delay: Delay, *args: Any) -> Timeout:
    """A timer for jsloop's own use, whose `fn` only queues a task."""
    return _start_timer(DELAYED_TASK, fn, max(milliseconds(delay), 1), args)


def request_animation_frame(fn: Callable[[float], object] | Callable[[], object]) -> FrameRequest:
    """Call `fn(timestamp)` in the next frame."""
    return _scheduler_for("request_animation_frame", fn).frames.request(fn)


def cancel_animation_frame(request: FrameRequest | None) -> None:
    if type(request) is FrameRequest:
        request.cancel()


def request_idle_callback(
    fn: Callable[[IdleDeadline], object] | Callable[[], object], timeout: Delay = None
) -> IdleRequest:
    """Call `fn(deadline)` when the loop is idle, or after `timeout` ms if it never is."""
    idle, has_timeout = _scheduler_for("request_idle_callback", fn).idle, milliseconds(timeout) > 0
    request = idle.request(fn)
    if has_timeout:
        request.timeout = post_after(idle.time_out, timeout, request)
    return request


def cancel_idle_callback(request: IdleRequest | None) -> None:
    if type(request) is IdleRequest:
        request.cancel()


def _scheduler_for(api: str, fn: object) -> Scheduler:
    if not callable(fn):
        raise not_callable(api, fn)
    scheduler: Scheduler | None = running.scheduler
    return current() if scheduler is None else scheduler


def _start_timer(api: str, fn: Callback, delay: Any, args: tuple[Any, ...]) -> Timeout:
    timers = _scheduler_for(api, fn).timers
    if type(delay) is not int or not 1 <= delay < 1_000_000_000:
        delay = max(milliseconds(delay), timers.shortest_delay)
    timer = Timeout(api, fn, args, delay, timers)
    timers.add(timer)
    return timer
