"""Our event loops: a subclass of the host whose every callback ends in a checkpoint.

`call_soon` goes to the pump, which keeps asyncio's order. Timers move to the scheduler, which
gives them fair ties and lets a virtual clock drive them.
"""

from __future__ import annotations

import asyncio
import functools
import importlib.util
from collections import deque
from contextvars import copy_context
from typing import Any, Literal, TypeAlias

from jsloop.host.adapter import AsyncioHost
from jsloop.host.handles import Handle, TimerHandle, drop_our_frames
from jsloop.host.interrupts import interruptible_checkpoints
from jsloop.host.io_loop import IoLoop, refuse_coroutine
from jsloop.host.pump import Pump
from jsloop.host.timeouts import TASK_WRAPPER, watch_wrapper
from jsloop.kernel import (
    LONGEST_DELAY_MS,
    SECOND,
    Callback,
    Clock,
    Halt,
    Mode,
    ModeName,
    find_mode,
    in_background,
)

Backend: TypeAlias = Literal["uvloop", "asyncio"]

LONGEST_DELAY = LONGEST_DELAY_MS / 1000
# Word for word as both hosts say it, since libraries look for this sentence.
WRONG_THREAD = "Non-thread-safe operation invoked on an event loop other than the current one"


def new_event_loop(
    mode: ModeName = "node", backend: Backend | None = None, clock: Clock | None = None
) -> asyncio.AbstractEventLoop:
    """A real asyncio loop with JavaScript's scheduling, for any program that takes a loop."""
    if not (clock is None or isinstance(clock, Clock)):
        raise TypeError(f"clock must be a VirtualClock(), not {clock!r}")
    if clock is not None:
        clock.require_free()
    loop: asyncio.AbstractEventLoop = loop_class(backend)(find_mode(mode), clock or Clock())
    return loop


@functools.cache
def loop_class(backend: str | None) -> type:
    if backend is None:
        return loop_class("uvloop" if importlib.util.find_spec("uvloop") else "asyncio")
    if backend == "uvloop":
        import uvloop

        return type("Loop", (JsLoop, uvloop.Loop), {"backend": backend})
    if backend == "asyncio":
        standard = getattr(asyncio, "ProactorEventLoop", asyncio.SelectorEventLoop)  # on Windows
        return type("Loop", (JsLoop, standard), {"backend": backend})
    raise ValueError(f"backend must be 'uvloop' or 'asyncio', not {backend!r}")


