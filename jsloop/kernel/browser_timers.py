"""The browser's timers: strict due order, the nesting clamp, intervals on their grid.

A timer that comes due does not run here. It joins the user-visible task queue.
"""

from __future__ import annotations

from typing import Any

from jsloop.kernel.clock import MILLISECOND
from jsloop.kernel.jobs import Job
from jsloop.kernel.tasks import TaskQueues
from jsloop.kernel.timers import Timeout, TimerList, Timers

UNCLAMPED_DEPTH = 6
CLAMP_MS = 4
# Chromium lets a delayed `postTask` be this late, and queues it as if it always were.
LEEWAY = 8 * MILLISECOND


# The `api` of a timer of jsloop's own that only queues a task, and so is no task itself.
DELAYED_TASK = "delayed task"


class BrowserTimers(Timers):
    def __init__(self, scheduler: Any) -> None:
        Timers.__init__(self, scheduler)
        self.shortest_delay = 0
        self._tasks: TaskQueues = scheduler.tasks
        self._nesting = 0  # of the timer that is running, its microtasks included
        self._last_undelayed = 0
        self._came_due: list[tuple[int, int, DueTimer]] = []
        self._queued = 0  # delayed timers that have come due and not yet run

    def start(self, timer: Timeout) -> None:
        timer.nesting = self._nesting + 1
        timer.order = self._next_order()  # ties go to the timer that was set first
        self._schedule(timer, self.start_time() if self._period(timer) else self.now())
        if timer.next is not None:
            self._announce(timer, timer.due)

    def run_due(self) -> None:
        try:
            Timers.run_due(self)
        finally:
            if self._came_due:
                came_due, self._came_due = sorted(self._came_due), []
                with self._tasks.posting_delayed():
                    for _, _, task in came_due:
                        self._enqueue(task)

    def fire(self, task: DueTimer) -> None:
        timer = task.timer
        self._queued -= task.was_delayed
        if timer.due == task.due:
            timer.due = None
            self._nesting = timer.nesting
            if timer.repeats:  # before the callback, so ahead of the timers which that sets
                self._schedule_next_beat(timer, task.due)
            self.scheduler.run(timer)
            self._nesting = 0

    def _schedule_next_beat(self, timer: Timeout, beat: int) -> None:
        now, period = self.now(), self._period(timer)
        timer.nesting += 1
        if period:
            self._schedule(timer, now - (now - beat) % period)
        else:  # with no grid to keep, it is as if it were set again
            timer.order = self._next_order()
            self._schedule(timer, now)

    def _period(self, timer: Timeout) -> int:
        delay = timer.delay
        if delay < CLAMP_MS and timer.nesting > UNCLAMPED_DEPTH and timer.api != DELAYED_TASK:
            delay = CLAMP_MS
        period: int = round(delay * MILLISECOND) if delay >= 1 else 0
        return period

    def _schedule(self, timer: Timeout, start: int) -> None:
        period = self._period(timer)
        if period:  # an interval's grid would break the order of a shared list, so it has its own
            self._arm(timer, timer if timer.repeats else period // MILLISECOND, start + period)
        else:  # no two share a due time, by which a `DueTimer` knows that it was not refreshed
            timer.due = self._last_undelayed = max(start, self._last_undelayed + 1)
            self._enqueue(DueTimer(self, timer, False))

    def _run_list(self, members: TimerList, due: int, order: int, now: int) -> None:
        if not members.is_empty() and members.next.due <= due:
            # Go on only while no other list, and no asyncio timer, is due sooner.
            limit = max(min(now, self.heap[0][0] - 1) if self.heap else now, due)
            while not members.is_empty() and members.next.due <= limit:
                self._take_due(members.next)
        self._put_back(members, False)

    def _take_due(self, timer: Timeout) -> None:
        task, is_task = DueTimer(self, timer, True), timer.api != DELAYED_TASK
        timer.disarm()
        timer.due = task.due
        self._queued += is_task
        self._came_due.append((task.due if is_task else task.due + LEEWAY, timer.order, task))

    def _since(self, members: TimerList, keeps_place: bool) -> Any:
        return members.due - self._period(members.next)

    def _must_wait(self, order: int, was_in_time: bool) -> bool:
        is_behind = self._queued > 0 and not self._tasks.has_urgent()
        return is_behind or Timers._must_wait(self, order, was_in_time)

    def _enqueue(self, task: DueTimer) -> None:
        timer = task.timer
        if timer.api != DELAYED_TASK:
            self._tasks.post(task)
            self.scheduler.replan()
        elif task.is_pending:
            timer.due = None
            self.scheduler.run(timer)


class DueTimer(Job):
    """A timer's place in the task queue."""

    __slots__ = ("due", "timer", "timers", "was_delayed")

    def __init__(self, timers: BrowserTimers, timer: Timeout, was_delayed: bool) -> None:
        self.prepare(timer.api, None, ())
        self.timers = timers
        self.timer = timer
        self.due = timer.due
        self.was_delayed = was_delayed

    def run(self) -> None:
        self.timers.fire(self)

    def fail(self, error: BaseException) -> None:
        raise error  # the timer deals with its own errors, so this is one of jsloop's

    def subject(self) -> Job:
        return self.timer

    @property
    def is_pending(self) -> bool:
        """False once the timer has been cleared or refreshed."""
        return bool(self.timer.due == self.due)
