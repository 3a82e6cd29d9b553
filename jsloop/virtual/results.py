"""Results of real work, given to the loop in the same order on every run.

Each waits in one line, by the virtual time at which it is due and then by who came first. Without
a seed, real work takes no virtual time. A job that outlasts the clock's patience may be waiting
for a later one, so it loses its place in the line.
"""

import asyncio
import concurrent.futures
import heapq
import itertools
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple

from jsloop.host import Promise
from jsloop.kernel import Callback, Hold, Scheduler, monotonic
from jsloop.program import WakeUpTimer
from jsloop.virtual.machine import Machine

TURNS_PER_RESULT = 100  # on a loop that is never quiet
WIDEST_LANE = 4  # so that a seed gives the same run with any number of processors
HEAD_START = 0.02  # seconds; under a seed, jobs that are shorter never overlap


class _SettledByTheLoop(Future[Any]):
    """So the loop must not block to wait for it."""


class Lane:
    """Workers that share their jobs. With one worker, no job overtakes another."""

    def __init__(self, workers: int) -> None:
        self._free_at = [0] * min(workers, WIDEST_LANE)

    def book(self, now: int, duration: int) -> int:
        end = max(now, self._free_at[0]) + duration
        heapq.heapreplace(self._free_at, end)
        return end


class _Place(NamedTuple):
    due: int
    number: int
    future: Future[Any]
    deliver: Callable[[], object]


class Results:
    def __init__(self, scheduler: Scheduler, patience: float, machine: Machine | None) -> None:
        self._scheduler = scheduler
        self._patience = patience
        self._machine = machine
        self._gives_up_at: float | None = None
        self._turns = 0
        self._numbers = itertools.count()
        self._heap: list[tuple[int, int]] = []  # also has those that have left the line
        self._lanes: weakref.WeakKeyDictionary[Executor, Lane] = weakref.WeakKeyDictionary()
        self._strangers = Lane(1)  # work of unknown origin may all come from one thread
        self.line: dict[int, _Place] = {}

    def when_done(
        self, future: Future[Any], callback: Callback, hold: Hold, lane: Lane | None = None
    ) -> Callable[[], object]:
        """Join the line, and return a function that leaves it."""
        scheduler = self._scheduler
        due = (lane or self._strangers).book(scheduler.clock.now(), self._duration())
        future.add_done_callback(lambda _: scheduler.call_from_any_thread(hold.land))
        return self._join(due, future, partial(callback, future))

    def after_a_while(self, callback: Callable[[], object]) -> None:
        if duration := self._duration():
            self._join(self._scheduler.clock.now() + duration, _finished(), callback)
        else:
            callback()

    def when_quiet(self, callback: Callable[[], object]) -> None:
        self._join(self._scheduler.clock.now() + self._duration(), _finished(), callback)

    def run_in_executor(
        self, executor: Executor, hold: Hold, function: Callback, *args: Any
    ) -> asyncio.Future[Any]:
        work = executor.submit(function, *args)
        if self._machine is not None:
            concurrent.futures.wait([work], HEAD_START)
        if executor not in self._lanes:
            self._lanes[executor] = Lane(getattr(executor, "_max_workers", 1))
        result: Future[Any] = Future()
        leave = self.when_done(work, partial(_copy, result), hold, self._lanes[executor])

        def withdraw(_: object) -> None:
            work.cancel()
            leave()

        result.add_done_callback(withdraw)
        return asyncio.wrap_future(result, loop=self._scheduler.loop)

    def in_turn[T](self, promise: Promise[T], lane: Lane | None = None) -> Promise[T]:
        settled = _SettledByTheLoop()
        promise.then(settled.set_result, settled.set_result)
        outcome, resolve, _ = Promise.with_resolvers()
        hold = Hold(self._scheduler, "result", in_flight=True)

        def deliver(_: object) -> None:
            hold.release()
            resolve(promise)

        self.when_done(settled, deliver, hold, lane)
        return outcome

    async def await_in_turn[T](self, work: Awaitable[T], hold: Hold) -> T:
        """For work that runs in a task of this loop, and shares no lane."""
        ended, turn = _SettledByTheLoop(), asyncio.Event()
        leave = self.when_done(ended, lambda _: turn.set(), hold, Lane(1))
        try:
            try:
                result = await work
            except Exception:
                ended.set_result(None)
                await turn.wait()
                raise
            ended.set_result(None)
            await turn.wait()
            return result
        finally:
            leave()

    def first(self) -> _Place:
        while self._heap[0][1] not in self.line:
            heapq.heappop(self._heap)
        return self.line[self._heap[0][1]]

    def count_turn(self) -> None:
        """A busy loop stops and waits for what is overdue, and now and then for the next."""
        self._turns += 1
        now, first = self._scheduler.clock.now(), self.first()
        is_overdue = self._machine is not None and first.due < now
        if self._turns % TURNS_PER_RESULT == 0 or (
            is_overdue and type(first.future) is not _SettledByTheLoop
        ):
            self.deliver_next(blocking=True)

    def deliver_next(self, blocking: bool = False) -> bool:
        """Hand over the next result, if it is in."""
        future = self.first().future
        if not future.done():
            if self._gives_up_at is None:
                self._gives_up_at = monotonic() + self._patience
            remaining = self._gives_up_at - monotonic()
            if remaining <= 0:
                self._pass_over_the_slow()
            elif blocking and type(future) is not _SettledByTheLoop:
                concurrent.futures.wait([future], remaining)
            else:
                self._scheduler.service(WakeUpTimer).set(remaining)
            if not self.first().future.done():
                return False
        self._gives_up_at, self._turns = None, 0
        self.line.pop(self.first().number).deliver()
        self._scheduler.checkpoint()
        return True

    def _duration(self) -> int:
        duration = 0 if self._machine is None else self._machine.duration()
        if duration and self._scheduler.hooks is not None:
            self._scheduler.hooks.held_up("slow work", duration)
        return duration

    def _join(self, due: int, future: Future[Any], callback: Callback) -> Callable[[], object]:
        if not self.line:
            self._gives_up_at, self._turns = None, 0
            self._heap.clear()
            self._scheduler.host.wake()
        number = next(self._numbers)
        self.line[number] = _Place(due, number, future, partial(copy_context().run, callback))
        heapq.heappush(self._heap, (due, number))
        return partial(self.line.pop, number, None)

    def _pass_over_the_slow(self) -> None:
        if any(place.future.done() for place in self.line.values()):
            while not (place := self.first()).future.done():
                del self.line[place.number]
                place.future.add_done_callback(partial(self._deliver_out_of_turn, place.deliver))

    def _deliver_out_of_turn(self, deliver: Callable[[], object], _: object) -> None:
        self._scheduler.call_from_any_thread(deliver)


def _finished() -> Future[Any]:
    future = _SettledByTheLoop()
    future.set_result(None)
    return future


def _copy(target: Future[Any], source: Future[Any]) -> None:
    if source.cancelled():
        target.cancel()
    elif target.set_running_or_notify_cancel():
        error = source.exception()
        target.set_result(source.result()) if error is None else target.set_exception(error)
