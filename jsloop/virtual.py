"""Virtual time: the same scheduler, on a clock that moves only when nothing can run."""

from __future__ import annotations

import itertools
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from jsloop.core.clock import MILLISECOND, NEVER, SECOND, Clock, Delay, nanoseconds
from jsloop.core.errors import Halt
from jsloop.core.holds import Hold, Resource
from jsloop.core.resources import describe_timer, resources_of
from jsloop.core.scheduler import Scheduler, current
from jsloop.core.threads import RealAlarm, other_threads
from jsloop.core.timers import Deadline
from jsloop.promises.promise import Promise, Resolvers

# Real seconds that time stands still for real work. That work may itself be waiting for a timer.
PATIENCE = 2.0
RUNAWAY_STEPS = 100_000
# A program that spins until the time changes would spin for ever, so for it time creeps.
SPINS_BEFORE_CREEP = 100_000
CREEP_PER_READ = MILLISECOND // 10
CREEP_PER_TURN = MILLISECOND // 100

_reads: ContextVar[tuple[int, int]] = ContextVar("jsloop.clock_reads", default=(-1, 0))


class ClockError(RuntimeError):
    """A virtual clock was asked to run timers that never end, or was never asked at all."""


class _Move(NamedTuple):
    steps: Iterator[None]  # yields whenever the loop has to run what has come due
    outcome: Resolvers[float]
    hold: Hold


