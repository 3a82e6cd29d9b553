"""The virtual clock: its verbs, and what it does whenever the loop would sleep."""

from __future__ import annotations

import itertools
import random
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from jsloop.host import Promise, Resolvers, current, scheduler_if_any
from jsloop.kernel import (
    MILLISECOND,
    NEVER,
    SECOND,
    Clock,
    Delay,
    Halt,
    Hold,
    IdleRequest,
    Scheduler,
    Timeout,
    nanoseconds,
)
from jsloop.virtual.errors import ClockError, deadlocked, never_advanced, not_in_use, runaway
from jsloop.virtual.machine import Disturbance, Machine
from jsloop.virtual.pace import Pace
from jsloop.virtual.patching import is_patched, patched_time
from jsloop.virtual.real_work import RealWork
from jsloop.virtual.results import Lane, Results

T = TypeVar("T")

FOREVER = nanoseconds(float("inf"))  # an endless delay never ends by itself
RUNAWAY_LIMIT = 100_000
LAST_STEPS = 100
TURNS_PER_STEP = 100  # of a move, on a loop that spins
# A program that spins until the time changes would spin for ever, so for it time creeps.
SPINS_BEFORE_CREEP = 100_000
CREEP_PER_READ = MILLISECOND // 10
CREEP_PER_TURN = MILLISECOND // 100
SPINS_BEFORE_STALL = 2_000_000
READS_THAT_MAY_STALL = 8  # in a row, or a spin would use up all the chances that a seed has

# Per context, so that many callbacks which read the time once each do not pass for a spin.
_reads: ContextVar[tuple[int, int]] = ContextVar("jsloop.clock_reads", default=(-1, 0))
_OVER = object()


class _Move(NamedTuple):
    steps: Iterator[None]  # yields whenever the loop has to run what has come due
    limit: int | None  # None for a move that has an end of its own
    outcome: Resolvers[float]
    hold: Hold


