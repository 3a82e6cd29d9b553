import asyncio
import contextvars
import functools
import gc
import math
import threading
import time
import weakref
from datetime import timedelta
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jsloop
from jsloop import (
    clear_immediate,
    clear_interval,
    clear_timeout,
    performance,
    set_immediate,
    set_interval,
    set_timeout,
)

from support import block, in_both_modes, spin


@pytest.mark.parametrize(
    ("delay", "due"),
    [
        (0, 1), (None, 1), (-5, 1), (math.nan, 1), (0.5, 1), (1.5, 1.5), (True, 1),
        (timedelta(seconds=2), 2000), (Fraction(5, 2), 2.5), (2**32, 2**32),
    ],
)  # fmt: skip
def test_delays_are_coerced(run_virtual, log, delay, due):
    run_virtual(lambda: set_timeout(lambda: log(performance.now()), delay))
    assert log == [due]


def test_an_infinite_delay_is_a_timer_that_stays_pending(run, log):
    def main():
        set_timeout(clear_timeout, 2, set_timeout(log, math.inf, "fired"))

    run(main)
    assert log == []


def test_fractions_do_not_change_the_order(run_virtual, log):
    run_virtual(lambda: [set_timeout(log, delay, delay) for delay in (1.9, 1, 0, 1.1)])
    assert log == [1.9, 1, 0, 1.1]


@pytest.mark.parametrize(("mode", "order"), [("node", "ACB"), ("browser", "ABC")])
def test_a_late_loop_runs_timers_in_the_engines_order(run_virtual, log, mode, order):
    def main():
        set_timeout(log, 10, "A")
        set_timeout(log, 15, "B")
        block(30)
        set_timeout(log, 10, "C")
        block(30)

    run_virtual(main, mode=mode)
    assert "".join(log) == order


def test_a_timer_that_comes_due_during_the_phase_waits_for_immediates(run_virtual, log):
    def first():
        set_immediate(log, "immediate")
        block(5)

    def main():
        set_timeout(first, 10)
        set_timeout(log, 12, "timer")

    run_virtual(main)
    assert log == ["immediate", "timer"]


@in_both_modes
def test_no_timer_fires_early_in_real_time(run, log, mode):
    def check(began, delay):
        log((time.perf_counter() - began) * 1000 - delay)

    async def main():
        loop = asyncio.get_running_loop()
        for delay in [1, 1.4, 2, 2.9, 5] * 4:
            set_timeout(check, delay, time.perf_counter(), delay)
            loop.call_later(delay / 1000, check, time.perf_counter(), delay)
            spin(0.3)
        while len(log) < 40:
            await asyncio.sleep(0)

    run(main, mode=mode)
    assert min(log) >= 0


@in_both_modes
def test_equal_deadlines_run_in_creation_order(run_virtual, log, mode):
    def main():
        loop = asyncio.get_running_loop()
        for number in range(10):
            set_timeout(log, 20, number)
        for number in range(10, 20):
            loop.call_at(0.02, log, number)

    run_virtual(main, mode=mode)
    assert log == list(range(20))


def test_call_at_ties_are_fair_in_real_time_too(run, log):
    def main():
        loop = asyncio.get_running_loop()
        when = loop.time() + 0.002
        for number in range(10):
            loop.call_at(when, log, number)

    run(main)
    assert log == list(range(10))


def interval(log, period, runs, work=lambda: None):
    def beat():
        log(performance.now())
        work()
        if len(log) == runs:
            clear_interval(timer)

    timer = set_interval(beat, period)
    return timer


@in_both_modes
def test_a_slow_callback_does_not_stretch_the_period(run_virtual, log, mode):
    run_virtual(interval, log, 20, 3, lambda: block(15), mode=mode)
    assert log == [20, 40, 60]


@pytest.mark.parametrize(
    ("mode", "beats"), [("node", [110, 130, 150]), ("browser", [110, 120, 140])]
)
def test_a_blocked_interval_does_not_catch_up(run_virtual, log, mode, beats):
    run_virtual(lambda: (interval(log, 20, 3), block(110)), mode=mode)
    assert log == beats


def test_an_unreferenced_interval_can_stop_itself(run_virtual, log):
    run_virtual(lambda: (interval(log, 10, 2).unref(), set_timeout(list, 100)))
    assert log == [10, 20]


def test_an_interval_survives_a_handled_error(run_virtual, log):
    def main():
        jsloop.process.on("uncaught_exception", lambda: None)
        interval(log, 10, 0, lambda: 1 / 0).unref()
        set_timeout(list, 35)

    run_virtual(main)
    assert log == [10, 20, 30]


def test_each_run_of_an_interval_starts_from_the_same_context(run_virtual, log):
    variable, seen = contextvars.ContextVar("variable", default=0), []
    run_virtual(interval, log, 10, 3, lambda: (seen.append(variable.get()), variable.set(1)))
    assert seen == [0, 0, 0]