class VirtualClock(Clock):
    """With `auto`, jumps ahead whenever the loop would sleep. The verbs move it by hand."""

    is_virtual = True

    def __init__(self, auto: bool = True) -> None:
        self.auto = auto
        self.now = lambda: self._time
        self._time = 0
        self._scheduler: Scheduler | None = None
        self._moves: deque[_Move] = deque()
        self._busy_turns = 0

    def tick(self, delay: Delay) -> Promise[float]:
        """Advance by `delay` ms, running each timer on the way at its own due time."""
        return self._move("tick", self._advance_by(nanoseconds(delay)))

    def next(self) -> Promise[float]:
        """Advance to the next timer or frame, and run what is due then."""
        return self._move("next", itertools.islice(self._advance_by(NEVER // 2, False), 1))

    def run_all(self, limit: int = RUNAWAY_STEPS) -> Promise[float]:
        """Advance until no timer is left, failing after `limit` steps."""
        return self._move("run_all", self._run_all(limit))

    def run_to_frame(self) -> Promise[float]:
        """Advance to the next frame's time."""
        return self._move("run_to_frame", self._run_to_frame())

    def jump(self, delay: Delay) -> Promise[float]:
        """Leap ahead as a machine does that slept: each overdue timer runs once, late."""
        return self._move("jump", self._jump(nanoseconds(delay)))

    def count_timers(self) -> int:
        """How many timers, immediates, frame and idle requests are pending, asyncio's included."""
        if self._scheduler is None:
            return 0
        scheduler = self._scheduler
        jobs = itertools.chain(scheduler.immediates, scheduler.tasks)
        queued = sum(getattr(job, "callback", None) is not None for job in jobs)
        queued += sum(getattr(job, "is_current", False) for job in scheduler.tasks)
        waiting = len(scheduler.frames.requests) + len(scheduler.idle.requests)
        return queued + waiting + sum(1 for _ in self._timers())

    def attach(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._moves.clear()
        self._real_work = _RealWork(scheduler)

    def is_in_use(self) -> bool:
        return self._scheduler is not None and not self._scheduler.loop.is_closed()

    def read(self) -> int:
        at, count = _reads.get()
        if at != self._time:
            count = 0
        elif count >= SPINS_BEFORE_CREEP:
            self._time += CREEP_PER_READ
        _reads.set((self._time, count + 1))
        return self._time

    def note_busy_turn(self) -> None:
        self._busy_turns += 1
        if self._busy_turns <= SPINS_BEFORE_CREEP:
            return
        if self._moves:
            self._busy_turns = 0
            self._finish_move(self._runaway(f"{SPINS_BEFORE_CREEP:,} turns without a pause"))
        elif self.auto:
            self._time += CREEP_PER_TURN

    def skip_wait(self) -> bool:
        scheduler = self._scheduler
        assert scheduler is not None
        self._busy_turns = 0
        due = scheduler.next_due()
        if due <= self._time:
            return True
        if self._moves:
            return self._real_work.lets_time_pass(0) and self._step()
        if due == NEVER:
            return False
        if self.auto or scheduler.is_closing:
            if not self._real_work.lets_time_pass(due - self._time):
                return False
            self._time = due
            return True
        if self._real_work.is_over():
            raise Halt(self._never_advanced())
        return False

    def _move(self, verb: str, steps: Iterator[None]) -> Promise[float]:
        scheduler = current()
        if scheduler is not self._scheduler:
            raise ClockError(
                f"clock.{verb}() was called on a loop that does not use this clock. "
                "Pass it in: jsloop.run(main, clock=clock)."
            )
        move = _Move(steps, Promise.with_resolvers(), Hold(scheduler, f"clock.{verb}"))
        self._moves.append(move)
        return move.outcome.promise

    def _step(self) -> bool:
        try:
            next(self._moves[0].steps)
        except StopIteration:
            self._finish_move(None)
        except ClockError as error:
            self._finish_move(error)
        return True

    def _finish_move(self, error: ClockError | None) -> None:
        _, (_, resolve, reject), hold = self._moves.popleft()
        hold.release()
        scheduler = current()
        resolve(scheduler.timestamp(self._time)) if error is None else reject(error)
        scheduler.checkpoint()

    def _advance_by(self, duration: int, to_the_end: bool = True) -> Iterator[None]:
        end = self._time + duration
        while (due := current().next_due()) <= end:
            self._time = due
            yield
        if to_the_end:
            self._time = max(self._time, end)

    def _run_all(self, limit: int) -> Iterator[None]:
        steps = self._advance_by(NEVER // 2, to_the_end=False)
        for _ in range(limit):
            if not self._has_timers_to_finish():
                return
            next(steps)
            yield
        if self._has_timers_to_finish():
            raise self._runaway(f"{limit:,} steps")

    def _run_to_frame(self) -> Iterator[None]:
        yield from self._advance_by(current().frames.upcoming() - self._time)

    def _jump(self, duration: int) -> Iterator[None]:
        self._time += duration
        yield

    def _timers(self) -> Iterator[Any]:
        assert self._scheduler is not None
        timers = self._scheduler.timers
        return (each for each in timers if not isinstance(each, Deadline) or each.keeps_alive)

    def _has_timers_to_finish(self) -> bool:
        """An unref'd interval is meant to go on for ever, so `run_all` does not wait for it."""
        scheduler = current()
        if scheduler.timers.referenced or scheduler.frames.requests or scheduler.idle.requests:
            return True
        return any(not timer.repeats for timer in self._timers())

    def _pending(self) -> str:
        assert self._scheduler is not None
        pending: list[Resource] = [
            resource
            for resource in itertools.islice(resources_of(self._scheduler), 20)
            if not resource.kind.startswith("clock.")
        ]
        unreferenced = (
            t for t in self._timers() if not isinstance(t, Deadline) and not t.has_ref()
        )
        pending += map(describe_timer, itertools.islice(unreferenced, 5))
        return "".join(f"\n  {resource}" for resource in pending)

    def _runaway(self, extent: str) -> ClockError:
        return ClockError(
            f"the clock gave up after {extent}: something keeps scheduling itself. "
            f"Clear it, or advance by a fixed time with tick(). Still pending:{self._pending()}"
        )

    def _never_advanced(self) -> ClockError:
        return ClockError(
            "everything is waiting, and nobody advances the manual clock. Call "
            f"`await clock.tick(ms)` before awaiting a timer's result. Waiting:{self._pending()}"
        )


class _RealWork:
    """Threads, files, requests, subprocesses and worker calls: what virtual time cannot skip."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._frozen_until: float | None = None
        self._stuck_at: tuple[int, float] | None = None
        self._threads = weakref.WeakKeyDictionary(dict.fromkeys(threading.enumerate(), 0.0))

    def lets_time_pass(self, duration: int) -> bool:
        """Not while work is in flight; after `PATIENCE`, at the rate of real time."""
        if not self._is_in_flight():
            self._frozen_until = None
            return not self._has_young_thread()
        now = time.monotonic()
        if self._frozen_until is None:
            self._frozen_until = now + PATIENCE
        remaining = self._frozen_until + duration / SECOND - now
        if remaining > 0:
            self._scheduler.service(RealAlarm).set(remaining)
            return False
        self._frozen_until += duration / SECOND
        return True

    def is_over(self) -> bool:
        """Whether nothing real is left that could wake a program whose clock stands still."""
        scheduler = self._scheduler
        if not (self._is_in_flight() or scheduler.host.watches_io or self._has_young_thread()):
            return True
        now, mark = time.monotonic(), scheduler.clock.now()
        if self._stuck_at is None or self._stuck_at[0] != mark:
            self._stuck_at = (mark, now)
        remaining = self._stuck_at[1] + PATIENCE * (5 if self._is_in_flight() else 1) - now
        scheduler.service(RealAlarm).set(max(remaining, 0))
        return remaining <= 0

    def _is_in_flight(self) -> bool:
        host = self._scheduler.host
        return bool(self._scheduler.in_flight) or (host.watches_io and host.runs_subprocess())

    def _has_young_thread(self) -> bool:
        """A bare thread does not say when its work is done, so it gets `PATIENCE` to end."""
        if threading.active_count() == 1:
            return False
        now = time.monotonic()
        bare = [each for each in other_threads() if not each.name.startswith("ThreadPoolExecutor")]
        if all(self._threads.setdefault(thread, now + PATIENCE) <= now for thread in bare):
            return False
        self._scheduler.service(RealAlarm).set(0.005)
        return True