class VirtualClock(Clock):
    """With `auto`, jumps ahead whenever the loop would sleep. The verbs move it by hand.

    Each verb gives a promise of `performance.now()` at its end. `patience` is how many real
    milliseconds time stands still for real work, such as a thread or a request. With
    `patch_time`, the clocks of `time` and `datetime` move too. A `seed` chooses one of the
    orders that a real machine could give.
    """

    is_virtual = True

    def __init__(
        self,
        auto: bool = True,
        *,
        patience: Delay = 2000,
        patch_time: bool = False,
        seed: int | None = None,
    ) -> None:
        if not isinstance(auto, bool):
            raise TypeError(f"auto must be True or False, not {auto!r}; the time starts at 0")
        self.auto = auto
        self.seed = seed
        self._machine = None if seed is None else Machine(seed)
        self._pace: Pace | None = None
        self.now = self._now
        self._patches_time = patch_time
        self._patches = ExitStack()
        self._time = 0  # nanoseconds
        self._patience = nanoseconds(patience) / SECOND
        self._scheduler: Scheduler = None  # type: ignore[assignment]
        self._moves: deque[_Move] = deque()
        self._busy_turns = 0
        self._notes_origins = False

    @property
    def disturbances(self) -> list[Disturbance]:
        """What the seed has done to the run so far."""
        return [] if self._machine is None else self._machine.disturbances

    def tick(self, delay: Delay) -> Promise[float]:
        """Advance by `delay` ms, running each timer on the way at its own due time."""
        return self._move("tick", self._advance_by(_duration(delay)))

    def next(self) -> Promise[float]:
        """Run what is due now; if nothing is, advance to the next timer or frame and run that."""
        scheduler = self._scheduler_for("next")
        is_due = scheduler.has_tasks() or scheduler.next_due() <= self._time
        return self._move("next", itertools.islice(self._advance_to(NEVER - 1), 0 if is_due else 1))

    def run_all(self, limit: int = RUNAWAY_LIMIT) -> Promise[float]:
        """Advance until no timer is left. Fails with `ClockError` after `limit` steps."""
        if type(limit) is not int or limit < 1:
            raise ValueError(f"limit must be a whole number of steps, 1 or more, not {limit!r}")
        return self._move("run_all", self._run_all(limit), limit)

    def run_to_frame(self) -> Promise[float]:
        """Advance to the time of the next frame, and run it."""
        return self._move("run_to_frame", self._run_to_frame())

    def jump(self, delay: Delay) -> Promise[float]:
        """Leap ahead as a machine does that slept: each overdue timer runs once, late."""
        return self._move("jump", self._jump(_duration(delay)))

    def spin(self, delay: Delay) -> None:
        """Let `delay` ms pass at once and run nothing, as a callback does that blocks the loop."""
        self._time += _duration(delay)

    def count_timers(self) -> int:
        """How many timers, immediates, tasks, frame and idle requests are pending."""
        if not self.is_in_use():
            return 0
        scheduler = self._scheduler
        # An idle request that has a timeout is counted by its timer.
        jobs = (
            job
            for job in scheduler.queued_jobs()
            if not (isinstance(job, IdleRequest) and job.timeout)
        )
        timers = (each for each in scheduler.timers if isinstance(each, Timeout) or each.referenced)
        return sum(job.is_pending for job in itertools.chain(jobs, timers))

    def real_work(self) -> AbstractContextManager[None]:
        """Inside this block time waits, as for a thread: for raw sockets, which it cannot see."""
        return Hold(self._scheduler_for("real_work"), "real work", in_flight=True)

    def in_turn(self, promise: Promise[T], lane: Lane | None = None) -> Promise[T]:
        """Follow a promise of real work, but settle after the work that was started before it."""
        self._scheduler_for("in_turn")
        return self._results.in_turn(promise, lane)

    def attach(self, scheduler: Scheduler) -> None:
        if self._patches_time:
            self._patches.enter_context(patched_time(self.read, self._note_sleep))
        if self._machine is not None:
            self._patches.callback(random.setstate, random.getstate())
            random.seed(self.seed)
            scheduler.frames.start_grid_at(
                self._time - int(self._machine.frame_phase * SECOND / 60)
            )
            # A manual clock is there to make times exact, so only the order of results varies.
            self._pace = Pace(self, scheduler, self._machine) if self.auto else None
            scheduler.pace = self._pace
        scheduler.closers.append(self._patches.close)
        self._scheduler = scheduler
        self._moves.clear()
        self._real_work = RealWork(scheduler, self._patience)
        self._results = Results(scheduler, self._patience, self._machine)

    def detach(self) -> None:
        self._patches.close()
        self._scheduler = None  # type: ignore[assignment]

    def require_free(self) -> None:
        if self.is_in_use():
            raise ValueError(
                "this clock already drives a loop that is open; give each loop its own"
            )
        if self._patches_time and is_patched():
            raise ValueError("another clock with patch_time=True is in use, and only one can be")

    def is_in_use(self) -> bool:
        return self._scheduler is not None and not self._scheduler.loop.is_closed()

    def read(self) -> int:
        at, count = _reads.get()
        if self._pace is not None and (at != self._time or count < READS_THAT_MAY_STALL):
            self._pace.before_reading()
        if at != self._time:
            count = 0
        elif count >= SPINS_BEFORE_CREEP:
            self._time += CREEP_PER_READ
        _reads.set((self._time, count + 1))
        return self._time

    def run_in_executor(self, executor: Executor, hold: Hold, *job: Any) -> Any:
        return self._results.run_in_executor(executor, hold, *job)

    def when_done(self, future: Future[Any], callback: Callable[[Any], object], hold: Hold) -> None:
        self._results.when_done(future, callback, hold)

    def after_a_while(self, start: Callable[[], object]) -> None:
        self._results.after_a_while(start)

    def when_quiet(self, callback: Callable[[], object]) -> None:
        """As `after_a_while`, but not before the real work that is in flight has ended."""
        self._results.when_quiet(callback)

    def await_in_turn(self, work: Awaitable[T], hold: Hold) -> Awaitable[T]:
        return work if self.seed is None else self._results.await_in_turn(work, hold)

    def hold_up(self, duration: int) -> None:
        if duration:
            self._time += duration
            if self._scheduler.hooks is not None:
                self._scheduler.hooks.held_up(self.disturbances[-1].kind, duration)

    def time_to_deadline(self) -> int:
        """Until the next timer, frame or result."""
        due = self._scheduler.next_due()
        return (min(due, self._results.first().due) if self._results.line else due) - self._time

    def skip_wait(self) -> bool:
        scheduler = self._scheduler
        due = scheduler.next_due()
        if due <= self._time + self.auto:  # to sleep for a nanosecond is to spin
            self._time = max(self._time, due)
            self.note_busy_turn()
            return True
        self._busy_turns = 0
        if self._results.line and self._deliver_before(due):
            return True
        if self._moves:
            return self._real_work.lets_time_pass(due, 0) and self._step()
        if due >= FOREVER:
            is_watched = self.seed is not None and not (scheduler.is_closing or self._results.line)
            if is_watched and self._real_work.has_stalled() and not self._real_work.newest():
                self.halt(deadlocked(scheduler))
            return False
        if self.auto or scheduler.is_closing:
            if not self._real_work.lets_time_pass(due, due - self._time):
                return False
            self._wake_at(due)
            return True
        if self._real_work.has_stalled():
            self.halt(never_advanced(scheduler))
        return False

    def owes_results(self) -> bool:
        return bool(self._results.line)

    def count_turn(self) -> None:
        self._results.count_turn()

    def note_busy_turn(self) -> None:
        self._busy_turns = turns = self._busy_turns + 1
        if self._moves:
            self._move_despite_spin(turns)
        elif turns <= SPINS_BEFORE_CREEP:
            return
        elif self.auto:
            if self._real_work.wait_before(self._time + CREEP_PER_TURN, CREEP_PER_TURN) <= 0:
                self._time += CREEP_PER_TURN
        elif turns % SPINS_BEFORE_STALL == 0 and self._scheduler.next_due() != NEVER:
            self.halt(never_advanced(self._scheduler))

    def _note_sleep(self, seconds: float) -> None:
        """A `time.sleep` blocks the loop, unless it is on another thread."""
        if scheduler_if_any() is self._scheduler:
            self.spin(seconds * 1000)

    def _now(self) -> int:
        return self._time

    def _deliver_before(self, deadline: int) -> bool:
        """Hand over the next result of real work, unless a timer comes first."""
        if self.seed is not None:
            due = self._results.first().due
            if self.auto and due > deadline:
                return False
            # Work that is not in the line, such as reading a body, must not race with it.
            if self._scheduler.in_flight and not self._real_work.lets_time_pass(due, 0):
                return False
            if self.auto:
                self._time = max(self._time, due)
        return self._results.deliver_next()

    def _wake_at(self, due: int) -> None:
        self._time = due
        if self._pace is not None and self._machine is not None:
            dues = self._scheduler.timers.heap[1:3]  # the next but one is among these
            self.hold_up(self._machine.lateness(min(dues)[0] - due if dues else 0))

    def halt(self, error: ClockError) -> None:
        self._scheduler.loop.stop()  # uvloop takes another turn, and must not fail in that too
        raise Halt(error)

    def _scheduler_for(self, verb: str) -> Scheduler:
        if current() is not self._scheduler:
            raise not_in_use(verb)
        return self._scheduler

    def _move(self, verb: str, steps: Iterator[None], limit: int | None = None) -> Promise[float]:
        hold = Hold(self._scheduler_for(verb), f"clock.{verb}")
        move = _Move(steps, limit, Promise.with_resolvers(), hold)
        if not self._moves:
            self._busy_turns = 0
        self._moves.append(move)
        return move.outcome.promise

    def _move_despite_spin(self, turns: int) -> None:
        limit = self._moves[0].limit
        if limit is None:
            if turns > SPINS_BEFORE_CREEP and turns % TURNS_PER_STEP == 0:
                self._step()  # the spin may well be waiting for a timer
            return
        limit = max(limit, RUNAWAY_LIMIT)
        if turns == limit - LAST_STEPS:
            self._note_origins()
        elif turns > limit:
            self._finish_move(runaway(self._scheduler, f"{limit:,} turns without a pause"))

    def _note_origins(self) -> None:
        """Only near its limit does a runaway pay for the lines that its error has to name."""
        if not self._scheduler.notes_origins:
            self._notes_origins = self._scheduler.notes_origins = True

    def _step(self) -> bool:
        failure = None
        try:
            if next(self._moves[0].steps, _OVER) is not _OVER:
                return True
        except ClockError as error:
            failure = error.with_traceback(None)
        self._finish_move(failure)  # out here, or the program would go on inside the `except`
        return True

    def _finish_move(self, error: ClockError | None) -> None:
        move = self._moves.popleft()
        move.hold.release()
        self._busy_turns = 0
        if self._notes_origins:
            self._notes_origins = self._scheduler.notes_origins = False
        if error is None:
            move.outcome.resolve(self._scheduler.timestamp(self._time))
        else:
            move.outcome.reject(error)
        self._scheduler.checkpoint()

    def _advance_to(self, end: int) -> Iterator[None]:
        while (due := self._scheduler.next_due()) <= end:
            self._time = max(self._time, due)
            yield

    def _advance_by(self, duration: int) -> Iterator[None]:
        end = self._time + duration
        yield from self._advance_to(end)
        self._time = max(self._time, end)

    def _run_to_frame(self) -> Iterator[None]:
        yield from self._advance_by(self._scheduler.frames.upcoming() - self._time)

    def _jump(self, duration: int) -> Iterator[None]:
        self._time += duration
        yield

    def _run_all(self, limit: int) -> Iterator[None]:
        scheduler = self._scheduler
        for step, _ in enumerate(_while_timers_are_left(scheduler)):
            if step == limit:
                raise runaway(scheduler, f"{limit:,} steps")
            if step >= limit - LAST_STEPS:
                self._note_origins()
            self._time = scheduler.next_due()
            yield


def _while_timers_are_left(scheduler: Scheduler) -> Iterator[None]:
    """An unref'd interval is meant to go on for ever, so it does not count."""
    last: Timeout | None = None  # kept, as looking through all timers at each step would be slow
    while True:
        if not scheduler.has_deadlines():
            if last is None or last.due is None:
                timers = scheduler.timers
                once = (each for each in timers if isinstance(each, Timeout) and not each.repeats)
                last = max(once, key=lambda timer: timer.due or 0, default=None)
            if last is None:
                return
        yield


def _duration(delay: Delay) -> int:
    duration = nanoseconds(delay)
    negative = delay < timedelta(0) if isinstance(delay, timedelta) else not (delay or 0) >= 0
    if negative:
        raise ValueError(f"a clock only moves forward, so it cannot advance by {delay!r}")
    return duration
