import asyncio
import gc
import itertools
import threading
import time

import pytest

import jsloop
from jsloop import compare
from jsloop.measure.comparison import Comparison, Row
from jsloop.measure.trial import Trial
from jsloop.virtual.equality import same_results

from support import in_both_modes

ALL = ["blocking", "timeout", "immediate", "frame", "idle", "yield", "budget", "thread", "workers"]


@in_both_modes
def test_every_strategy_runs_and_gives_the_same_results(backend, mode, log):
    comparison = compare(
        lambda x: x * 2, iter(range(50)), rounds=2, chunk_size=20, mode=mode, backend=backend,
        on_progress=lambda *step: log(step),
    )  # fmt: skip
    assert [(row.strategy, row.error, row.same_results) for row in comparison.rows] == [
        (name, None, True) for name in ALL
    ]
    for row in comparison.rows:
        assert len(row.trials) == 2
        assert row.total_range_ms[0] <= row.total_ms <= row.total_range_ms[1]
        assert (row.startup_ms is not None) == (row.strategy == "workers")
    assert log == [(done, 19, name) for done, name in enumerate(["warming up", *ALL, *ALL])]


def test_blocking_is_one_stall_and_slices_let_frames_through():
    comparison = compare(time.sleep, [0.005] * 12, strategies=["budget"], rounds=1)
    blocking, budget = (row.typical() for row in comparison.rows)
    assert blocking.longest_stall >= 60
    assert blocking.dropped_frames >= 2
    assert len(budget.stalls) >= 12
    assert len(budget.frames) >= 2
    assert comparison.chunk_size == 1


def test_items_that_cannot_be_cloned_stop_only_the_workers():
    locks = [threading.Lock()]
    comparison = compare(lambda lock: lock.locked(), locks, strategies=ALL[-2:], rounds=1)
    assert comparison["thread"].same_results
    assert comparison["workers"].total_ms is None
    assert "workers could not run. DataCloneError" in str(comparison)


def test_work_that_is_tied_to_its_thread_is_shown_with_its_reason():
    home = threading.local()
    home.value = 1
    comparison = compare(lambda _: home.value, [1], strategies="thread", rounds=1)
    assert comparison["thread"].error.startswith("AttributeError")
    assert comparison.recommended == "blocking"


def test_a_strategy_with_other_results_is_pointed_out():
    comparison = compare(lambda _: threading.get_ident(), [1], strategies="thread", rounds=1)
    assert [row.same_results for row in comparison.rows] == [True, False]
    assert "other results than a plain loop: thread" in str(comparison)


def test_results_that_always_vary_are_nobodys_fault():
    comparison = compare(next, [itertools.count()], strategies="budget", rounds=1)
    assert [row.same_results for row in comparison.rows] == [None, None]
    assert "not checked" in str(comparison)


def test_results_without_a_useful_equals_are_compared_by_content():
    numpy = pytest.importorskip("numpy")

    class Point:
        def __init__(self, x):
            self.x = x

    for make in (Point, numpy.arange, lambda n: [float("nan"), n], lambda n: {"a": numpy.ones(n)}):
        assert same_results([make(3)], [make(3)])
        assert not same_results([make(3)], [make(4)])
    assert not same_results([1], [1, 2])


def test_the_order_of_a_set_inside_a_result_does_not_count():
    class Words:
        def __init__(self, *numbers):
            self.numbers = set(numbers)

    assert list(Words(0, 8).numbers) != list(Words(8, 0).numbers)
    assert same_results([Words(0, 8)], [Words(8, 0)])
    assert not same_results([Words(0, 8)], [Words(0, 9)])


def test_an_error_in_the_function_names_the_item():
    with pytest.raises(ValueError, match="invalid literal") as caught:
        compare(int, ["1", "x"])
    assert caught.value.__notes__ == ["Raised by int on item 1: 'x'"]


def test_a_function_that_uses_up_its_items_is_told_so():
    with pytest.raises(IndexError, match="must leave its items as they are"):
        compare(list.pop, [[1]])


