import asyncio
import functools
import gc
import itertools
import threading
import time
from types import SimpleNamespace

import pytest

import jsloop
from jsloop import compare
from jsloop.virtual.equality import same_results

from support import in_both_modes, spin

ALL = ["blocking", "timeout", "immediate", "frame", "idle", "yield", "budget", "thread", "workers"]
NAN = float("nan")


@pytest.mark.slow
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


@pytest.mark.slow
def test_items_that_cannot_be_cloned_stop_only_the_workers():
    locks = [threading.Lock()]
    comparison = compare(lambda lock: lock.locked(), locks, strategies=ALL[-2:], rounds=1)
    assert comparison["thread"].same_results
    assert comparison["workers"].total_ms is None
    assert "workers is ruled out: it could not run. DataCloneError" in comparison.advice


def test_work_that_is_tied_to_its_thread_is_shown_with_its_reason():
    home = threading.local()
    home.value = 1
    comparison = compare(lambda _: home.value, [1], strategies="thread", rounds=1)
    assert comparison["thread"].error.startswith("AttributeError")
    assert comparison.recommended == "blocking"


def test_a_strategy_with_other_results_is_pointed_out():
    def where(item):
        return item == "a" or threading.current_thread() is home

    home = threading.current_thread()
    comparison = compare(where, "abc", strategies="thread", rounds=1)
    assert (
        "thread is ruled out: for item 1, 'b', it gave False where a plain loop gave True."
        in comparison.advice
    )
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


@pytest.mark.slow
def test_nothing_is_left_behind():
    threads, frozen = set(threading.enumerate()), gc.get_freeze_count()
    compare(abs, [1], strategies=ALL[-2:], rounds=1)
    assert set(threading.enumerate()) <= threads
    assert gc.get_freeze_count() == frozen


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"fn": 5}, TypeError, "needs a function"),
        ({"items": SimpleNamespace(columns=["a"], shape=(1, 1))}, TypeError, "Give its rows"),
        *[
            ({"budget": bad}, ValueError, "budget must be")
            for bad in (0, -1, NAN, 1e99, None, True)
        ],
        ({"budget": "4"}, TypeError, "number of milliseconds"),
        ({"sizes": []}, ValueError, "no sizes"),
        ({"sizes": [0]}, ValueError, "a size must be"),
        ({"sizes": [1, 2]}, ValueError, "a size of 2 needs more items than 1"),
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


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda fn: fn, lambda fn: lambda x: fn(x) if x % 2 else 2 * x])
def test_every_strategy_awaits_what_the_function_gives(wrap):
    async def double(x):
        await asyncio.sleep(0)
        return await jsloop.sleep(0, 2 * x)

    comparison = compare(wrap(double), range(4), rounds=1)
    assert [(row.error, row.same_results) for row in comparison.rows] == [(None, True)] * len(ALL)


def test_an_error_in_an_async_function_names_the_item():
    async def parse(text):
        await asyncio.sleep(0)
        return int(text)

    with pytest.raises(ValueError, match="invalid literal") as caught:
        compare(parse, ["1", "x", "3"])
    assert caught.value.__notes__[-1].endswith("parse on item 1: 'x'")


@pytest.mark.slow
def test_a_request_waits_for_a_chunk_at_each_step_but_for_one_slice(backend):
    comparison = compare(
        time.sleep, [0.01] * 24, strategies=["immediate", "budget"], rounds=1, backend=backend
    )
    blocking, immediate, budget = comparison.rows
    assert blocking.p95_latency_ms >= 200
    assert immediate.p50_latency_ms >= 70
    assert budget.p50_latency_ms < immediate.p50_latency_ms / 2


@pytest.mark.slow
def test_a_cached_function_is_not_left_as_it_is():
    comparison = compare(
        functools.cache(spin), [3 + n / 100 for n in range(50)], strategies="budget"
    )
    assert comparison.first_run.total >= 150
    assert comparison.recommended == "budget"
    assert "The first run was far slower" in comparison.advice


def test_what_the_program_has_frozen_stays_so_and_nothing_joins_it():
    def is_frozen(thing):
        return not any(each is thing for each in gc.get_objects())

    old = []
    gc.freeze()
    new = []
    try:
        compare(abs, [1], strategies=[], rounds=1)
        assert (is_frozen(old), is_frozen(new)) == (True, False)
    finally:
        gc.unfreeze()


def test_a_sweep_measures_the_first_items_at_each_size(log):
    sweep = compare(
        abs, itertools.count(), sizes=[30, 3, 30], strategies=[], rounds=1,
        on_progress=lambda done, total, _: log((done, total)),
    )  # fmt: skip
    assert [each.item_count for each in sweep.comparisons] == [3, 30]
    assert log == [(0, 4), (1, 4), (2, 4), (3, 4)]
