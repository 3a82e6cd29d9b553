"""Map a function over items in nine ways, and measure what each does to the event loop.

Without arguments it measures a sample workload, which parses lines of JSON.
"""

import argparse
import importlib.util
import itertools
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from jsloop.kernel import hide_our_frames
from jsloop.measure import sample
from jsloop.measure.baseline import Baseline, load_baselines
from jsloop.measure.compare import (
    MOST_ITEMS,
    check_budget,
    check_sizes,
    choose,
    collect,
    compare,
    refuse_table,
)
from jsloop.measure.comparison import Comparison
from jsloop.measure.loading import load_function, load_items
from jsloop.measure.rows import count_of
from jsloop.measure.strategies import STRATEGIES
from jsloop.measure.sweep import Sweep
from jsloop.measure.table import lay_out, lay_out_sweep
from jsloop.program.script import UsageError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("function", nargs="?", metavar="FILE.py:FUNCTION", help="or MODULE:FUNCTION; takes an item")
    add(
        "--items",
        metavar="FILE.py:NAME",
        help="an iterable, or a function that returns one; or a text file, for its lines",
    )
    amount = parser.add_mutually_exclusive_group().add_argument
    amount("--limit", type=_count, metavar="N", help="measure only the first N items")
    amount("--sizes", type=_counts, metavar="N,N", help="measure the first N items, for each N")
    add("--strategies", metavar="A,B", help=f"any of {', '.join(STRATEGIES)} (default: all)")
    add("--rounds", type=_count, default=3, metavar="N", help="runs of each (default: 3)")
    add("--budget", type=float, default=4, metavar="MS", help="a slice's length (default: 4)")
    add(
        "--chunk-size", type=_count, metavar="N", help="items per chunk (default: a budget's worth)"
    )
    add("--mode", choices=["node", "browser"], default="node", help="whose order (default: node)")
    add("--backend", choices=["uvloop", "asyncio"], help="the host loop (default: uvloop)")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--plot", type=Path, metavar="FILE", help="draw the results as PNG, SVG or PDF")
    add(
        "--max-stall",
        type=_duration,
        metavar="MS",
        help="exit with 1 if the recommended strategy stalls the loop for longer",
    )
    add(
        "--baseline",
        type=Path,
        metavar="FILE.json",
        help="exit with 1 if it has got worse since this output of --json",
    )


def execute(options: argparse.Namespace) -> int:
    if (options.function is None) != (options.items is None):
        raise UsageError("give both a function and its items: work.py:parse --items work.py:lines")
    with _as_usage_error(ValueError):
        strategies = choose(options.strategies and options.strategies.replace(",", " ").split())
        check_budget(options.budget)
        sizes = options.sizes and check_sizes(options.sizes)
        baselines = load_baselines(options.baseline) if options.baseline else []
    if len(baselines) > 1 and not sizes and not options.limit:
        sizes = [baseline.item_count for baseline in baselines]
    _check_baselines(baselines, sizes or [options.limit])
    if options.plot is not None:
        _check_plot(options.plot)
    try:
        with _output_to_stderr() if options.json else nullcontext():
            result = _measure(options, strategies, sizes, baselines)
    except UsageError:
        raise
    except Exception as error:
        sys.excepthook(type(error), hide_our_frames(error), error.__traceback__)
        return 1
    _show(result, options)
    comparisons = result.comparisons if isinstance(result, Sweep) else [result]
    by_size = {baseline.item_count: baseline for baseline in baselines}
    if len(comparisons) == len(baselines) == 1:  # the data may have grown since
        by_size = {comparisons[0].item_count: baselines[0]}
    failures = [
        f"Failed on {count_of(each.item_count)}: {failure}"
        for each in comparisons
        for failure in _failures(each, options.max_stall, by_size.get(each.item_count))
    ]
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


def _measure(
    options: argparse.Namespace,
    strategies: list[str],
    sizes: list[int] | None,
    baselines: list[Baseline],
) -> Comparison | Sweep:
    count = max(sizes) if sizes else options.limit and min(options.limit, MOST_ITEMS + 1)
    source: Iterable[Any]
    if options.function is None:
        count = count or (baselines[0].item_count if baselines else None)
        fn, source = sample.order_total, sample.orders(count)
    else:
        fn, source = load_function(options.function), load_items(options.items)
    with _as_usage_error(TypeError):
        refuse_table(source)
    items = list(itertools.islice(source, count or MOST_ITEMS + 1))
    with _as_usage_error(ValueError):
        items = collect(items, sizes)
    with _progress_bar() as on_progress:
        return compare(
            fn,
            items,
            sizes=sizes,
            strategies=strategies,
            rounds=options.rounds,
            budget=options.budget,
            chunk_size=options.chunk_size,
            mode=options.mode,
            backend=options.backend,
            on_progress=on_progress,
        )


def _show(result: Comparison | Sweep, options: argparse.Namespace) -> None:
    if options.json:
        print(json.dumps(result.to_dict(), indent=2), flush=True)
    else:
        console = Console()
        plain = console.options.ascii_only
        console.print(
            lay_out_sweep(result, plain) if isinstance(result, Sweep) else lay_out(result, plain)
        )
    if options.plot is not None:
        with _as_usage_error(OSError):
            result.plot(options.plot)


def _check_baselines(baselines: list[Baseline], sizes: list[int]) -> None:
    """Where there are several sizes, each is held against the same one in the baseline."""
    known = [baseline.item_count for baseline in baselines]
    if known and max(len(known), len(sizes)) > 1 and not set(known) & set(sizes):
        listed = ",".join(map(str, known))
        raise UsageError(f"the baseline has none of these sizes, but only {listed}")


def _failures(
    comparison: Comparison, max_stall: float | None, baseline: Baseline | None
) -> Iterator[str]:
    name = comparison.recommended
    stall = comparison[name].typical().longest_stall
    if max_stall is not None and stall > max_stall:
        yield f"{name} stalls the loop for {stall:,.2f} ms, and --max-stall is {max_stall:g}"
    if baseline is not None:
        if differences := "; ".join(baseline.differences(comparison)):
            print(f"The baseline was measured differently: {differences}", file=sys.stderr)
        yield from baseline.regressions(comparison)


def _check_plot(path: Path) -> None:
    """Find out now, and not after all the measuring."""
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib: pip install 'jsloop[plot]'")
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"the plot's name must end in .png, .svg or .pdf, not {str(path)!r}")
    if not path.parent.is_dir():
        raise UsageError(f"there is no folder {str(path.parent)!r} to save the plot in")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def _counts(text: str) -> list[int]:
    return [_count(each.strip()) for each in text.split(",")]


def _duration(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number of milliseconds above 0, not {text!r}")


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    console = Console(stderr=True)
    # Drawn between runs only: a thread that redrew it would show up in the figures.
    with Progress(
        TextColumn("{task.description:<10}"), BarColumn(), TimeRemainingColumn(), console=console,
        auto_refresh=False, transient=True, redirect_stdout=False, disable=not console.is_terminal,
    ) as bar:  # fmt: skip
        task = bar.add_task("")
        yield lambda done, total, strategy: bar.update(
            task, completed=done, total=total, description=strategy, refresh=True
        )


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep what the user's code prints, in workers too, out of the JSON."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def _as_usage_error(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise UsageError(str(error)) from None
