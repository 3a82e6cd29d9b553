"""A `map` that stops at a deadline, and costs little more than one that does not.

Reading the clock costs more than a cheap item does, so cheap items go in strides between readings.
They may turn dear in the middle of a stride. The watchdog then cuts it short.
"""

from __future__ import annotations

from collections.abc import Awaitable, Iterator
from inspect import isawaitable, isfunction
from itertools import islice
from types import GeneratorType
from typing import Any

from jsloop.kernel import IS_COMPILED, Callback, Scheduler, let_threads_run, monotonic_ns
from jsloop.platform.watchdog import Watchdog

STRIDE_TIME = 150_000  # ns that a stride should take
SINGLE_ITEMS = 100  # go one by one at the start, which spares a small job the watchdog's thread
ITEMS_PER_READ = 128  # of a virtual clock, which creeps when a program keeps reading it


def needs_await(result: object, plain_types: set[type]) -> bool:
    """Whether a mapped function's result is awaitable. If not, its type joins `plain_types`.

    Look there first, since this costs more than a cheap item does.
    """
    if isawaitable(result):
        return True
    if not isinstance(result, GeneratorType):  # of which some are awaitable and some are not
        plain_types.add(type(result))
    return False


class Strides:
    """`pending` is a result that has to be awaited before the next item is taken."""

    def __init__(self, fn: Callback, source: Iterator[Any], scheduler: Scheduler) -> None:
        self.fn = fn
        self.results: list[Any] = []
        self.pending: Awaitable[Any] | None = None
        self._source = source
        self._stride = 1
        self._plain_types: set[type] = set()
        self._usual_type: type | None = None  # one of those, which is quicker to test for
        # Compiled code that calls compiled code never stops to let the watchdog in.
        self._keeps_gil = IS_COMPILED and not isfunction(getattr(fn, "__func__", fn))
        self._clock = scheduler.clock
        # No thread can watch virtual time, so there every stride is one item.
        self._watchdog = None if scheduler.is_virtual else scheduler.service(Watchdog)

    def run_until(self, deadline: int) -> bool:
        """Map one item at least. Return whether the items have run out."""
        watchdog, is_watched, before = self._watchdog, False, self._now()
        try:
            while True:
                done = len(self.results)
                if watchdog and not is_watched and self._stride > 1 and done >= SINGLE_ITEMS:
                    is_watched = watchdog.watch(deadline, self._cut_short)
                stride = self._stride if is_watched else 1
                if self._take(stride):
                    return True
                now, taken = self._now(), len(self.results) - done
                self._stride = min(2 * stride, taken * STRIDE_TIME // (now - before + 1)) or 1
                if now >= deadline or self.pending is not None:
                    return False
                before = now
        finally:
            if watchdog is not None:
                watchdog.alarm = None

    async def await_pending(self) -> None:
        pending, self.pending = self.pending, None
        if pending is not None:
            self.results.append(await pending)

    def _take(self, count: int) -> bool:
        """Map up to `count` items, and stop early at a new type. Return whether they ran out."""
        fn, results = self.fn, self.results
        expected = len(results) + count
        # Not `map`, which takes a StopIteration out of `fn` for the end of the items.
        for item in islice(self._source, count):
            result = fn(item)
            if type(result) is not self._usual_type:
                if self._keeps_gil:
                    let_threads_run()
                if type(result) not in self._plain_types:
                    self._take_new_type(result)
                    return False
            results.append(result)
        return len(results) < expected

    def _take_new_type(self, result: Any) -> None:
        if needs_await(result, self._plain_types):
            self.pending = result
            return
        self.results.append(result)
        if self._usual_type is None and type(result) in self._plain_types and not self._keeps_gil:
            self._usual_type = type(result)

    def _cut_short(self) -> None:
        """From another thread. Making the next type look new adds no test to each item."""
        self._usual_type = None
        self._plain_types.clear()

    def _now(self) -> int:
        if self._watchdog is not None:
            return monotonic_ns()
        return self._clock.now() if len(self.results) % ITEMS_PER_READ else self._clock.read()
