"""Idle callbacks. Those that wait when an idle period starts share its deadline."""

from __future__ import annotations

from collections import OrderedDict
from typing import TYPE_CHECKING

from jsloop.kernel.callbacks import Callback, arity
from jsloop.kernel.clock import MILLISECOND, NEVER, Clock
from jsloop.kernel.jobs import Job
from jsloop.kernel.tasks import Inheritance
from jsloop.kernel.timers import Timeout

if TYPE_CHECKING:
    from jsloop.kernel.scheduler import Scheduler

LONGEST_PERIOD = 50 * MILLISECOND

_BACKGROUND = Inheritance("background", None)


class IdleDeadline:
    """What an idle callback is given."""

    def __init__(self, clock: Clock, end: int, did_timeout: bool) -> None:
        self._clock = clock
        self._end = end
        self.did_timeout = did_timeout

    def time_remaining(self) -> float:
        """Milliseconds until the idle period ends."""
        return max(0, self._end - self._clock.read()) / MILLISECOND

    def __repr__(self) -> str:
        state = "timed out" if self.did_timeout else f"{self.time_remaining():.1f} ms remaining"
        return f"<IdleDeadline {state}>"


class IdleRequest(Job):
    """The handle that `request_idle_callback` returns."""

    __slots__ = ("idle", "period", "timeout")

    def __init__(self, callback: Callback, idle: IdleCallbacks, period: int) -> None:
        self.prepare("request_idle_callback", callback, ())
        self.idle = idle
        self.period = period  # the first idle period that may run it
        self.timeout: Timeout | None = None

    def cancel(self) -> None:
        self.discard()
        self.idle.withdraw(self)


class IdleCallbacks:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._period = 0
        self._period_end = 0
        self.requests: OrderedDict[IdleRequest, None] = OrderedDict()

    def request(self, callback: Callback) -> IdleRequest:
        scheduler, request = self._scheduler, IdleRequest(callback, self, self._period + 1)
        scheduler.schedule_task(request, _BACKGROUND)
        self.requests[request] = None
        if scheduler.hooks is not None:
            scheduler.hooks.job_queued(request, "idle", None)
        return request

    def withdraw(self, request: IdleRequest) -> None:
        self.requests.pop(request, None)
        if request.timeout is not None:
            request.timeout.cancel()

    def next_due(self) -> int:
        """When an idle callback may next run, if the loop has nothing else to do."""
        if not self.requests:
            return NEVER
        return 0 if self._oldest().period <= self._period else self._period_end

    def run_next(self) -> None:
        now = self._scheduler.clock.now()
        if now < self.next_due():
            return
        if now >= self._period_end:
            self._period += 1
            self._period_end = min(now + LONGEST_PERIOD, self._scheduler.frames.due)
        self._scheduler.run(self._take(self._oldest(), self._period_end, False))
        if not self.requests:
            self.end_period()

    def time_out(self, request: IdleRequest) -> None:
        """The loop was never idle in time, so the callback becomes an ordinary task."""
        self._scheduler.tasks.post(self._take(request, 0, True))

    def end_period(self) -> None:
        self._period_end = 0

    def _oldest(self) -> IdleRequest:
        return next(iter(self.requests))

    def _take(self, request: IdleRequest, end: int, did_timeout: bool) -> IdleRequest:
        assert request.callback is not None
        self.withdraw(request)
        deadline = IdleDeadline(self._scheduler.clock, end, did_timeout)
        request.args = (deadline,)[: arity(request.callback)]
        return request
