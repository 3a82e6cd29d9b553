"""A callback that keeps asking for the loop, and notes how long it had to wait.

It runs on the host's timers, so it comes in where input does, adds nothing to the scheduler's
turns and keeps no program alive. Its times are real ones whatever the loop's clock.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from jsloop.host import host_of
from jsloop.kernel import SECOND, Scheduler

TIMER_SLACK = 1_500_000  # ns by which the hosts' millisecond timers are late on an idle loop


class Beat(NamedTuple):
    """The stretch of time between two beats, in nanoseconds."""

    start: int
    end: int
    stall: int  # how much of it, at its end, the loop spent without a pause
    busy: int
    dropped_frames: int = 0  # had an animation been running


class Heartbeat:
    def __init__(
        self, scheduler: Scheduler, interval: int, on_beat: Callable[[Beat], object]
    ) -> None:
        self._scheduler = scheduler
        self._host = host_of(scheduler)
        self._interval = interval
        self._on_beat = on_beat
        self._is_beating = True
        self.last, self._cpu = time.perf_counter_ns(), time.thread_time_ns()
        self.was_suspended = False
        self._ask(0)

    def stop(self) -> None:
        """Count the time since the last beat, which may be one stall from start to end."""
        self._is_beating = False
        self._request.cancel()
        if self._host.loop.is_running():
            self._measure()

    def nudge(self) -> None:
        """Beat now. Any thread may ask, as the standard loop's timers follow a virtual clock."""
        with suppress(RuntimeError):  # the loop has closed
            self._host.loop.call_soon_threadsafe(self._beat, context=self._host.context.copy())

    def _beat(self) -> None:
        if self._is_beating:
            self._request.cancel()
            # One stall often follows another, and asking again at once misses none of that one.
            self._ask(0 if self._measure() else self._interval)

    def _ask(self, delay: int) -> None:
        self._due = self.last + delay
        self._request: Any = (
            self._host.after_delay(delay / SECOND, self._beat)
            if delay
            else self._host.after_poll(self._beat)
        )

    def _measure(self) -> bool:
        """Report the time since the last beat, and return whether this one was held up."""
        start, end, cpu = self.last, time.perf_counter_ns(), time.thread_time_ns()
        lateness, used = max(0, end - self._due), cpu - self._cpu
        self.last, self._cpu = end, cpu
        if self.was_suspended:
            self.was_suspended = False
            return False
        busy = min(used, end - start)
        if lateness <= TIMER_SLACK:
            self._on_beat(Beat(start, end, lateness, busy))
            return False
        # Nothing tells when the stall began, so it is given the whole stretch: never too little.
        dropped = self._frames_dropped(start, end)
        self._on_beat(Beat(start, end, end - start, max(busy, lateness), dropped))
        return True

    def _frames_dropped(self, start: int, end: int) -> int:
        """Of the frames that come due during a stall, the last is drawn late and the rest never."""
        origin, rate = self._scheduler.time_origin, self._scheduler.frames.rate
        due = (end - origin) * rate // SECOND - (start - origin) * rate // SECOND
        return max(0, int(due) - 1)
