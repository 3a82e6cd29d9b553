"""The monitor's arithmetic, on made-up times."""

import threading
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jsloop
from jsloop.host import peek
from jsloop.measure.blame import StallSamples
from jsloop.measure.delays import Delays
from jsloop.measure.heartbeat import Beat

MS = 1_000_000


def delays_of(*stretches):
    """Each stretch is its length and its stall, in milliseconds."""
    delays, now = Delays(), 0
    for length, stall in stretches:
        delays.add(Beat(now, now := now + length * MS, stall * MS, stall * MS))
    return delays


def test_one_stall_is_not_lost_among_idle_beats():
    delays = delays_of(*[(1, 0)] * 1000, (1000, 1000))
    assert (delays.p50, delays.longest_stall, delays.utilization) == (0, 1000, 0.5)
    assert (delays.p95, delays.p99, delays.mean) == pytest.approx((900, 980, 250), rel=0.01)
    assert delays.percentile(100) == delays.max == 1000


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.integers(0, 100), min_size=1, max_size=20), st.integers(0, 99))
def test_percentiles_are_those_of_input_that_arrives_evenly(stalls, percent):
    waits = sorted(max(0, step / 10 - 100 + stall) for stall in stalls for step in range(1000))
    delays = delays_of(*((100, stall) for stall in stalls))
    assert delays.percentile(percent) == pytest.approx(waits[len(waits) * percent // 100], abs=1)


def test_nothing_measured_gives_zeros():
    delays = Delays()
    assert (delays.p99, delays.mean, delays.longest_stall, delays.utilization) == (0, 0, 0, 0)


@pytest.mark.parametrize("percent", [-1, 101, float("nan")])
def test_a_percentile_out_of_range_is_refused(percent):
    with pytest.raises(ValueError, match="between 0 and 100"):
        Delays().percentile(percent)


def test_memory_does_not_grow_with_the_number_of_beats():
    delays = Delays()
    for stall in range(0, 100 * MS, 5003):
        delays.add(Beat(0, stall, stall, stall))
    assert len(delays._stalls) < 2000


def tasks_in(run, *callbacks, until):
    """The long tasks of a stall in which each callback is looked at, at the times that it names."""
    samples = StallSamples(0, 50 * MS, SimpleNamespace(holder=lambda *_: None))

    def main():
        for callback, *times in callbacks:
            jsloop.set_immediate(callback, samples, times)

    run(main)
    return [(t.function, t.start, t.duration) for t in samples.long_tasks(until * MS, 0)]


def first(samples, times):
    for time in times:
        samples.look(peek(), threading.get_ident(), time * MS)


def second(samples, times):
    for time in times:
        samples.look(peek(), threading.get_ident(), time * MS)


def test_callbacks_in_one_stall_are_told_apart(run):
    tasks = tasks_in(run, (first, 20, 60), (first, 70, 130), (second, 140), until=200)
    assert tasks == [("first", 0, 60), ("first", 60, 70), ("second", 130, 70)]


def test_a_short_callback_beside_a_long_one_is_not_blamed(run):
    assert tasks_in(run, (first, 20), (second, 30, 90), until=100) == [("second", 20, 80)]


def test_short_callbacks_that_add_up_are_one_long_task(run):
    tasks = tasks_in(run, (first, 15), (second, 30), (second, 45), (second, 55), until=60)
    assert tasks == [("second", 0, 60)]
