"""The browser's timers: strict due order, the nesting clamp, intervals on their grid.

A timer that comes due does not run here. It joins the user-visible task queue.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from jsloop.core.clock import MILLISECOND
from jsloop.core.timers import Entry, Timeout, TimerList, Timers, call_in_own_context

if TYPE_CHECKING:
    from jsloop.core.scheduler import Scheduler

UNCLAMPED_DEPTH = 6
CLAMP_MS = 4
# Chromium lets a delayed `postTask` be this late, and queues it as if it always were.
LEEWAY = 8 * MILLISECOND


class BrowserTimers(Timers):
    shortest_delay = 0

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__(scheduler)
        self._nesting = 0  # of the timer that is running, its microtasks included
        self._last_undelayed = 0
        self._came_due: list[tuple[int, int, DueTimer]] = []
        self._queued = 0  # delayed timers that have come due and not yet run

    def start(self, timer: Timeout) -> None:
        timer.nesting = self._nesting + 1
        timer.serial = next(self.order)
        self._schedule(timer, self.now())

    def run_due(self) -> None:
        try:
            super().run_due()
        finally:
            if self._came_due:
                came_due, self._came_due = sorted(self._came_due), []
                with self.scheduler.tasks.posting_delayed():
                    for _, _, task in came_due:
                        self._enqueue(task)

    def _schedule_next_beat(self, timer: Timeout, beat: int) -> None:
        now, period = self.now(), self._period(timer)
        timer.nesting += 1
        if period:
            self._schedule(timer, now - (now - beat) % period)
        else:  # with no grid to keep, it is as if it were set again
            timer.serial = next(self.order)
            self._schedule(timer, now)

    def _period(self, timer: Timeout) -> int:
        delay = timer.delay
        if delay < CLAMP_MS and timer.nesting > UNCLAMPED_DEPTH and timer.is_task:
            delay = CLAMP_MS
        return round(delay * MILLISECOND) if delay >= 1 else 0

    def _schedule(self, timer: Timeout, start: int) -> None:
        period = self._period(timer)
        if not period:
            # No two share a due time, by which a `DueTimer` knows that it was not refreshed.
            timer.due = self._last_undelayed = max(start, self._last_undelayed + 1)
            self._enqueue(DueTimer(self, timer, timer.due, delayed=False))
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
                timer.due = due
                self._queued += timer.is_task
                rank = due if timer.is_task else due + LEEWAY
                self._came_due.append((rank, timer.serial, DueTimer(self, timer, due, True)))
        self._put_back(members, keep_place=False)

    def _since(self, members: TimerList, keeps_place: bool) -> int:
        return members.due - self._period(members._next)

    def _must_wait(self) -> bool:
        return self._queued > 0 and not self.scheduler.tasks.has_urgent()

    def _enqueue(self, task: DueTimer) -> None:
        timer = task.timer
        if timer.is_task:
            self.scheduler.tasks.post(task)
            self.scheduler.replan()
        elif task.is_current:
            timer.due = None
            self._fire(timer)

    def _fire(self, timer: Timeout) -> None:
        scheduler = self.scheduler
        assert timer.callback is not None
        if timer.repeats:
            scheduler.call(call_in_own_context, (timer,), timer.context)
        else:
            scheduler.call(timer.callback, timer.args, timer.context)
        if scheduler.microtasks or scheduler.ticks:
            scheduler.checkpoint()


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
