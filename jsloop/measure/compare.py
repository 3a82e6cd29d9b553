"""`compare`: one workload under every strategy, measured in turns on a loop of its own."""

from __future__ import annotations

import asyncio
import dataclasses
import functools
import gc
import itertools
import reprlib
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from jsloop.host import Backend
from jsloop.kernel import Delay, ModeName, is_async, milliseconds, name_of, require_callable
from jsloop.measure.comparison import Comparison, Row
from jsloop.measure.strategies import STRATEGIES, Workload
from jsloop.measure.trial import run_trial
from jsloop.program import run
from jsloop.virtual.equality import same_results

T = TypeVar("T")

MOST_ITEMS = 10_000_000
WARM_UP_CHUNKS = 4


def compare(
    fn: Callable[[T], object],
    items: Iterable[T],
    *,
    strategies: Iterable[str] | None = None,
    rounds: int = 3,
    budget: Delay = 4,
    chunk_size: int | None = None,
    mode: ModeName = "node",
    backend: Backend | None = None,
    on_progress: Callable[[int, int, str], object] | None = None,
) -> Comparison:
    """Map `fn` over `items` in every way, and measure what each way does to the loop.

    `fn` is called many times on each item. `blocking` always runs, as the baseline. Unless
    given, `chunk_size` is the number of items that take `budget` ms on average.
    `on_progress(done, total, strategy)` comes before each run.
    """
    require_callable("compare", fn)
    if is_async(fn):
        raise TypeError(f"compare() measures plain functions, and {name_of(fn)} is an async one")
    _require_count("rounds", rounds)
    if chunk_size is not None:
        _require_count("chunk_size", chunk_size)
    rows = [Row(name) for name in choose(strategies)]
    work = Workload(fn, collect(items), milliseconds(budget))
    contest = _Contest(work, rows, rounds, chunk_size, on_progress)
    measure = functools.partial(run, contest.hold, mode=mode, backend=backend)
    if asyncio._get_running_loop() is None:
        measure()
    else:  # a notebook's, say, which has to stand still so as not to disturb the figures
        with ThreadPoolExecutor(1, "jsloop-compare") as thread:
            try:
                thread.submit(measure).result()
            finally:
                contest.is_abandoned.set()
    return Comparison(name_of(fn), len(work.items), rounds, work.chunk_size, rows)


def choose(strategies: Iterable[str] | None) -> list[str]:
    if isinstance(strategies, str):
        strategies = [strategies]
    wanted = {"blocking", *(STRATEGIES if strategies is None else strategies)}
    if unknown := wanted - STRATEGIES.keys():
        raise ValueError(f"no strategy is called {min(unknown)!r}; use {', '.join(STRATEGIES)}")
    return [name for name in STRATEGIES if name in wanted]


def collect(items: Iterable[T]) -> list[T]:
    """The items as a list, since every run needs them all again."""
    collected = list(itertools.islice(items, MOST_ITEMS + 1))
    if not collected:
        raise ValueError("there are no items to measure")
    if len(collected) > MOST_ITEMS:
        raise ValueError(f"there are more than {MOST_ITEMS:,} items; measure a part of them")
    return collected


def _require_count(name: str, count: object) -> None:
    if not (isinstance(count, int) and count > 0):
        raise ValueError(f"{name} must be a whole number above 0, not {count!r}")


class _Contest:
    def __init__(
        self,
        work: Workload,
        rows: list[Row],
        rounds: int,
        chunk_size: int | None,
        on_progress: Callable[[int, int, str], object] | None,
    ) -> None:
        self._work = work
        self._chunk_size = chunk_size
        self._on_progress = on_progress
        self._rows = rows
        # The strategies take turns, so that a noisy spell on the machine hits them all alike.
        self._turns = rows * rounds
        self._expected: list[Any] = []
        self.is_abandoned = threading.Event()

    async def hold(self) -> None:
        async with AsyncExitStack() as stack:
            self._tell(0, "warming up")
            self._calibrate()
            for row in self._rows:
                await self._attempt(row, self._warm_up(row, stack))
            # Or the collector would go through our copies, and add stalls that are not the work's.
            gc.collect()
            gc.freeze()
            stack.callback(gc.unfreeze)
            for done, row in enumerate(self._turns, 1):
                self._tell(done, row.strategy)
                if row.error is None and not self.is_abandoned.is_set():
                    await self._attempt(row, self._measure(row))
        if not self._rows[0].same_results:  # blocking differs from itself
            for row in self._rows:
                row.same_results = None

    def _calibrate(self) -> None:
        work, results = self._work, self._expected
        fn, start = work.fn, time.perf_counter()
        try:
            for item in work.items:
                results.append(fn(item))
        except Exception as error:
            error.add_note(f"Raised by {name_of(fn)} on item {len(results)}: {reprlib.repr(item)}")
            raise
        items_per_ms = len(results) / max(1000 * (time.perf_counter() - start), 1e-6)
        fitting = min(max(1, round(items_per_ms * work.budget)), len(results))
        work.chunk_size = self._chunk_size or fitting

    async def _warm_up(self, row: Row, stack: AsyncExitStack) -> None:
        work = self._work
        if row.strategy == "workers":
            from jsloop.workers.pool import WorkerPool

            start = time.perf_counter()
            work.pool = pool = await stack.enter_async_context(WorkerPool())
            await asyncio.gather(*(pool.run(callable, work.fn) for _ in range(pool.size)))
            row.startup_ms = 1000 * (time.perf_counter() - start)
        sample = work.items[: WARM_UP_CHUNKS * work.chunk_size]
        await STRATEGIES[row.strategy].run(dataclasses.replace(work, items=sample))

    async def _measure(self, row: Row) -> None:
        trial, results = await run_trial(lambda: STRATEGIES[row.strategy].run(self._work))
        row.trials.append(trial)
        row.same_results = row.same_results is not False and same_results(results, self._expected)

    async def _attempt(self, row: Row, step: Awaitable[None]) -> None:
        try:
            await step
        except Exception as error:
            if not STRATEGIES[row.strategy].leaves_the_loop:
                error.add_note(
                    f"Raised by {name_of(self._work.fn)} on an item that it had taken before. "
                    "compare() calls it many times, so it must leave its items as they are."
                )
                raise
            row.trials, row.startup_ms, row.same_results = [], None, None
            row.error = f"{type(error).__name__}: {error}"

    def _tell(self, done: int, strategy: str) -> None:
        if self._on_progress is not None:
            self._on_progress(done, len(self._turns) + 1, strategy)
