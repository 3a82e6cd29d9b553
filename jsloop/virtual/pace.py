"""Where a seeded clock lets time pass, although the loop is not waiting for anything.

Time matters to the order only where a timer is set and where the loop chooses its next task, so a
stall anywhere else is the same as one at the next of those points. The points must be the same in
every run, so those that depend on another thread or on the network do not count.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from jsloop.kernel import Job, Reaction, Scheduler, in_background, running
from jsloop.virtual.errors import endless
from jsloop.virtual.machine import LONGEST_STALL, Machine

if TYPE_CHECKING:
    from jsloop.virtual.clock import VirtualClock

_MICROTASKS = frozenset({"queue_microtask", "next_tick", "thenable"})
_FROM_OUTSIDE = frozenset(
    {"call_soon_threadsafe", "protocol", "add_reader", "add_writer", "add_signal_handler"}
)


class Pace:
    def __init__(self, clock: VirtualClock, scheduler: Scheduler, machine: Machine) -> None:
        self._clock = clock
        self._scheduler = scheduler
        self._machine = machine
        self._has_set_a_timer = False
        self._jobs = 0
        self.most_jobs: int | None = None

    def before_reading(self) -> None:
        """The running callback is about to set a timer, or to look at the time."""
        if running.scheduler is self._scheduler and not in_background.get():
            self._has_set_a_timer = True
            self._clock.hold_up(self._machine.stall(self._clock.time_to_deadline()))

    def hurries_frame(self) -> bool:
        """Whether the first frame comes ahead of the next task, as it can to a page at rest."""
        scheduler = self._scheduler
        frames = scheduler.frames
        if frames.count or not (frames.requests and scheduler.tasks.count):
            return False
        if scheduler.tasks.has_urgent() or not self._moves_frame("early frame"):
            return False
        frames.start_grid_at(self._clock.now())
        return True

    def delays_frame(self) -> bool:
        """Whether a frame that is due lets the next task go first."""
        return bool(self._scheduler.tasks.count) and self._moves_frame("late frame")

    def after(self, job: Job) -> None:
        if job.scheduler is None or job.api in _FROM_OUTSIDE:
            return
        self._jobs += 1
        if self._jobs == self.most_jobs:
            self._clock.halt(endless(self._scheduler, self._jobs))
        if not self._has_set_a_timer and (job.api in _MICROTASKS or isinstance(job, Reaction)):
            return
        if job.context is None or not job.context.get(in_background):
            self._has_set_a_timer = False
            gap = self._clock.time_to_deadline()
            if gap < LONGEST_STALL:
                self._clock.hold_up(self._machine.stall(gap))

    def _moves_frame(self, kind: Literal["early frame", "late frame"]) -> bool:
        is_moved = self._machine.moves_frame(kind)
        if is_moved and self._scheduler.hooks is not None:
            self._scheduler.hooks.held_up(kind, 0)
        return is_moved
