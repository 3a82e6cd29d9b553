"""`compare`: checking what to measure, and measuring it on a loop of its own."""

import asyncio
import functools
import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, overload

from jsloop.host import Backend, loop_class
from jsloop.kernel import Delay, ModeName, milliseconds, name_of, require_callable
from jsloop.measure.comparison import Comparison
from jsloop.measure.contest import Contest
from jsloop.measure.environment import machine, versions
from jsloop.measure.rows import Row
from jsloop.measure.strategies import STRATEGIES, Workload
from jsloop.measure.sweep import Sweep
from jsloop.program import run

MOST_ITEMS = 10_000_000
LONGEST_BUDGET = 60_000  # ms


@overload
def compare[T](
    fn: Callable[[T], object], items: Iterable[T], *, sizes: None = None,
    strategies: Iterable[str] | None = None, rounds: int = 3, budget: Delay = 4,
    chunk_size: int | None = None, mode: ModeName = "node", backend: Backend | None = None,
    on_progress: Callable[[int, int, str], object] | None = None,
) -> Comparison: ...  # fmt: skip
@overload
def compare[T](
    fn: Callable[[T], object], items: Iterable[T], *, sizes: Iterable[int],
    strategies: Iterable[str] | None = None, rounds: int = 3, budget: Delay = 4,
    chunk_size: int | None = None, mode: ModeName = "node", backend: Backend | None = None,
    on_progress: Callable[[int, int, str], object] | None = None,
) -> Sweep: ...  # fmt: skip
def compare[T](
    fn: Callable[[T], object],
    items: Iterable[T],
    *,
    sizes: Iterable[int] | None = None,
    strategies: Iterable[str] | None = None,
    rounds: int = 3,
    budget: Delay = 4,
    chunk_size: int | None = None,
    mode: ModeName = "node",
    backend: Backend | None = None,
    on_progress: Callable[[int, int, str], object] | None = None,
) -> Comparison | Sweep:
    """Map `fn` over `items` in every way, and measure what each way does to the loop's requests.

    `fn` is called many times on each item. `blocking` always runs, as the baseline. Unless
    given, `chunk_size` is the number of items that take `budget` ms on average. With `sizes`,
    there is a comparison of the first so many items for each.
    `on_progress(done, total, strategy)` comes before each run.
    """
    require_callable("compare", fn)
    if on_progress is not None:
        require_callable("compare", on_progress)
    _require_count("rounds", rounds)
    if chunk_size is not None:
        _require_count("chunk_size", chunk_size)
    names, budget = choose(strategies), check_budget(budget)
    counts = None if sizes is None else check_sizes(sizes)
    everything = collect(items, sizes=counts)
    counts = counts or [len(everything)]
    steps, total = itertools.count(), len(counts) * (len(names) * rounds + 1)
    host: Any = loop_class(backend)
    conditions = {
        "budget_ms": budget,
        "mode": mode,
        "backend": host.backend,
        "machine": machine(),
        "versions": versions(),
    }

    def on_step(strategy: str) -> None:
        if on_progress is not None:
            on_progress(next(steps), total, strategy)

    def measure(count: int) -> Comparison:
        work, rows = Workload(fn, everything[:count], budget), [Row(name) for name in names]
        contest = Contest(work, rows, rounds, chunk_size, on_step)
        _hold(contest, mode, backend)
        return Comparison(
            name_of(fn), count, rounds, work.chunk_size, rows, contest.first_run, conditions
        )

    return measure(counts[0]) if sizes is None else Sweep(list(map(measure, counts)))


def _hold(contest: Contest, mode: ModeName, backend: Backend | None) -> None:
    hold = functools.partial(run, contest.hold, mode=mode, backend=backend)
    if asyncio._get_running_loop() is None:
        hold()
    else:  # a notebook's, say, which has to stand still so as not to disturb the figures
        with ThreadPoolExecutor(1, "jsloop-compare") as thread:
            try:
                thread.submit(hold).result()
            finally:
                contest.is_abandoned.set()


def choose(strategies: Iterable[str] | None) -> list[str]:
    if isinstance(strategies, str):
        strategies = [strategies]
    wanted = {"blocking", *(STRATEGIES if strategies is None else strategies)}
    if unknown := wanted - STRATEGIES.keys():
        raise ValueError(f"no strategy is called {min(unknown)!r}; use {', '.join(STRATEGIES)}")
    return [name for name in STRATEGIES if name in wanted]


def check_budget(budget: Delay) -> float:
    if isinstance(budget, bool) or not 0 < milliseconds(budget) <= LONGEST_BUDGET:
        raise ValueError(
            f"the budget must be above 0 and at most {LONGEST_BUDGET:,} ms, not {budget!r}"
        )
    return milliseconds(budget)


def check_sizes(sizes: Iterable[int]) -> list[int]:
    counts = list(sizes)
    if not counts:
        raise ValueError("there are no sizes to measure")
    for count in counts:
        _require_count("a size", count)
        if count > MOST_ITEMS:
            raise ValueError(f"a size must be at most {MOST_ITEMS:,}, not {count:,}")
    return sorted(set(counts))


def refuse_table(items: object) -> None:
    """A DataFrame can be iterated, but that gives its columns or their names."""
    if hasattr(items, "columns") and hasattr(items, "shape"):
        raise TypeError(
            f"the items are a {type(items).__name__}, and a loop over that goes through its "
            'columns. Give its rows, as with df.to_dict("records"), or one column, as df["name"]'
        )


def collect[T](items: Iterable[T], sizes: list[int] | None = None) -> list[T]:
    """The items as a list, since every run needs them all again."""
    refuse_table(items)
    collected = list(itertools.islice(items, max(sizes) if sizes else MOST_ITEMS + 1))
    if not collected:
        raise ValueError("there are no items to measure")
    if len(collected) > MOST_ITEMS:
        raise ValueError(f"there are more than {MOST_ITEMS:,} items; measure a part of them")
    if sizes and len(collected) < max(sizes):
        raise ValueError(f"a size of {max(sizes):,} needs more items than {len(collected):,}")
    return collected


def _require_count(name: str, count: object) -> None:
    if not (isinstance(count, int) and count > 0):
        raise ValueError(f"{name} must be a whole number above 0, not {count!r}")
