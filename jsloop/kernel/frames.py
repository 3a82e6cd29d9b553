"""Animation frames, on a fixed grid that starts when the loop does."""

from __future__ import annotations

from collections import deque
from contextvars import Context
from typing import TYPE_CHECKING

from jsloop.kernel.callbacks import Callback, arity
from jsloop.kernel.clock import MILLISECOND, NEVER, SECOND
from jsloop.kernel.jobs import Job

if TYPE_CHECKING:
    from jsloop.kernel.scheduler import Scheduler

LONGEST_CATCH_UP = 100 * MILLISECOND


class FrameRequest(Job):
    """The handle that `request_animation_frame` returns."""

    __slots__ = ("frames",)

    def __init__(self, callback: Callback, frames: Frames) -> None:
        self.prepare("request_animation_frame", callback, ())
        self.frames = frames

    def cancel(self) -> None:
        self.discard()
        self.frames.withdraw(self)


class Frames:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._in_frame = False
        self._last_slot = 0
        self._catch_up_until = 0
        self._backlog: int | None = None  # tasks still to run before the next frame
        self.rate: float = 60
        self._shift = 0  # of the grid, from the start of the loop
        self.requests: dict[FrameRequest, None] = {}
        self.batch: deque[FrameRequest] = deque()
        self.painters: dict[Callback, Context] = {}
        self.due = NEVER
        self.count = 0
        self.dropped = 0

    def set_rate(self, rate: float) -> None:
        self.rate = rate
        self._last_slot = self._slot_at(self._scheduler.clock.now())
        if self.requests:
            self._expect(self.upcoming())

    def start_grid_at(self, time: int) -> None:
        """Before the first frame. If that has been asked for, this is its time."""
        self._shift = time - self._scheduler.time_origin
        if self.requests:
            self.due = time

    def upcoming(self) -> int:
        """The next time on the grid."""
        return self._time_of(self._slot_at(self._scheduler.clock.now()) + 1)

    def request(self, callback: Callback) -> FrameRequest:
        scheduler, request = self._scheduler, FrameRequest(callback, self)
        scheduler.schedule_task(request)
        if not self.requests:
            # An animation that overruns its frame misses the next slot, and that has to count.
            self._expect(self._time_of(self._last_slot + 1) if self._in_frame else self.upcoming())
        self.requests[request] = None
        if scheduler.hooks is not None:
            scheduler.hooks.job_queued(request, "frame", None)
        return request

    def withdraw(self, request: FrameRequest) -> None:
        self.requests.pop(request, None)
        if not self.requests:
            self.due = NEVER

    def render(self) -> None:
        """Run one frame: its callbacks, all with one timestamp, and then the painters."""
        scheduler = self._scheduler
        now = scheduler.clock.now()
        if now < self._catch_up_until and self._is_catching_up():
            return
        self._last_slot = self._slot_at(now)
        self.dropped += self._last_slot - self._slot_at(self.due)
        self.count += 1
        timestamp = scheduler.timestamp(self._time_of(self._last_slot))
        self.batch = deque(self.requests)
        self.requests, self.due, self._in_frame = {}, NEVER, True
        try:
            while self.batch:
                request = self.batch.popleft()
                if request.callback is not None:
                    request.args = (timestamp,)[: arity(request.callback)]
                    scheduler.run(request)
            for painter, context in list(self.painters.items()):
                if painter in self.painters:
                    scheduler.run(scheduler.listener("on_paint", painter, (timestamp,), context))
        finally:
            self._in_frame = False
            if self.batch:
                self._put_batch_back()
        scheduler.idle.end_period()
        now, self._backlog = scheduler.clock.now(), None
        self._catch_up_until = now + LONGEST_CATCH_UP if now >= self.due else 0

    def _is_catching_up(self) -> bool:
        """After a frame that overran into the next, the tasks that it held up go first.

        Chromium does so. Otherwise a slow animation would let one task by for each frame.
        """
        tasks = self._scheduler.tasks
        waiting = len(tasks.posted["user-visible"].jobs) + len(tasks.delayed["user-visible"].jobs)
        self._backlog = waiting if self._backlog is None else min(waiting, self._backlog - 1)
        return self._backlog > 0

    def _put_batch_back(self) -> None:
        """Ctrl-C cut the frame short. If the loop is run again, the rest go first in the next."""
        waiting = [each for each in (*self.batch, *self.requests) if each.is_pending]
        self.batch.clear()
        self.requests = dict.fromkeys(waiting)
        self.due = self.upcoming() if waiting else NEVER

    def _expect(self, due: int) -> None:
        self.due = due
        self._scheduler.replan()

    def _origin(self) -> int:
        return self._scheduler.time_origin + self._shift

    # Each time is worked out from its slot's number, so rounding never adds up to drift.
    def _time_of(self, slot: int) -> int:
        frames, seconds = self.rate.as_integer_ratio()
        return self._origin() + slot * seconds * SECOND // frames

    def _slot_at(self, time: int) -> int:
        """The last slot whose time is no later than `time`."""
        frames, seconds = self.rate.as_integer_ratio()
        return ((time - self._origin() + 1) * frames - 1) // (seconds * SECOND)
