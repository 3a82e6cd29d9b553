"""Results from other threads, given to the loop in the same order on every run.

Real work takes no virtual time, so all jobs tie, and ties go by who came first. Each result
waits until the loop has nothing else to do. A job that outlasts the clock's patience may be
waiting for a later one, so it loses its place in the line.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from jsloop.host import Promise
from jsloop.kernel import Callback, Hold, Scheduler, monotonic
from jsloop.program import WakeUpTimer

T = TypeVar("T")

TURNS_PER_RESULT = 100  # on a loop that is never quiet


class _SettledByTheLoop(Future[Any]):
    """So the loop must not block to wait for it."""


class Results:
    def __init__(self, scheduler: Scheduler, patience: float) -> None:
        self._scheduler = scheduler
        self._patience = patience
        self._gives_up_at: float | None = None
        self._turns = 0
        self.line: OrderedDict[Callable[[], object], Future[Any]] = OrderedDict()

    def when_done(self, future: Future[Any], callback: Callback) -> Callable[[], object]:
        """Join the line, and return the key to that place."""
        if not self.line:
            self._gives_up_at, self._turns = None, 0
            self._scheduler.host.wake()
        deliver = partial(copy_context().run, callback, future)
        self.line[deliver] = future
        future.add_done_callback(lambda _: self._scheduler.call_from_any_thread(bool))  # a wake-up
        return deliver

    def run_in_executor(
        self, start: Callback, executor: Executor | None, function: Callback, *args: Any
    ) -> asyncio.Future[Any]:
        work: Future[Any] = Future()
        if executor is None:  # only the host can reach its default executor
            start(None, _fill, work, partial(function, *args))
        else:
            work = executor.submit(function, *args)
        result: Future[Any] = Future()
        place = self.when_done(work, lambda _: _fill(result, work.result))

        def withdraw(_: object) -> None:
            work.cancel()
            self.line.pop(place, None)

        result.add_done_callback(withdraw)
        return asyncio.wrap_future(result, loop=self._scheduler.loop)

    def in_turn(self, promise: Promise[T]) -> Promise[T]:
        settled = _SettledByTheLoop()
        promise.then(settled.set_result, settled.set_result)
        outcome, resolve, _ = Promise.with_resolvers()
        hold = Hold(self._scheduler, "result", in_flight=True)

        def deliver(_: object) -> None:
            hold.release()
            resolve(promise)

        self.when_done(settled, deliver)
        return outcome

    def count_turn(self) -> None:
        self._turns += 1
        if self._turns % TURNS_PER_RESULT == 0:
            self.deliver_next(blocking=True)

    def deliver_next(self, blocking: bool = False) -> bool:
        """Hand over the next result, if it is in. A busy loop has to stop and wait for it."""
        first = next(iter(self.line.values()))
        if not first.done():
            if self._gives_up_at is None:
                self._gives_up_at = monotonic() + self._patience
            remaining = self._gives_up_at - monotonic()
            if remaining <= 0:
                self._pass_over_the_slow()
            elif blocking and type(first) is not _SettledByTheLoop:
                concurrent.futures.wait([first], remaining)
            else:
                self._scheduler.service(WakeUpTimer).set(remaining)
            if not next(iter(self.line.values())).done():
                return False
        self._gives_up_at, self._turns = None, 0
        deliver, _ = self.line.popitem(last=False)
        deliver()
        self._scheduler.checkpoint()
        return True

    def _pass_over_the_slow(self) -> None:
        slow = next((count for count, each in enumerate(self.line.values()) if each.done()), 0)
        for _ in range(slow):
            deliver, future = self.line.popitem(last=False)
            future.add_done_callback(partial(self._deliver_out_of_turn, deliver))

    def _deliver_out_of_turn(self, deliver: Callable[[], object], _: object) -> None:
        self._scheduler.call_from_any_thread(deliver)


def _fill(future: Future[Any], function: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            result = function()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)
