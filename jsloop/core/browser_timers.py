"""The browser's timers: strict due order, the nesting clamp, intervals on their grid.

A timer that comes due does not run here. It joins the user-visible task queue.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from jsloop.core.clock import MILLISECOND
from jsloop.core.timers import Entry, Timeout, TimerList, Timers

if TYPE_CHECKING:
    from jsloop.core.scheduler import Scheduler

UNCLAMPED_DEPTH = 6
CLAMP_MS = 4


class BrowserTimers(Timers):
    shortest_delay = 0

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._nesting = 0  # of the timer that is running, its microtasks included
        self._last_undelayed = 0
        self._queued = 0  # delayed timers that have come due and not yet run

    def start(self, timer: Timeout) -> None:
        timer.nesting = self._nesting + 1
        self._schedule(timer, self.now())

    def _schedule_next_beat(self, timer: Timeout, beat: int) -> None:
        now, period = self.now(), self._period(timer)
        timer.nesting += 1
        self._schedule(timer, now - (now - beat) % period if period else now)

    def _period(self, timer: Timeout) -> int:
        delay = timer.delay
        if delay < CLAMP_MS and timer.nesting > UNCLAMPED_DEPTH and timer.is_task:
            delay = CLAMP_MS
        return round(delay * MILLISECOND) if delay >= 1 else 0

    def _schedule(self, timer: Timeout, start: int) -> None:
        period = self._period(timer)
        if not period:
            # No two share a due time, by which a `DueTimer` knows that it was not refreshed.
            self._last_undelayed = max(start, self._last_undelayed + 1)
            self._enqueue(timer, self._last_undelayed, delayed=False)
            return
        # An interval's grid would break the order of a shared list, so it has its own.
        self.arm(timer, timer if timer.repeats else period // MILLISECOND, start + period)

    def _run_list(self, members: TimerList, entry: Entry, now: int) -> None:
        timer = members._next
        if timer is not members and timer.due <= entry[0]:
            # Go on only while no other list, and no asyncio timer, is due sooner.
            limit = min(now, self.heap[0][0] - 1) if self.heap else now
            limit = max(limit, entry[0])
            while (timer := members._next) is not members and (due := timer.due) <= limit:
                timer._disarm()
                self._enqueue(timer, due, delayed=True)
        self._put_back(members, keep_place=False)

    def _since(self, members: TimerList) -> int:
        return members.due - self._period(members._next)

    def _must_wait(self) -> bool:
        return self._queued > 0 and not self.scheduler.tasks.has_urgent()

    def _enqueue(self, timer: Timeout, due: int, delayed: bool) -> None:
        if not timer.is_task:
            self._fire(timer)
            return
        timer.due = due
        self._queued += delayed
        self.scheduler.tasks.post(DueTimer(self, timer, due, delayed))
        self.scheduler.replan()


class DueTimer:
    """A timer's place in the task queue."""

    __slots__ = ("delayed", "due", "order", "timer", "timers")

    order: int

    def __init__(self, timers: BrowserTimers, timer: Timeout, due: int, delayed: bool) -> None:
        self.timers = timers
        self.timer = timer
        self.due = due
        self.delayed = delayed

    @property
    def is_current(self) -> bool:
        """False once the timer has been cleared or refreshed."""
        return self.timer.due == self.due

    def run(self, scheduler: object) -> None:
        timers, timer = self.timers, self.timer
        timers._queued -= self.delayed
        if timer.due == self.due:
            timer.due = None
            timers._nesting = timer.nesting
            if timer.repeats:  # before the callback, so ahead of the timers which that sets
                timers._schedule_next_beat(timer, self.due)
            timers._fire(timer)
            timers._nesting = 0

    def cancel(self) -> None:
        self.timer.cancel()
