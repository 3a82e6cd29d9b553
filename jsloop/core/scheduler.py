"""The scheduler: one loop's queues, and the planning of its turns on the host loop.

The host (uvloop or asyncio's loop) polls for I/O and runs asyncio's callbacks. Turns run
inside one of those callbacks, the pump. Two invariants hold everything together:

- `running.scheduler` is set exactly while a checkpoint is sure to follow. Code that
  schedules anything at another time finds it unset, and has to `wake` the scheduler.
- `host_busy` is set whenever a callback may be waiting in the host's queue behind the pump.
  While it is unset the scheduler knows all there is to do, so it may take another turn
  without the host, skip virtual time, or end the program.
"""

from __future__ import annotations

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from time import perf_counter
from typing import Any, TypeVar

from jsloop.core.callbacks import Callback
from jsloop.core.checkpoint import Checkpoint, Job, Rejection
from jsloop.core.clock import MILLISECOND, NEVER, SECOND, Clock, whole_milliseconds
from jsloop.core.errors import STOPS, NoRunningLoopError
from jsloop.core.frames import Frames
from jsloop.core.holds import Hold
from jsloop.core.host import Host, Lifetime
from jsloop.core.idle import IdleCallbacks
from jsloop.core.modes import Mode, find_mode
from jsloop.core.origins import RunContext, Scheduled, hide_our_frames
from jsloop.core.process import ProcessEvents
from jsloop.core.tasks import TaskQueues
from jsloop.core.timers import ORIGINS_PER_TURN

T = TypeVar("T")

LONGEST_SLICE = 0.001  # seconds of turns before the host may look for signals and threads
LONGEST_SLEEP = 24 * 3600 * SECOND
RAREST_LOOK = 32 * MILLISECOND
POLLS_TO_SETTLE = 2  # one for a write to go out, and one for the peer to read it


_is_referenced = attrgetter("referenced")


class _Running(threading.local):
    scheduler: Scheduler | None = None


running = _Running()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(running, "scheduler", None))


def current() -> Scheduler:
    """The running loop's scheduler, ready to be given work. Hot paths spell this out."""
    return running.scheduler or wake_current()


def wake_current() -> Scheduler:
    scheduler = peek()
    scheduler.wake()
    return scheduler


def peek() -> Scheduler:
    """The running loop's scheduler, for a caller that will queue nothing."""
    if running.scheduler is not None:
        return running.scheduler
    loop = asyncio._get_running_loop()
    if loop is None:
        raise NoRunningLoopError
    return scheduler_of(loop)


def scheduler_of(loop: Any) -> Scheduler:
    """The scheduler of any loop. One that is not ours gets a guest, which it then owns."""
    if not hasattr(loop, "jsloop_scheduler"):
        loop.jsloop_scheduler = Scheduler(Host(loop), find_mode("node"), Clock())
        loop.jsloop_scheduler.track_origins(loop.get_debug())
    scheduler: Scheduler = loop.jsloop_scheduler
    return scheduler