@in_both_modes
def test_refresh_restarts_pending_and_fired_timers_but_not_cleared_ones(run_virtual, log, mode):
    async def main():
        timer = set_timeout(lambda: log(performance.now()), 10)
        await jsloop.sleep(5)
        assert timer.refresh() is timer
        await jsloop.sleep(20)
        timer.refresh()
        await jsloop.sleep(20)
        clear_timeout(timer)
        timer.refresh()
        assert timer.has_ref()

    run_virtual(main, mode=mode)
    assert log == [15, 35]


@in_both_modes
def test_a_timer_can_clear_a_later_one_of_its_batch(run_virtual, log, mode):
    def main():
        set_timeout(lambda: clear_timeout(doomed), 5)
        doomed = set_timeout(log, 5, "doomed")
        set_timeout(log, 5, "spared")

    run_virtual(main, mode=mode)
    assert log == ["spared"]


@pytest.mark.parametrize("as_id", [int, lambda timer: str(int(timer))])
def test_a_timer_can_be_cleared_by_its_id(run_virtual, log, as_id):
    def main():
        set_timeout(log, 5, "spared")
        clear_timeout(as_id(set_timeout(log, 5, "cleared")))

    run_virtual(main)
    assert log == ["spared"]


def test_a_wrong_handle_harms_nothing(run_virtual, log):
    def main():
        timer, immediate = set_timeout(log, 1, "timer"), set_immediate(log, "immediate")
        for junk in (None, -1, 0, True, "x", [], object(), immediate):
            clear_timeout(junk)
        clear_immediate(timer)
        jsloop.cancel_animation_frame(timer)
        jsloop.cancel_idle_callback(immediate)

    run_virtual(main)
    assert log == ["immediate", "timer"]


def test_a_cleared_timer_lets_go_of_its_callback(run):
    def main():
        def callback():
            pass

        timer, reference = set_timeout(callback, 1000, callback), weakref.ref(callback)
        clear_timeout(timer)
        del callback
        return reference()

    assert run(main) is None


@pytest.mark.slow
@in_both_modes
def test_cleared_timers_of_many_durations_leave_nothing_behind(run, mode):
    def main():
        loop = asyncio.get_running_loop()
        gc.collect()
        before = len(gc.get_objects())
        for delay in range(10_000, 30_000):
            clear_timeout(set_timeout(print, delay))
            loop.call_later(delay, print).cancel()
        gc.collect()
        return len(gc.get_objects()) - before

    assert run(main, mode=mode) < 1000


@in_both_modes
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30), st.booleans()), max_size=40))
def test_every_timer_left_pending_fires_once_at_its_own_time(mode, plans):
    fired = []

    def start(number, delay, cleared):
        timer = set_timeout(lambda: fired.append((performance.now(), number)), delay)
        if cleared:
            clear_timeout(timer)

    def main():
        for number, (begin, delay, cleared) in enumerate(plans):
            set_timeout(start, begin, number, delay, cleared)

    jsloop.run(main, mode=mode, clock=jsloop.VirtualClock())
    due = [(begin + delay, n) for n, (begin, delay, cleared) in enumerate(plans) if not cleared]
    assert sorted(fired) == sorted(due)
    assert [time for time, _ in fired] == sorted(time for time, _ in due)


def test_slow_browser_intervals_do_not_starve_asyncios_timers(run_virtual):
    async def main():
        hogs = [set_interval(block, 5, 6) for _ in range(2)]
        set_timeout(lambda: list(map(clear_interval, hogs)), 1000)
        await asyncio.sleep(0.05)
        return performance.now()

    assert run_virtual(main, mode="browser") < 100


def test_virtual_time_does_not_jump_to_the_end_of_an_infinite_delay(run_virtual):
    def main():
        answer = asyncio.get_running_loop().create_future()
        thread = threading.Timer(
            0.05, answer.get_loop().call_soon_threadsafe, [answer.set_result, 1]
        )
        thread.daemon = True  # so that the clock does not wait for it
        thread.start()
        return asyncio.wait_for(answer, math.inf)

    assert run_virtual(main) == 1


@in_both_modes
def test_a_cleared_timer_does_not_change_the_order_of_a_later_tie(run_virtual, log, mode):
    def main():
        set_timeout(set_timeout, 10, log, 100, "set first")
        set_timeout(set_timeout, 60, log, 50, "set second")
        set_timeout(bool, 70)
        clear_timeout(set_timeout(bool, 100))

    run_virtual(main, mode=mode)
    assert log == ["set first", "set second"]


def test_a_callback_may_have_annotations_that_only_a_type_checker_can_resolve(run, log):
    def on_frame(time: OnlyForTheChecker, *, name):  # noqa: F821
        log(name)

    run(lambda: jsloop.request_animation_frame(functools.partial(on_frame, name="frame")))
    assert log == ["frame"]