class JsLoop(IoLoop):
    """What both backends' loops add to their host."""

    backend: Backend
    has_used_generators = False

    def __init__(self, mode: Mode, clock: Clock) -> None:
        self._host = host = AsyncioHost(self, super(IoLoop, self), mode, clock)
        self.jsloop_scheduler = host.scheduler
        super().__init__()
        host.watches_io = False  # until the first socket, pipe or reader
        host.runs_io_last = self.backend == "asyncio"
        host.host_queue = host.find_host_queue()
        if not isinstance(host.host_queue, deque):
            raise RuntimeError("this version of uvloop is not supported; use backend='asyncio'")
        if clock.is_virtual:
            self.slow_callback_duration = float("inf")  # a skipped hour is no slow callback

    def time(self) -> float:
        pump = _pump_of(self)
        # Rounding to nanoseconds must never show a timer a time before its own.
        now: float = pump.scheduler.timers.now() / SECOND
        return now if now > pump.latest_deadline else pump.latest_deadline

    def call_soon(self, callback: Callback, *args: Any, context: Any = None) -> Any:
        pump = _pump_of(self)
        if pump.is_debugging:
            return self._call_soon_in_debug_mode(callback, args, context)
        handle = Handle("call_soon", callback, args, _context_for(context))
        pump.scheduler.announce(handle)
        pump.add(handle)
        return handle

    def call_soon_threadsafe(self, callback: Callback, *args: Any, context: Any = None) -> Any:
        context = copy_context() if context is None else context
        call = self._for_the_host("call_soon_threadsafe", callback, args, context)
        return super().call_soon_threadsafe(call, context=self._host.context)

    def create_task(self, coro: Any, **options: Any) -> Any:
        task = super().create_task(coro, **options)
        if getattr(coro, "__name__", None) == TASK_WRAPPER and not task.done():
            watch_wrapper(self.jsloop_scheduler, task, coro)
        if self._host.is_debugging:
            drop_our_frames(getattr(task, "_source_traceback", None))
        return task

    def call_later(self, delay: float, callback: Callback, *args: Any, context: Any = None) -> Any:
        pump = _pump_of(self)
        if not 0 <= delay <= LONGEST_DELAY:
            delay = LONGEST_DELAY if delay > 0 else 0
        now = pump.scheduler.timers.start_time()
        due = now + (int(delay * SECOND + 0.5) or int(delay > 0))  # as in `nanoseconds`
        handle = TimerHandle(callback, args, _context_for(context), due / SECOND, pump)
        return _start_timer(pump, handle, now, due)

    def call_at(self, when: float, callback: Callback, *args: Any, context: Any = None) -> Any:
        pump = _pump_of(self)
        due = round((min(when, LONGEST_DELAY) if when > -LONGEST_DELAY else 0) * SECOND)
        handle = TimerHandle(callback, args, _context_for(context), when, pump)
        return _start_timer(pump, handle, pump.scheduler.timers.start_time(), due)

    def run_forever(self) -> None:
        host, scheduler = self._host, self.jsloop_scheduler
        if not (self.is_running() or self.is_closed()):
            # Queued behind the first step of the task that `run_until_complete` has just made.
            host.add(Handle("begin", self._begin, (), None))
        try:
            with interruptible_checkpoints(scheduler):
                super().run_forever()
        except KeyboardInterrupt:
            host.recover()
            raise
        except Halt as halt:
            if host.lifetime is not None:
                raise
            raise halt.error from None
        finally:
            host.is_stopping = False

    def stop(self) -> None:
        self._host.is_stopping = True
        super().stop()

    def close(self) -> None:
        if not (self.is_running() or self.is_closed()):
            scheduler = self.jsloop_scheduler
            scheduler.is_closing = True
            while scheduler.closers:
                scheduler.closers.pop()()
            scheduler.drop_everything()
            for handle in list(scheduler.timers):
                handle.cancel()
            self._host.async_calls.clear()
            self._host.close()
        super().close()

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        # The task that an exit or Ctrl-C came out of would report it as never retrieved.
        ended_by = self._host.ended_by
        job, self._failed_job = self._failed_job, None
        if job is not None:  # the host's handle has jsloop's context, and not the callback's
            self.jsloop_scheduler.process.log({**context, "handle": job}, job.context)
        elif ended_by is None or context.get("exception") is not ended_by:
            super().call_exception_handler(context)

    def set_debug(self, enabled: bool) -> None:
        self._host.is_debugging = bool(enabled)
        self.jsloop_scheduler.notes_origins = bool(enabled) or self._host.notes_origins
        super().set_debug(enabled)

    def _asyncgen_firstiter_hook(self, generator: Any) -> None:
        self.has_used_generators = True
        super()._asyncgen_firstiter_hook(generator)

    def _begin(self) -> None:
        """What ran before this counts as the main script."""
        self.jsloop_scheduler.is_first_turn = True
        self._host.wake()

    def _call_soon_in_debug_mode(self, callback: Callback, args: Any, context: Any) -> Any:
        """Through the host, which makes asyncio's checks and times the callback."""
        context = copy_context() if context is None else context
        call = self._for_the_host("call_soon", callback, args, context)
        handle = self._host.bare.call_soon(call, context=self._host.context)
        drop_our_frames(handle._source_traceback)
        return handle


def _pump_of(loop: JsLoop) -> Pump:
    return loop._host


def _context_for(given: Any) -> Any:
    return (copy_context() or None) if given is None else given


def _start_timer(pump: Pump, handle: TimerHandle, now: int, due: int) -> TimerHandle:
    scheduler = pump.scheduler
    if scheduler.is_closing and pump.loop.is_closed():
        raise RuntimeError("Event loop is closed")
    if pump.is_debugging:
        refuse_coroutine("call_at", handle.callback)
        if pump.loop.is_running() and asyncio._get_running_loop() is not pump.loop:
            raise RuntimeError(WRONG_THREAD)
        handle.note_creation()
    if handle.context is not None and handle.context.get(in_background):
        handle.referenced = False
    scheduler.announce(handle)
    scheduler.timers.add_deadline(handle, now, due)
    return handle