@pytest.mark.parametrize("start", [jsloop.run, asyncio.run])
def test_works_while_a_loop_is_running(start):
    async def main():
        return compare(abs, [-1], strategies=["budget"], rounds=1)

    assert start(main())["budget"].same_results


def test_nothing_is_left_behind():
    threads = set(threading.enumerate())
    compare(abs, [1], strategies=ALL[-2:], rounds=1)
    assert set(threading.enumerate()) <= threads
    assert gc.get_freeze_count() == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"fn": 5}, TypeError, "needs a function"),
        ({"fn": asyncio.sleep}, TypeError, "sleep is an async one"),
        ({"items": []}, ValueError, "no items"),
        ({"items": itertools.repeat(1)}, ValueError, "more than 10,000,000 items"),
        ({"rounds": 0}, ValueError, "rounds must be"),
        ({"chunk_size": 1.5}, ValueError, "chunk_size must be"),
        ({"strategies": ["threads"]}, ValueError, "no strategy is called 'threads'"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        compare(**{"fn": abs, "items": [1], **arguments})


def made_up(**figures):
    """A comparison from each strategy's total and longest stall."""
    rows = [
        Row(name, [Trial(total, stall, stall, 0, [(0, stall)], [])], same_results=True)
        for name, (total, stall) in figures.items()
    ]
    return Comparison("parse", 100, 1, 10, rows)


@pytest.mark.parametrize(
    ("figures", "recommended"),
    [
        ({"blocking": (9, 9), "budget": (9, 4)}, "blocking"),
        ({"blocking": (30, 30), "budget": (31, 4)}, "budget"),
        ({"budget": (510, 4), "immediate": (300, 4), "workers": (480, 2)}, "budget"),
        ({"budget": (510, 4), "thread": (520, 6), "workers": (260, 2)}, "workers"),
        ({"budget": (510, 100), "thread": (520, 6), "workers": (500, 2)}, "thread"),
        ({"budget": (510, 100), "thread": (520, 100), "workers": (900, 2)}, "workers"),
        ({"budget": (510, 40), "workers": (510, 2)}, "workers"),
        ({"budget": (510, 40), "workers": (510, 20)}, "budget"),
        ({"frame": (2000, 4), "timeout": (600, 4)}, "timeout"),
    ],
)
def test_the_advice_is_the_simplest_strategy_that_does_well(figures, recommended):
    assert made_up(**{"blocking": (500, 500), **figures}).recommended == recommended


def test_the_advice_gives_its_figures():
    comparison = made_up(blocking=(1500, 1500), budget=(1510, 4.25), workers=(800, 2))
    comparison["workers"].startup_ms = 90
    assert comparison.advice == (
        "Use a WorkerPool: the longest stall falls from 1,500 ms to 2.0 ms, and the job takes "
        "800 ms instead of 1,500 ms, once the workers have started (90 ms)."
    )


def test_a_strategy_with_other_results_is_never_advised():
    comparison = made_up(blocking=(500, 500), budget=(510, 4), workers=(100, 2))
    comparison["workers"].same_results = False
    assert comparison.recommended == "budget"


def test_when_nothing_helps_the_advice_says_so():
    assert "smaller items" in made_up(blocking=(500, 500), budget=(510, 250)).advice


def test_the_table_has_bars_in_proportion():
    lines = str(made_up(blocking=(500, 500), frame=(1000, 125))).splitlines()
    assert [line.split() for line in lines if "█" in line] == [
        ["blocking", "500", "█" * 6, "500", "█" * 12, "500", "0"],
        ["frame", "1,000", "█" * 12, "125", "█" * 3, "125", "0"],
    ]


def test_a_functions_name_stays_text(tmp_path):
    pytest.importorskip("matplotlib")
    comparison = made_up(blocking=(500, 500), budget=(510, 4))
    comparison.function = r"[/bold]$\nosuch$"
    comparison.plot(tmp_path / "plot.svg")
    assert comparison.function in str(comparison)
    assert comparison.function in (tmp_path / "plot.svg").read_text("utf-8")
