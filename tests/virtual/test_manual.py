"""The verbs that move a clock by hand, and the errors that it gives instead of hanging."""

import asyncio
import inspect
import math
import socket
import threading
from datetime import timedelta

import pytest

import jsloop
from jsloop import ClockError, VirtualClock, performance, set_immediate, set_interval, set_timeout


@pytest.fixture
def clock():
    return VirtualClock(auto=False)


@pytest.fixture(params=["node", "browser"])
def drive(request, run, clock):
    """Runs a program on the manual clock, in each mode."""
    return lambda main, clock=clock: run(main, clock=clock, mode=request.param)


def next_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + 1}"


def test_tick_runs_what_comes_due_and_no_more(drive, clock, log):
    async def main():
        for delay in (10, 20, 21):
            set_timeout(lambda: log(performance.now()), delay)
        assert await clock.tick(20) == 20
        assert (log, clock.count_timers()) == ([10, 20], 1)
        assert await clock.tick(timedelta(seconds=1)) == 1020

    drive(main)
    assert log == [10, 20, 21]


def test_one_tick_covers_sleeps_that_follow_one_another(drive, clock, log):
    async def sleeper():
        await jsloop.sleep(10)
        log(performance.now())
        await asyncio.sleep(0.01)
        log(performance.now())

    async def main():
        task = asyncio.create_task(sleeper())
        await clock.tick(20)
        assert task.done()

    drive(main)
    assert log == [10, 20]


@pytest.mark.parametrize("verb", [("tick", 10), ("jump", 10), ("next",), ("run_all",)])
def test_every_verb_has_a_checkpoint_between_timers(drive, clock, log, verb):
    async def main():
        set_timeout(lambda: jsloop.queue_microtask(log, "microtask"), 10)
        set_timeout(log, 10, "second")
        await getattr(clock, verb[0])(*verb[1:])
        log("moved")

    drive(main)
    assert log == ["microtask", "second", "moved"]


def test_fractions_of_a_millisecond_add_up_exactly(drive, clock, log):
    async def main():
        set_timeout(log, 1, "fired")
        for _ in range(10):
            assert not log
            await clock.tick(0.1)
        assert log

    drive(main)


def test_moves_that_are_not_awaited_follow_one_another(drive, clock):
    async def main():
        return await jsloop.Promise.all([clock.tick(10), clock.jump(5), clock.tick(10)])

    assert drive(main) == [10, 15, 25]


def test_next_goes_one_due_time_at_a_time(drive, clock):
    async def main():
        set_timeout(bool, 30)
        set_timeout(bool, 5).cancel()
        asyncio.get_running_loop().call_later(0.01, bool)
        jsloop.request_animation_frame(bool)
        return [await clock.next() for _ in range(4)]

    assert drive(main) == pytest.approx([10, 1000 / 60, 30, 30])


@pytest.mark.parametrize("schedule", [set_immediate, set_timeout])
def test_next_does_not_go_past_what_is_due_at_once(drive, clock, log, schedule):
    async def main():
        schedule(lambda: log("first"))
        later = set_timeout(log, 100, "later")
        await clock.next()
        later.cancel()

    drive(main)
    assert log == ["first"]


def test_jump_fires_an_interval_once_and_late(drive, clock, log):
    async def main():
        interval = set_interval(lambda: log(performance.now()), 10)
        await clock.jump(1000)
        interval.cancel()

    drive(main)
    assert log == [1000]


def test_a_callback_that_spins_makes_the_next_one_late(drive, clock, log):
    async def main():
        set_timeout(clock.spin, 10, 50)
        set_timeout(lambda: log(performance.now()), 20)
        return await clock.tick(30)

    assert (drive(main), log) == (60, [60])


def test_run_to_frame_runs_one_frame_and_the_timers_before_it(drive, clock, log):
    async def main():
        jsloop.request_animation_frame(lambda: jsloop.request_animation_frame(log))
        set_timeout(log, 10, "timer")
        await clock.run_to_frame()
        assert log == ["timer"]
        await clock.run_to_frame()

    drive(main)
    assert log == ["timer", pytest.approx(2000 / 60)]


def test_run_all_follows_timers_that_set_timers(drive, clock):
    async def main():
        set_timeout(lambda: set_timeout(lambda: jsloop.sleep(100), 20), 3)
        return await clock.run_all(limit=3), clock.count_timers()

    assert drive(main) == (123, 0)


def test_run_all_runs_unreferenced_timeouts_but_ends_despite_such_intervals(drive, clock, log):
    async def main():
        set_interval(log, 40, "beat").unref()
        signal = jsloop.AbortSignal.timeout(100)
        return await clock.run_all(), signal.aborted

    assert drive(main) == (100, True)
    assert log == ["beat", "beat"]


