"""The automatic clock: what it covers, and that it keeps the real clock's order."""

import asyncio
import math

import pytest

import jsloop
from jsloop import AbortSignal, VirtualClock, performance, set_immediate, set_interval, set_timeout

from support import in_both_modes

HOUR = 3_600_000


@in_both_modes
def test_each_timer_sees_its_own_due_time(run_virtual, log, mode):
    def main():
        for delay in (24 * HOUR, 5, HOUR, 20):
            set_timeout(lambda: log(performance.now()), delay)

    run_virtual(main, mode=mode)
    assert log == [5, 20, HOUR, 24 * HOUR]


@in_both_modes
def test_asyncios_own_timers_are_virtual_too(run_virtual, mode):
    async def main():
        loop = asyncio.get_running_loop()
        start = loop.time()
        await asyncio.sleep(3600)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(60):
                await asyncio.Event().wait()
        later = loop.create_future()
        loop.call_later(0.5, later.set_result, None)
        await later
        return loop.time() - start, performance.now()

    assert run_virtual(main, mode=mode) == (3660.5, 3_660_500)


@in_both_modes
def test_equal_deadlines_run_in_the_order_they_were_set(run_virtual, log, mode):
    def main():
        loop = asyncio.get_running_loop()
        for number in range(10):
            loop.call_at(1, log, number)
        for number in range(10, 20):
            set_timeout(log, 2000, number)

    run_virtual(main, mode=mode)
    assert log == list(range(20))


@in_both_modes
def test_frames_come_on_their_grid(run_virtual, log, mode):
    def frame(timestamp):
        log(timestamp)
        assert performance.now() == timestamp
        if len(log) < 600:
            jsloop.request_animation_frame(frame)

    run_virtual(jsloop.request_animation_frame, frame, mode=mode)
    assert log == pytest.approx([n * 1000 / 60 for n in range(1, 601)])


@in_both_modes
def test_a_nested_idle_callback_waits_for_the_next_period(run_virtual, log, mode):
    def idle(deadline):
        log((performance.now(), deadline.time_remaining()))
        if len(log) < 3:
            jsloop.request_idle_callback(idle)

    run_virtual(jsloop.request_idle_callback, idle, mode=mode)
    assert log == [(0, 50), (50, 50), (100, 50)]


@in_both_modes
def test_an_abort_signal_times_out(run_virtual, mode):
    async def main():
        with pytest.raises(jsloop.AbortError):
            await jsloop.sleep(2 * HOUR, signal=AbortSignal.timeout(HOUR))
        return performance.now()

    assert run_virtual(main, mode=mode) == HOUR


def test_time_stands_still_while_anything_can_run(run_virtual, log):
    async def main():
        set_timeout(log, 1, "timer")
        for _ in range(500):
            await asyncio.sleep(0)
            await jsloop.Promise(lambda resolve: set_immediate(resolve))
        log(performance.now())

    run_virtual(main)
    assert log == [0, "timer"]


@pytest.mark.parametrize(("mode", "times"), [("node", [1, 2, 3]), ("browser", [0, 0, 0])])
def test_an_interval_of_nan_has_the_shortest_delay(run_virtual, log, mode, times):
    def main():
        def beat():
            log(performance.now())
            if len(log) == 3:
                interval.cancel()

        interval = set_interval(beat, math.nan)

    run_virtual(main, mode=mode)
    assert log == times


def test_an_unreferenced_interval_does_not_keep_the_program_alive(run_virtual, log):
    def main():
        set_interval(lambda: log(performance.now()), 40).unref()
        set_timeout(log, 100, "end")

    run_virtual(main)
    assert log == [40, 80, "end"]


def test_a_loop_that_spins_on_the_time_ends(run_virtual, log):
    def main():
        set_timeout(lambda: log(performance.now()), 10)
        while performance.now() < 50:
            pass

    run_virtual(main)
    assert log == [50]


def test_many_callbacks_that_read_the_time_do_not_move_it(run_virtual, monkeypatch):
    monkeypatch.setattr("jsloop.virtual.clock.SPINS_BEFORE_CREEP", 100)
    seen = set()

    def main():
        for _ in range(500):
            set_timeout(lambda: seen.add(performance.now()), 5)

    run_virtual(main)
    assert seen == {5}


@pytest.mark.parametrize("pause", [0, 1e-12])
def test_polling_for_a_timer_ends(run_virtual, log, monkeypatch, pause):
    monkeypatch.setattr("jsloop.virtual.clock.SPINS_BEFORE_CREEP", 100)

    async def main():
        set_timeout(log, 5, "done")
        while not log:
            await asyncio.sleep(pause)
        return performance.now()

    assert run_virtual(main) == pytest.approx(5, abs=0.1)


def test_it_works_under_another_runner(backend):
    async def main():
        await asyncio.sleep(3600)
        return await jsloop.sleep(HOUR).then(performance.now)

    clock = VirtualClock()
    with asyncio.Runner(
        loop_factory=lambda: jsloop.new_event_loop("node", backend, clock)
    ) as runner:
        assert [runner.run(main()), runner.run(main())] == [2 * HOUR, 4 * HOUR]


def test_a_clock_serves_one_loop_after_another(run):
    async def main():
        await jsloop.sleep(10)
        return performance.now()

    clock = VirtualClock()
    assert [run(main, clock=clock), run(main, clock=clock)] == [10, 10]
    assert clock.count_timers() == 0


def test_a_start_time_is_not_taken_for_auto():
    with pytest.raises(TypeError, match="auto must be True or False"):
        VirtualClock(1000)
