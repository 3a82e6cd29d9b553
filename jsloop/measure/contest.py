"""One workload under every strategy, measured in turns."""

import asyncio
import dataclasses
import gc
import reprlib
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from operator import length_hint
from typing import Any

from jsloop.kernel import name_of
from jsloop.measure.rows import Difference, Row
from jsloop.measure.strategies import STRATEGIES, Workload
from jsloop.measure.trial import Trial, run_trial
from jsloop.platform.chunks import map_chunked
from jsloop.platform.strides import needs_await
from jsloop.virtual.equality import same_results

WARM_UP_CHUNKS = 4


class Contest:
    """`on_step` is told what comes next: the warm-up, and then each run's strategy."""

    def __init__(
        self,
        work: Workload,
        rows: list[Row],
        rounds: int,
        chunk_size: int | None,
        on_step: Callable[[str], object],
    ) -> None:
        self._work = work
        self._chunk_size = chunk_size
        self._on_step = on_step
        self._rows = rows
        # The strategies take turns, so that a noisy spell on the machine hits them all alike.
        self._turns = rows * rounds
        self._expected: list[Any] = []
        self.first_run: Trial | None = None
        self.is_abandoned = threading.Event()

    async def hold(self) -> None:
        async with AsyncExitStack() as stack:
            self._on_step("warming up")
            await self._run_first()
            await self._attempt(self._rows[0], self._calibrate())
            for row in self._rows:
                await self._attempt(row, self._warm_up(row, stack))
            # Or the collector would go through our copies, and add stalls that are not the work's.
            # But `unfreeze` takes everything, so a program that has frozen its own is left alone.
            if not gc.get_freeze_count():
                gc.collect()
                gc.freeze()
                stack.callback(gc.unfreeze)
            for row in self._turns:
                self._on_step(row.strategy)
                if row.error is None and not self.is_abandoned.is_set():
                    await self._attempt(row, self._measure(row))
        if not self._rows[0].same_results:  # blocking differs from itself
            for row in self._rows:
                row.same_results = row.difference = None

    async def _run_first(self) -> None:
        """In slices, which tells a slow first item from items that are all slow at first."""
        fn, items, budget = self._work.fn, self._work.items, self._work.budget
        rest = iter(items)
        try:
            self.first_run, self._expected = await run_trial(lambda: map_chunked(fn, rest, budget))
        except Exception as error:
            index = len(items) - length_hint(rest) - 1
            error.add_note(f"Raised by {name_of(fn)} on item {index}: {reprlib.repr(items[index])}")
            raise

    async def _calibrate(self) -> None:
        work, start = self._work, time.perf_counter()
        plain_types: set[type] = set()
        for item in work.items:
            result = work.fn(item)
            if type(result) not in plain_types and needs_await(result, plain_types):
                work.gives_awaitables = True
                await result
        items_per_ms = len(work.items) / max(1000 * (time.perf_counter() - start), 1e-6)
        fitting = min(max(1, round(items_per_ms * work.budget)), len(work.items))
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
        if row.difference is None:
            row.difference = _first_difference(self._work.items, self._expected, results)
            row.same_results = row.difference is None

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
            row.trials, row.startup_ms, row.same_results, row.difference = [], None, None, None
            row.error = f"{type(error).__name__}: {error}"


def _first_difference(items: list[Any], expected: list[Any], got: list[Any]) -> Difference | None:
    if not same_results(got, expected):
        for index, values in enumerate(zip(items, expected, got, strict=True)):
            if not same_results([values[1]], [values[2]]):
                return Difference(index, *map(reprlib.repr, values))
    return None