def test_count_timers_counts_each_kind_once(drive, clock):
    async def main():
        handles = [
            set_timeout(bool, 0),
            set_interval(bool, 10),
            set_immediate(bool),
            jsloop.request_animation_frame(bool),
            jsloop.request_idle_callback(bool),
            jsloop.request_idle_callback(bool, timeout=10),
            asyncio.get_running_loop().call_later(1, bool),
        ]
        counts = []
        for handle in handles:
            counts.append(clock.count_timers())
            handle.cancel()
        return [*counts, clock.count_timers()]

    assert drive(main) == [7, 6, 5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("schedule", [lambda again: set_timeout(again, 5), set_immediate])
def test_a_runaway_names_its_callback_among_many_timers(drive, clock, schedule, monkeypatch):
    monkeypatch.setattr("jsloop.virtual.clock.RUNAWAY_LIMIT", 500)
    pending = []

    def poll():
        pending[:] = [schedule(poll)]

    async def main():
        others = [set_timeout(bool, 10**9 + n) for n in range(200)]
        poll()
        with pytest.raises(ClockError, match="gave up after 500 ") as caught:
            await clock.run_all(limit=500)
        for handle in others + pending:
            handle.cancel()
        return str(caught.value).splitlines()

    scheduling = poll.__code__.co_firstlineno + 1
    if schedule is not set_immediate:
        scheduling = schedule.__code__.co_firstlineno
    assert any(line.endswith(f" poll at {__file__}:{scheduling}") for line in drive(main)[:4])


def test_a_runaway_task_is_named_by_the_line_where_it_sleeps(drive, clock):
    places = []

    async def forever():
        while True:
            places[:] = [next_line()]
            await asyncio.sleep(1)

    async def main():
        task = asyncio.create_task(forever(), name="heartbeat")
        with pytest.raises(ClockError) as caught:
            await clock.run_all(limit=10)
        task.cancel()
        return str(caught.value)

    assert drive(main).endswith(f"Pending:\n  task heartbeat at {places[0]}")


def test_a_tick_reaches_the_timer_that_a_spin_waits_for(drive, clock, log, monkeypatch):
    monkeypatch.setattr("jsloop.virtual.clock.SPINS_BEFORE_CREEP", 100)

    def spin():
        if not log:
            set_immediate(spin)

    async def main():
        set_timeout(log, 10, "timer")
        spin()
        return await clock.tick(15)

    assert drive(main) == 15


def test_waiting_for_a_clock_that_nobody_advances_fails(drive):
    places = []

    async def main():
        places.append(next_line())
        await jsloop.sleep(1000)

    with pytest.raises(ClockError, match="nobody advances the manual clock") as caught:
        drive(main, VirtualClock(auto=False, patience=20))
    assert places[0] in str(caught.value)


def test_so_does_spinning_for_it(drive, log, monkeypatch):
    monkeypatch.setattr("jsloop.virtual.clock.SPINS_BEFORE_CREEP", 100)
    monkeypatch.setattr("jsloop.virtual.clock.SPINS_BEFORE_STALL", 1000)

    async def main():
        set_timeout(log, 10, "timer")
        while not log:
            await asyncio.sleep(0)

    with pytest.raises(ClockError, match="nobody advances"):
        drive(main)


def test_so_does_a_socket_or_a_thread_that_waits_for_it(drive):
    async def on_socket():
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setblocking(False)
            set_timeout(theirs.send, 10, b"x")
            await asyncio.get_running_loop().sock_recv(ours, 1)

    async def on_thread():
        event = threading.Event()
        set_timeout(event.set, 10)
        try:
            await asyncio.to_thread(event.wait)
        finally:
            event.set()

    for main in (on_socket, on_thread):
        with pytest.raises(ClockError, match="nobody advances"):
            drive(main, VirtualClock(auto=False, patience=10))


def test_a_program_that_keeps_doing_real_work_has_not_stalled(drive):
    async def main():
        timer = set_timeout(bool, 10)
        for _ in range(3):
            await asyncio.to_thread(bool)
        timer.cancel()
        return performance.now()

    assert drive(main) == 0


@pytest.mark.parametrize("delay", [-1, math.nan, timedelta(seconds=-1)])
def test_a_clock_does_not_go_back(clock, delay):
    with pytest.raises(ValueError, match="only moves forward"):
        clock.tick(delay)


def test_a_clock_that_the_loop_does_not_use_says_so(run, clock):
    with pytest.raises(ClockError, match=r"jsloop.run\(main, clock=clock\)"):
        run(clock.tick, 10)
