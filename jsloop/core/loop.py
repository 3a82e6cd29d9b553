"""Our event loops: a subclass of the host whose every callback ends in a checkpoint.

`call_soon` stays in the host's own queue, so asyncio's callbacks keep asyncio's order.
Timers move to the scheduler, which gives them fair ties and lets a virtual clock drive them.
"""

from __future__ import annotations

import asyncio
import functools
import importlib.util
import sys
import traceback
from contextvars import copy_context
from typing import Any, Literal, TypeAlias

from jsloop.core.batches import Soon
from jsloop.core.callbacks import Callback
from jsloop.core.clock import LONGEST_DELAY_MS, SECOND, Clock
from jsloop.core.errors import Halt
from jsloop.core.holds import in_background
from jsloop.core.interrupts import interruptible_checkpoints
from jsloop.core.io_loop import IoLoop
from jsloop.core.modes import Mode, ModeName, find_mode
from jsloop.core.origins import users_frame
from jsloop.core.our_host import OurHost, refuse_coroutine
from jsloop.core.scheduler import Scheduler
from jsloop.core.timers import Deadline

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
    if clock is not None and clock.is_in_use():
        raise ValueError("this clock already drives a loop that is open; give each loop its own")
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

    def __init__(self, mode: Mode, clock: Clock) -> None:
        self._host = OurHost(self, super(IoLoop, self), self.backend == "uvloop")
        self.jsloop_scheduler = Scheduler(self._host, mode, clock)
        self._host.attach(self.jsloop_scheduler)
        self._batches = self._host.batches
        self._timers = self.jsloop_scheduler.timers
        super().__init__()
        if clock.is_virtual:
            self.slow_callback_duration = float("inf")  # a skipped hour is no slow callback

    def time(self) -> float:
        timers = self._timers
        # Rounding to nanoseconds must never show a timer a time before its own.
        now = timers.now() / SECOND
        return now if now > timers.latest_deadline else timers.latest_deadline

    def call_soon(self, callback: Callback, *args: Any, context: Any = None) -> Any:
        if context is None:
            context = copy_context()
        batch = self._batches.open
        if batch is None:
            scheduler, host = self.jsloop_scheduler, self._host
            scheduler.host_busy = True
            if host.is_debugging or scheduler.watch_asyncio is not None:
                handle = host.call_soon(host.describe("call_soon", callback, args, context))
                if handle._source_traceback:
                    handle._source_traceback.pop()  # "created at" is the caller's line, not this
                return handle
            if host.watches_io:
                return host.call_soon(host.enter, context, callback, args, context=host.context)
            batch = self._batches.start()
        handle = Soon()
        handle._callback = callback
        handle._args = args
        handle._context = context
        handle._cancelled = False
        handle._loop = self
        batch.append(handle)
        return handle

    def call_soon_threadsafe(self, callback: Callback, *args: Any, context: Any = None) -> Any:
        context = copy_context() if context is None else context
        call = self._host.describe("call_soon_threadsafe", callback, args, context)
        handle = super().call_soon_threadsafe(call, context=self._host.context)
        self._batches.seal()
        self.jsloop_scheduler.host_busy = True  # only now, or the loop could unset it too soon
        return handle

    def call_later(self, delay: float, callback: Callback, *args: Any, context: Any = None) -> Any:
        if not 0 <= delay <= LONGEST_DELAY:
            delay = LONGEST_DELAY if delay > 0 else 0
        now = self._timers.now()
        due = now + int(delay * SECOND + 0.5)
        return self._add_deadline(now, due, due / SECOND, callback, args, context)

    def call_at(self, when: float, callback: Callback, *args: Any, context: Any = None) -> Any:
        due = round((min(when, LONGEST_DELAY) if when > -LONGEST_DELAY else 0) * SECOND)
        return self._add_deadline(self._timers.now(), due, when, callback, args, context)

    def run_forever(self) -> None:
        scheduler = self.jsloop_scheduler
        if not (self.is_running() or self.is_closed()):
            # Queued behind the first step of the task that `run_until_complete` has just made.
            self._batches.seal()
            self._host.call_soon(scheduler.begin, context=self._host.context)
        try:
            with interruptible_checkpoints(scheduler):
                super().run_forever()
        except KeyboardInterrupt:
            scheduler.forget_wake_ups()
            self._batches.seal()
            raise
        except Halt as halt:
            if scheduler.lifetime is not None:
                raise
            raise halt.error from None
        finally:
            self._host.is_stopping = False

    def stop(self) -> None:
        self._host.is_stopping = True
        self._batches.seal()
        super().stop()

    def close(self) -> None:
        if not (self.is_running() or self.is_closed()):
            scheduler = self.jsloop_scheduler
            scheduler.is_closing = True
            while scheduler.closers:
                scheduler.closers.pop()()
            scheduler.drop_everything()
            for deadline in list(scheduler.timers):
                deadline.cancel()
            scheduler.async_calls.clear()
            self._batches.seal()
        super().close()

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        # The task that an exit or Ctrl-C came out of would report it as never retrieved.
        ended_by = self.jsloop_scheduler.ended_by
        if ended_by is None or context.get("exception") is not ended_by:
            super().call_exception_handler(context)

    def set_debug(self, enabled: bool) -> None:
        self._host.is_debugging = bool(enabled)
        self._batches.seal()
        self.jsloop_scheduler.track_origins(enabled)
        super().set_debug(enabled)

    def _add_deadline(
        self, now: int, due: int, when: float, callback: Callback, args: Any, context: Any
    ) -> Deadline:
        scheduler = self.jsloop_scheduler
        if scheduler.is_closing and self.is_closed():
            raise RuntimeError("Event loop is closed")
        if context is None:
            context = copy_context() or None
        deadline = Deadline()
        deadline._when = when
        deadline._callback = callback
        deadline._args = args
        deadline._context = context
        deadline._cancelled = False
        deadline._loop = self
        deadline._repr = deadline._source_traceback = None
        if self._host.is_debugging:
            refuse_coroutine("call_at", callback)
            if self.is_running() and asyncio._get_running_loop() is not self:
                raise RuntimeError(WRONG_THREAD)
            deadline._source_traceback = traceback.extract_stack(users_frame(sys._getframe()), 10)
        if scheduler.watch_asyncio is not None:
            deadline._context = scheduler.watch_asyncio(
                "call_later", callback, deadline.get_context()
            )
        timers = self._timers
        if context and context.get(in_background):
            deadline.keeps_alive = None
        else:
            deadline.keeps_alive = timers
            timers.referenced += 1
        timers.push((due, now, next(timers.order), deadline))
        return deadline
