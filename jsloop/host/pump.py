"""The pump: the one driver of a scheduler, in real and virtual time, on our loops and as a guest.

asyncio's callbacks and the scheduler's turns wait in one queue, `_ready`, and the host loop calls
the pump to run them. The host has a queue of its own, for transports and other threads, and
libraries rely on the order across the two. So a job joins the batch of the pump's newest call only
while that call is the last thing in the host's queue. Otherwise it gets a new call, and a `None` in
`_ready` marks where the batch of that call begins.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import Context
from typing import Any, Protocol

from jsloop.kernel.checkpoint import running
from jsloop.kernel.clock import MILLISECOND, NEVER, SECOND, monotonic_ns
from jsloop.kernel.errors import STOPS
from jsloop.kernel.jobs import Job
from jsloop.kernel.scheduler import Scheduler

LONGEST_SLICE = MILLISECOND // 10  # of batches in a row, before the host gets to poll
POLLED_BATCHES = 100  # with I/O open, so many in a row get a poll each before any poll is skipped
POLLS_TO_SETTLE = 2  # one for a write to go out, and one for the peer to read it
LONGEST_SLEEP = 24 * 3600 * SECOND


class Lifetime(Protocol):
    """Whoever ends the program: `jsloop.run` has one, a loop that others drive has none."""

    def is_alive(self) -> bool:
        """Asked whenever nothing is ready to run."""

    def on_empty(self) -> None:
        """It is not alive, even after a last look for I/O."""

    def on_stop(self, stop: BaseException) -> None:
        """Ctrl-C, an exit or a fatal error is on its way out of the loop."""


class Turn(Job):
    __slots__ = ("pump",)

    def __init__(self, pump: Pump) -> None:
        self.prepare("turn", None, ())
        self.pump = pump

    def run(self) -> None:
        self.pump.take_turn()

    def fail(self, error: BaseException) -> None:
        raise error  # each job of the turn deals with its own errors, so this is one of jsloop's


class Pump:
    """`bare` has the host's own methods. A guest cannot see the host's queue, and gets none."""

    def __init__(self, loop: Any, bare: Any, host_queue: Sequence[object]) -> None:
        self.loop = loop
        self.bare = bare
        self._call_soon, self._enter = bare.call_soon, self.enter
        self.host_queue = host_queue
        self.scheduler: Scheduler = None  # type: ignore[assignment]
        self.context = Context()  # the pump's, so that it retains nobody's variables
        self.lifetime: Lifetime | None = None
        self.on_idle: Callable[[], object] | None = None
        self.watches_io = True
        self.runs_io_last = False  # the standard loop runs ready callbacks ahead of fresh I/O
        self.is_stopping = False
        self.is_debugging = False
        self.resumed: Job | None = None  # the `Waiter` whose task is being woken
        self.async_calls: set[Any] = set()  # the tasks of async functions that asyncio may wake
        self.latest_deadline = 0.0  # `when` of the last asyncio timer that ran
        self._ready: deque[Job | None] = deque()
        self._push, self._pop = self._ready.append, self._ready.popleft
        self._calls = 0  # that wait in the host's queue
        self._newest_call: object = None
        self._turn = Turn(self)
        self._turn_is_queued = False
        self._batches_in_a_row = 0
        self._polls_left = POLLS_TO_SETTLE
        self._alarm: Any = None
        self._alarm_due = NEVER

    def add(self, job: Job) -> None:
        """Run a job after all that is ready now."""
        self._call_after_the_rest()
        self._push(job)

    def wake(self) -> None:
        if self._turn_is_queued:
            return
        self._turn_is_queued = True
        self.scheduler.timers.expect_turn()
        try:
            if self.runs_io_last and self.watches_io:
                self.after_poll(self.enter, self._turn)
            else:
                self.add(self._turn)
            if self.runs_io_last and running.scheduler is None and self.loop.is_running():
                self.loop._write_to_self()  # after a signal's handler, the host would sleep on
        except RuntimeError:
            if not self.loop.is_closed():
                raise

    def is_busy(self) -> bool:
        return len(self._ready) > self._calls or len(self.host_queue) > self._calls

    def is_busy_with(self, host_queue: Sequence[object]) -> bool:
        """As `is_busy`, for a caller that has found a guest's host queue, or leaves ours out."""
        return max(len(self._ready), len(host_queue)) > self._calls

    def enter(self, job: Job | None = None) -> None:
        """Every callback from the host comes through here: one job of its own, or a batch."""
        running.scheduler = self.scheduler
        try:
            self.scheduler.checkpoint()  # left by a callback that did not come through here
            if job is None:
                self._run_batches()
            else:
                if job is not self._turn:
                    self._batches_in_a_row, self._polls_left = 0, POLLS_TO_SETTLE
                self.scheduler.run(job)
                self._plan()
            self._set_alarm()
        except BaseException as error:
            self.recover()
            if isinstance(error, STOPS):
                self.scheduler.drop_microtasks()
                if self.lifetime is not None:
                    self.lifetime.on_stop(error)
            raise
        finally:
            running.scheduler = None

    def take_turn(self) -> None:
        self._turn_is_queued = False
        if not self.scheduler.is_first_turn:
            self.scheduler.take_turn()
        elif self.is_busy() or self._is_alive():
            self.scheduler.take_turn()
            self.wake()
        else:  # with only unreferenced work, Node runs nothing
            self.scheduler.is_first_turn = False
        if self.scheduler.is_virtual and self.scheduler.clock.owes_results():
            self._count_turn()

    def _count_turn(self) -> None:
        """Threads change where batches end, so a turn that counts queues the next one itself."""
        if len(self._ready) > self._calls or self.scheduler.has_tasks():
            self.scheduler.clock.count_turn()
            self.wake()

    def recover(self) -> None:
        """Ctrl-C can land anywhere, so the host may have lost a call of the pump, or the alarm."""
        jobs = list(self._ready)
        self._ready.clear()
        self._calls, self._newest_call, self._turn_is_queued = 0, None, False
        self._alarm_due = NEVER
        for job in jobs:
            if job is not None and job is not self._turn:
                self.add(job)
        self.wake()

    def close(self) -> None:
        self._ready.clear()
        self._newest_call = None

    def after_poll(self, callback: Any, *args: Any) -> Any:
        """A callback of the host's own, behind the I/O of its next poll."""
        if self.runs_io_last:
            return self.bare.call_at(-1, callback, *args, context=self.context)
        return self.bare.call_soon(callback, *args, context=self.context)

    def after_delay(self, seconds: float, callback: Any) -> Any:
        """A timer of the host's own."""
        if self.runs_io_last:  # its `call_later` would come back to our `call_at`
            return self.bare.call_at(self.loop.time() + seconds, callback, context=self.context)
        return self.bare.call_later(seconds, callback, context=self.context)

    def _call_after_the_rest(self) -> None:
        if not self.host_queue or self.host_queue[-1] is not self._newest_call:
            self._newest_call = self._call_soon(self._enter, context=self.context)
            self._calls += 1
            self._push(None)

    def _run_batches(self) -> None:
        ready = self._ready
        if ready and ready[0] is None:
            self._pop()
            self._calls -= 1
        slice_end = monotonic_ns() + LONGEST_SLICE
        while True:
            while ready and ready[0] is not None:
                self.scheduler.run(self._pop())  # type: ignore[arg-type]
            self._plan()
            self._batches_in_a_row += 1
            if not self._may_skip_the_host() or monotonic_ns() > slice_end:
                return
            self._push(self._pop())  # run the next call's batch now, and leave it what follows

    def _may_skip_the_host(self) -> bool:
        """Whether the host would do nothing but call the pump again."""
        if self.watches_io and (
            self._batches_in_a_row < POLLED_BATCHES or self.scheduler.is_virtual
        ):
            return False
        has_next_batch = self._calls == 1 and len(self._ready) > 1
        return has_next_batch and len(self.host_queue) == 1 and not self.is_stopping

    def _plan(self) -> None:
        """After a batch: queue a turn if there is anything for it to do."""
        scheduler = self.scheduler
        if self._turn_is_queued:
            return
        has_tasks = scheduler.has_tasks() or scheduler.has_idle_work()
        if not (has_tasks or self.is_busy() or self.is_stopping):
            self._rest()
            return
        self._polls_left = POLLS_TO_SETTLE
        if scheduler.is_virtual:  # no alarm rings for it
            scheduler.clock.note_busy_turn()
            has_tasks = has_tasks or scheduler.next_due() <= scheduler.timers.now()
            has_tasks = has_tasks or scheduler.clock.owes_results()
        if has_tasks or scheduler.immediates.jobs:
            self.wake()
        elif not self._calls and (self.lifetime is not None or scheduler.is_virtual):
            self._call_after_the_rest()  # the host's next callback may be the last before a rest

    def _rest(self) -> None:
        """Nothing is ready. End the program, or skip virtual time, or else let the host sleep."""
        scheduler = self.scheduler
        self._batches_in_a_row = 0
        is_alive = self._is_alive()
        if self.watches_io and self._polls_left and (scheduler.is_virtual or not is_alive):
            self._polls_left -= 1
            self.wake()
            return
        self._polls_left = POLLS_TO_SETTLE
        if self.on_idle is not None:
            self.on_idle()
        if not is_alive:
            assert self.lifetime is not None
            self.lifetime.on_empty()
        elif scheduler.is_virtual and scheduler.clock.skip_wait():
            self.wake()

    def _is_alive(self) -> bool:
        return self.lifetime is None or self.lifetime.is_alive()

    def _set_alarm(self) -> None:
        if self._turn_is_queued or self.scheduler.is_virtual:
            return
        due = self.scheduler.next_due()
        if due >= self._alarm_due:
            return
        now = self.scheduler.clock.now()
        if due <= now:
            self.wake()
            return
        if self._alarm is not None:
            self._alarm.cancel()
        self._alarm_due = min(due, now + LONGEST_SLEEP)
        # The hosts count in whole milliseconds.
        delay = math.ceil((self._alarm_due - now) / MILLISECOND) / 1000
        self._alarm = self.after_delay(delay, self._ring)

    def _ring(self) -> None:
        self._alarm, self._alarm_due = None, NEVER
        self.wake()
