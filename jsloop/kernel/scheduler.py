"""The scheduler: one loop's queues, and what can be asked of them as a whole."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from jsloop.kernel.checkpoint import Checkpoint
from jsloop.kernel.clock import MILLISECOND, Clock
from jsloop.kernel.frames import Frames
from jsloop.kernel.host import Host
from jsloop.kernel.idle import IdleCallbacks
from jsloop.kernel.jobs import Job, JobQueue
from jsloop.kernel.process import ProcessEvents
from jsloop.kernel.tasks import TaskQueues

if TYPE_CHECKING:
    from jsloop.kernel.holds import Hold
    from jsloop.kernel.modes import Mode

T = TypeVar("T")


class Scheduler(Checkpoint):
    def __init__(self, host: Host, mode: Mode, clock: Clock) -> None:
        Checkpoint.__init__(self, host)
        self.mode = mode
        self.turn = mode.turn
        self.in_node = mode.name == "node"
        self.process: ProcessEvents = ProcessEvents(self)

        # Node has a phase for each of these. To the browser their jobs are ordinary tasks.
        self.arrivals = JobQueue("poll")
        self.immediates = JobQueue("check")
        self.closings = JobQueue("close")
        self.phases = [self.arrivals, self.immediates, self.closings]

        self.tasks = TaskQueues(self)
        self.timers = mode.timers(self)
        self.frames = Frames(self)
        self.idle = IdleCallbacks(self)
        self.holds: dict[Hold, None] = {}
        self.in_flight: dict[Hold, None] = {}

        self.is_first_turn = True
        self.is_closing = False
        self.closers: list[Callable[[], object]] = []  # called when a loop of ours is closed
        self._services: dict[Any, Any] = {}
        self.use_clock(clock)

    def use_clock(self, clock: Clock) -> None:
        """Before anything is scheduled."""
        self.clock = clock
        self.is_virtual = clock.is_virtual
        self.timers.use_clock(clock)
        self.time_origin = clock.now()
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

    def post(self, job: Job, phase: JobQueue | None = None) -> None:
        """Queue a task. By default it is one from outside: finished I/O, a message, a click."""
        if self.in_node:
            self.enqueue(job, self.arrivals if phase is None else phase)
        else:
            self.tasks.post(job)
        self.replan()

    def take_turn(self) -> None:
        """Node runs the timers that came due during the main script before it first polls."""
        self.timers.begin_turn()
        if self.is_first_turn:
            self.is_first_turn = False
            self.timers.run_due()
        elif self.hooks is None:
            self.turn(self)
        else:
            self.hooks.turn_started()
            self.turn(self)
            self.hooks.turn_ended()

    def has_tasks(self) -> bool:
        """Whether a turn has something to run at once."""
        if self.tasks.count:
            return True
        for phase in self.phases:  # noqa: SIM110 - a generator would not be compiled away
            if phase.jobs and phase.has_referenced():
                return True
        return False

    def has_idle_work(self) -> bool:
        return bool(self.idle.requests) and self.idle.next_due() == 0

    def has_deadlines(self) -> bool:
        """Whether a timer, a frame or an idle callback keeps the program alive."""
        return bool(self.timers.referenced or self.frames.requests or self.idle.requests)

    def has_work(self) -> bool:
        """Whether anything that the kernel knows of keeps the program alive."""
        return bool(self.holds) or self.has_deadlines() or self.has_tasks()

    def next_due(self) -> int:
        due = self.timers.next_due()
        if self.frames.requests or self.idle.requests:
            return min(due, self.frames.due, self.idle.next_due())
        return due

    def queued_jobs(self) -> Iterator[Job]:
        """All that wait for a turn, a frame or idle time. `timers` has those that wait for time."""
        return itertools.chain(*self.phases, self.tasks, self.frames.requests, self.idle.requests)

    def drop_microtasks(self) -> None:
        if self.hooks is not None:
            self.hooks.work_dropped()
        self.ticks.jobs.clear()
        self.microtasks.jobs.clear()
        self.rejections.clear()

    def drop_everything(self) -> None:
        """Cancel all of JavaScript's pending work, as the end of a process would."""
        self.drop_microtasks()
        for job in list(self.queued_jobs()):
            job.subject().cancel()
        self.timers.clear()
