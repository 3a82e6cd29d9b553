import asyncio
import gc
import weakref
from pathlib import Path

import pytest

import jsloop
from jsloop import Promise

from support import python

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


@pytest.fixture
def endurance(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return pytest.importorskip("benchmarks.endurance")


@jsloop.async_function
async def wait_for_ever():
    await Promise.with_resolvers().promise


async def leave_things_behind(loops):
    loops.add(asyncio.get_running_loop())
    jsloop.set_interval(list, 1000).unref()
    jsloop.AbortSignal.timeout(1000).onabort = print
    jsloop.process.on("exit", int)
    wait_for_ever()
    await jsloop.scheduler.post_task(jsloop.scheduler.yield_)
    if len(loops) % 10 == 0:
        await asyncio.to_thread(list)


@pytest.mark.parametrize("way", ["run", "runner", "guest"])
def test_a_thousand_loops_leak_nothing(backend, way, endurance):
    loops = weakref.WeakSet()

    def one_loop(number):
        mode = ("node", "browser")[number % 2]
        if way == "run":
            clock = jsloop.VirtualClock() if number % 3 else None
            jsloop.run(leave_things_behind, loops, mode=mode, backend=backend, clock=clock)
            return
        loop = host.new_event_loop() if way == "guest" else jsloop.new_event_loop(mode, backend)
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(leave_things_behind(loops))

    host = pytest.importorskip(backend)
    for number in range(30):
        one_loop(number)
    gc.collect()
    before = endurance.usage()
    for number in range(1000):
        one_loop(number)
    gc.collect()  # a task's finalizer can put its loop off until the next pass
    after = endurance.usage()
    assert list(loops) == []
    assert after.objects - before.objects < 100
    assert after.descriptors <= before.descriptors
    assert after.threads <= before.threads


def test_the_mixed_run_is_flat(backend):
    mode = "browser" if backend == "asyncio" else "node"
    result = python("-m", "benchmarks.endurance", 2, "--backend", backend, "--mode", mode, cwd=ROOT)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout


def test_the_mixed_run_would_notice_a_leak(endurance):
    kept, samples = [], []
    for _ in range(4):
        kept += [[] for _ in range(1000)]
        samples.append(endurance.usage())
    assert "objects" in endurance.report(samples)