class Scheduler(Checkpoint):
    def __init__(self, host: Host, mode: Mode, clock: Clock) -> None:
        super().__init__()
        self.host = host
        self.loop = host.loop
        self.mode = mode
        self.clock = clock
        self.time_origin = clock.now()
        self.process = ProcessEvents(self)
        self.lifetime: Lifetime | None = None

        self.arrivals: deque[Job] = deque()
        self.immediates: deque[Job] = deque()
        self.closings: deque[Job] = deque()
        self.tasks = TaskQueues(self)
        self.timers = mode.timers(self)
        self.frames = Frames(self)
        self.idle = IdleCallbacks(self)
        self.holds: dict[Hold, None] = {}
        self.in_flight: dict[Hold, None] = {}

        # Node has a phase for each of these; to the browser they are all ordinary tasks.
        in_node = mode.name == "node"
        self.post_arrival = self.arrivals.append if in_node else self.tasks.post
        self.post_immediate = self.immediates.append if in_node else self.tasks.post
        self.post_closing = self.closings.append if in_node else self.tasks.post
        self.report_rejections = _report_each if in_node else self._report_in_a_task

        self.host_busy = False
        self.needs_plan = False
        self.alarm_due = NEVER
        self.is_first_turn = True
        self.is_closing = False
        self.ended_by: BaseException | None = None
        self.async_calls: set[asyncio.Task[Any]] = set()  # asyncio itself holds tasks weakly
        self.closers: list[Callable[[], object]] = []  # called when a loop of ours is closed
        self._alarm: asyncio.Handle | None = None
        self._pump_is_queued = False
        self._pump_handle: asyncio.Handle | None = None
        self._polls_left = POLLS_TO_SETTLE
        self._services: dict[Any, Any] = {}
        clock.attach(self)

    def service(self, factory: Callable[[Scheduler], T]) -> T:
        """This loop's one result of `factory`: where other modules keep per-loop state."""
        if factory not in self._services:
            self._services[factory] = factory(self)
        service: T = self._services[factory]
        return service

    def timestamp(self, time: int) -> float:
        """A time as `performance.now()` gives it."""
        return (time - self.time_origin) / MILLISECOND

    def track_origins(self, enabled: bool) -> None:
        if self.watch in (None, Scheduled):
            self.watch = Scheduled if enabled else None

    def post(self, job: Job) -> None:
        """Queue a task that comes from outside: finished I/O, a message, a click."""
        self.post_arrival(job)
        self.replan()

    def call_from_any_thread(self, callback: Callback, *args: Any) -> None:
        """Call a function of jsloop's on the loop's thread: at once, if this is that thread."""
        if running.scheduler is self:
            callback(*args)
        elif asyncio._get_running_loop() is self.loop:
            self.wake()
            callback(*args)
        else:
            with suppress(RuntimeError):  # a closed loop has nobody left to tell
                self.loop.call_soon_threadsafe(self.call_from_any_thread, callback, *args)

    def enter(self, context: RunContext | None, callback: Callback, args: tuple[Any, ...]) -> Any:
        """Run a callback of the host's, and then a checkpoint.

        With a context, an error goes to asyncio's exception handler; without, to the caller.
        """
        running.scheduler = self
        try:
            if self.microtasks or self.ticks:
                self.checkpoint()  # left by a callback that did not come through here
            try:
                if context is None:
                    return callback(*args)
                return context.run(callback, *args) if args else context.run(callback)
            except BaseException as error:
                if isinstance(error, STOPS):
                    self._stop(error)
                elif context is not None:
                    return self.report_to_asyncio(error, callback, args)
                raise
            finally:
                if self.microtasks or self.ticks:
                    self.checkpoint()
        except STOPS as stop:
            self._stop(stop)
            raise
        finally:
            running.scheduler = None
            if self.needs_plan:
                self._plan()

    def has_tasks(self) -> bool:
        immediates = self.immediates
        if self.tasks.count or (immediates and immediates[0].referenced):
            return True
        if self.arrivals or self.closings:
            return True
        return bool(immediates) and any(map(_is_referenced, immediates))

    def next_due(self) -> int:
        return min(self.timers.next_due(), self.frames.due, self.idle.next_due())

    def replan(self) -> None:
        """Something was scheduled that the next wake-up may not cover."""
        if running.scheduler is self:
            self.needs_plan = True
        elif not self.loop.is_closed():
            self._plan()

    def begin(self) -> None:
        """The host has started to run, and what ran before this counts as the main script."""
        self.is_first_turn = True
        self.wake()

    def wake(self) -> None:
        """Have the host run the pump."""
        if not self._pump_is_queued:
            self._pump_is_queued = True
            self.host_busy = False
            self._pump_handle = self.host.after_poll(self._pump)

    def forget_wake_ups(self) -> None:
        """Ctrl-C can land anywhere, so the host may have lost the pump or the alarm."""
        for handle in (self._pump_handle, self._alarm):
            if handle is not None:
                handle.cancel()
        self._pump_is_queued, self.alarm_due = False, NEVER

    def drop_everything(self) -> None:
        """Cancel all of JavaScript's pending work, as the end of a process would."""
        for queue in (self.ticks, self.microtasks, self.unhandled, self.handled_late):
            queue.clear()
        frames, idle = self.frames, self.idle
        for jobs in (self.arrivals, self.immediates, self.closings, self.tasks):
            for job in jobs:
                job.cancel()
        for request in (*frames.requests, *idle.requests):
            request.cancel()
        self.timers.clear()

    def _pump(self) -> None:
        self.timers.origins_left = ORIGINS_PER_TURN
        self.needs_plan = False
        wants_another = True
        try:
            work = self._first_turn if self.is_first_turn else self._turns
            wants_another = self.enter(None, work, ())
        finally:
            self._pump_is_queued = False
            if wants_another:
                self.wake()
            elif not self.clock.is_virtual:
                self._set_alarm(look_again=self.host_busy)
            # The host's next callback may be the program's last, or what virtual time waits for.
            self.needs_plan = self.lifetime is not None or self.clock.is_virtual

    def _first_turn(self) -> bool:
        """Node runs the timers that came due during the main script before it first polls."""
        self.is_first_turn = False
        if self.lifetime is None or self.lifetime.is_alive():
            self.timers.run_due()
            return True
        return self.rest()

    def _turns(self) -> bool:
        turn, host, clock = self.mode.turn, self.host, self.clock
        slice_end = perf_counter() + LONGEST_SLICE
        while True:
            turn(self)
            if self.has_tasks() or (self.host_busy and clock.is_virtual):
                self._polls_left = POLLS_TO_SETTLE
                if clock.is_virtual:
                    clock.note_busy_turn()
            elif not self.rest():
                return False
            if self.host_busy or host.is_stopping or host.watches_io or perf_counter() > slice_end:
                return True

    def rest(self) -> bool:
        """No task is queued. Return whether another turn is needed without waiting."""
        if self.idle.requests and self.idle.next_due() == 0:
            return True
        if self.lifetime is None and not self.clock.is_virtual:
            return False
        if self.host_busy or self.host.is_stopping:
            self._polls_left = POLLS_TO_SETTLE
            return False
        if self.host.watches_io and self._polls_left and self._is_about_to_act():
            self._polls_left -= 1
            return True
        self._polls_left = POLLS_TO_SETTLE
        if self.lifetime is not None and self.lifetime.on_quiet():
            return True
        return self.clock.skip_wait()

    def _is_about_to_act(self) -> bool:
        return self.clock.is_virtual or not (self.lifetime and self.lifetime.is_alive())

    def _plan(self) -> None:
        """After a callback of the host's: see to it that the pump runs when it has to."""
        self.needs_plan = False
        self._polls_left = POLLS_TO_SETTLE
        if self._pump_is_queued:
            return
        if self.is_first_turn or self.clock.is_virtual or self.has_tasks():
            self.wake()
        else:
            self._set_alarm(look_again=True)

    def _set_alarm(self, look_again: bool) -> None:
        now = self.clock.now()
        due = min(self.next_due(), now + LONGEST_SLEEP) if self._has_deadlines() else NEVER
        if look_again and self.lifetime is not None:
            due = min(due, now + self._delay_before_looking(now, due))
        if due <= now:
            self.wake()
        elif due < self.alarm_due:
            if self._alarm is not None:
                self._alarm.cancel()
            self.alarm_due = due
            self._alarm = self.host.after_delay(whole_milliseconds(due - now), self._ring)

    def _delay_before_looking(self, now: int, due: int) -> int:
        """How soon to see whether asyncio's callbacks have finished the program.

        Each look slows busy asyncio code, so they get rarer as the program ages. But an unref'd
        timer must not come due between the program's end and the look that finds it.
        """
        if due - now <= RAREST_LOOK:
            return MILLISECOND
        return min(max((now - self.time_origin) // 16, MILLISECOND), RAREST_LOOK)

    def _has_deadlines(self) -> bool:
        return bool(self.timers.heap or self.frames.requests or self.idle.requests)

    def _ring(self) -> None:
        self._alarm, self.alarm_due = None, NEVER
        self.wake()

    def _stop(self, stop: BaseException) -> None:
        self.ticks.clear()
        self.microtasks.clear()
        if self.lifetime is not None:
            self.lifetime.on_stop(stop)

    def _report_in_a_task(self, rejections: list[Rejection]) -> None:
        if rejections := [each for each in rejections if each._lacks_handler()]:
            self.post(self.job("unhandled_rejection", _report_each, rejections, context=None))

    def report_to_asyncio(self, error: BaseException, callback: Callback, args: Any) -> None:
        self.loop.call_exception_handler(
            {
                "message": f"Exception in callback {callback!r}",
                "exception": hide_our_frames(error),
                "handle": asyncio.Handle(callback, args, self.loop),
            }
        )


def _report_each(rejections: list[Rejection]) -> None:
    for rejection in rejections:
        rejection._report()
