"""Virtual time under the libraries that real test suites use."""

import asyncio
import collections
import contextlib
import datetime
import functools
import gc
import operator
import queue
import threading
import time
import types
from time import perf_counter

import aiosqlite
import cachetools
import freezegun
import pytest
import tenacity
import time_machine

import jsloop
from jsloop import VirtualClock, performance

OLD_CACHE = cachetools.TTLCache(10, ttl=60)


def clocks():
    now = datetime.datetime.now(datetime.UTC).timestamp()
    return [time.time(), now, time.monotonic(), perf_counter(), time.monotonic_ns() / 1e9]


def test_patch_time_moves_pythons_clocks_until_the_loop_closes(run):
    async def main():
        before = clocks()
        await asyncio.sleep(86_400)
        return before, clocks()

    real = time.monotonic
    before, after = run(main, clock=VirtualClock(patch_time=True))
    assert after == pytest.approx([each + 86_400 for each in before], abs=1e-5, rel=0)
    assert all(now < then for now, then in zip(clocks(), after, strict=True))
    assert time.monotonic is real


def test_tenacity_stops_after_its_delay(run, log):
    @tenacity.retry(stop=tenacity.stop_after_delay(45), wait=tenacity.wait_fixed(10), reraise=True)
    async def connect():
        log(performance.now())
        raise ConnectionError

    with pytest.raises(ConnectionError):
        run(connect, clock=VirtualClock(patch_time=True))
    assert log == [0, 10_000, 20_000, 30_000, 40_000, 50_000]


@pytest.mark.parametrize("get_cache", [lambda: OLD_CACHE, lambda: cachetools.TTLCache(10, ttl=60)])
def test_a_ttl_cache_expires(run, get_cache):
    async def main():
        cache = get_cache()
        cache["key"] = "value"
        return [await asyncio.sleep(59) or "key" in cache for _ in range(2)]

    assert run(main, clock=VirtualClock(patch_time=True)) == [True, False]


def test_a_worker_gets_its_own_clock_in_place_of_a_patched_one(run):
    async def main():
        await asyncio.sleep(86_400)
        async with jsloop.WorkerPool(1) as pool:
            return await pool.run(lambda clock=time.monotonic: clock()) < time.monotonic() - 80_000

    assert run(main, clock=VirtualClock(patch_time=True))


def test_a_second_clock_cannot_patch_time_meanwhile(backend):
    with contextlib.closing(jsloop.new_event_loop("node", backend, VirtualClock(patch_time=True))):
        with pytest.raises(ValueError, match="only one"):
            jsloop.new_event_loop("node", backend, VirtualClock(patch_time=True))
        gc.collect()


@pytest.mark.jsloop(patch_time=True)
async def test_the_marker_takes_patch_time(js_clock):
    start = time.time_ns()
    await js_clock.tick(5)
    assert time.time_ns() - start == 5_000_000


@pytest.mark.parametrize("mode", ["node", "browser"])
@pytest.mark.parametrize("name", ["loop", "monotonic", "time", "performance"])
def test_sleeping_until_a_float_deadline_arrives(run, name, mode):
    async def main():
        now, sleep = {
            "loop": (asyncio.get_running_loop().time, asyncio.sleep),
            "monotonic": (time.monotonic, asyncio.sleep),
            "time": (time.time, asyncio.sleep),
            "performance": (performance.now, jsloop.sleep),
        }[name]
        naps = 0
        for _ in range(200):
            deadline = now() + 100.1
            while now() < deadline:
                await sleep(deadline - now())
                naps += 1
        return naps

    assert run(main, mode=mode, clock=VirtualClock(patch_time=True)) < 2000


@pytest.mark.parametrize(
    "freeze", [freezegun.freeze_time, lambda date: time_machine.travel(date, tick=False)]
)
def test_a_frozen_wall_clock_does_not_stop_the_loop(run, freeze):
    async def main():
        await asyncio.sleep(0.005)
        await jsloop.sleep(5)
        return datetime.date.today().year

    with freeze(datetime.datetime(2021, 3, 4, tzinfo=datetime.UTC)):
        assert run(main) == 2021


def test_an_open_database_does_not_hold_the_clock_and_its_queries_take_no_time(run):
    async def main():
        async with aiosqlite.connect(":memory:") as database:
            for _ in range(50):
                async with asyncio.timeout(0.001):
                    await database.execute("select 1")
                await asyncio.sleep(3600)
        return performance.now()

    assert run(main, clock=VirtualClock(patience=1e9)) == 50 * 3_600_000


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_a_thread_holds_the_clock_only_while_it_has_a_job(run, kind):
    jobs = kind()

    def work():
        while job := jobs.get():
            time.sleep(0.002)
            job()

    async def main():
        threading.Thread(target=work).start()
        for _ in range(20):
            done, resolve, _ = jsloop.Promise.with_resolvers()
            jobs.put(resolve)
            await asyncio.wait_for(done, 0.001)
            await asyncio.sleep(3600)
        jobs.put(None)
        return performance.now()

    assert run(main, clock=VirtualClock(patience=1e9)) == 20 * 3_600_000


def test_falling_back_to_the_real_rate_names_the_cause(run, caplog):
    async def main():
        stop = threading.Event()
        threading.Thread(target=stop.wait, args=[100], name="poller").start()
        await asyncio.sleep(0.01)
        stop.set()

    run(main, clock=VirtualClock(patience=1))
    assert caplog.messages == [
        "virtual time runs at the real rate, as it has waited 1 ms for the thread poller"
    ]


def test_a_clock_moves_wherever_it_was_kept(run):
    class Slotted:
        __slots__ = ("clock",)
        static = staticmethod(time.monotonic)

    slotted, real = Slotted(), [id(time.monotonic)]
    slotted.clock = time.monotonic
    nested = {"clocks": [((time.monotonic,),)]}
    named = collections.namedtuple("Named", "clock")(time.monotonic)
    spaced = types.SimpleNamespace(clock=time.monotonic)
    bound = functools.partial(operator.call, time.monotonic)
    stamps = collections.defaultdict(time.monotonic)

    def kept():
        held = [slotted.clock, Slotted.static, nested["clocks"][0][0][0], named.clock, spaced.clock]
        return [*held, bound.args[0], stamps.default_factory]

    async def main():
        before = [clock() for clock in kept()]
        await asyncio.sleep(60)
        return [round(clock() - then) for clock, then in zip(kept(), before, strict=True)]

    assert run(main, clock=VirtualClock(patch_time=True)) == [60] * 7
    assert list(map(id, kept())) == real * 7


def test_a_blocking_sleep_moves_the_clock_only_on_the_loops_thread(run):
    async def main():
        await asyncio.to_thread(lambda: time.sleep(0.001))
        deadline = time.monotonic() + 0.0025
        while time.monotonic() < deadline:
            time.sleep(0.001)
        return performance.now()

    assert run(main, clock=VirtualClock(patch_time=True)) == 3
