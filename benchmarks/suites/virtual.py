"""A simulated day of one-second timers, against the other virtual clocks for asyncio."""

import asyncio
import time

import async_solipsism
import looptime

import jsloop
from benchmarks.harness import Row

DAY = 86_400  # seconds


async def sleeps(steps):
    for _ in range(steps):
        await asyncio.sleep(1)


async def callbacks(steps):
    loop = asyncio.get_running_loop()
    done = loop.create_future()

    def beat(left):
        loop.call_later(1, beat, left - 1) if left else done.set_result(None)

    beat(steps)
    await done


async def sleepers(steps):
    await asyncio.gather(*(sleeps(steps // 100) for _ in range(100)))


async def js_sleeps(steps):
    for _ in range(steps):
        await jsloop.sleep(1000)


async def js_interval(steps):
    interval = jsloop.set_interval(bool, 1000)
    await jsloop.sleep(steps * 1000)
    interval.cancel()


async def js_ticked(steps):
    clock = asyncio.get_running_loop().jsloop_scheduler.clock
    interval = jsloop.set_interval(bool, 1000)
    await clock.tick(steps * 1000)
    interval.cancel()


def timed(new_loop, work, steps):
    """The whole run, from making the loop to closing it, as a test pays for it."""

    def measure():
        began = time.process_time()
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(work(steps))
            assert runner.get_loop().time() >= steps // 100
        return (time.process_time() - began) * 1000

    return measure


def ours(backend="uvloop", auto=True):
    return lambda: jsloop.new_event_loop(backend=backend, clock=jsloop.VirtualClock(auto))


def looptime_loop():
    return looptime.new_event_loop(noop_cycles=0)  # its quickest setting; the default is 42


def row(title, work, theirs, steps=DAY, auto=True, target=3):
    peers = {"async-solipsism": async_solipsism.EventLoop, "looptime": looptime_loop}
    return Row(
        title,
        "ms",
        timed(ours(auto=auto), work, steps),
        {name: timed(new_loop, theirs, steps) for name, new_loop in peers.items()},
        target,
        {"jsloop on asyncio": timed(ours("asyncio", auto), work, steps)},
        rounds=3,
    )


def rows():
    yield row("A day of `set_interval`", js_interval, callbacks)
    yield row("The same in one `clock.tick`", js_ticked, callbacks, auto=False)
    yield row("A day of `jsloop.sleep`", js_sleeps, sleeps)
    yield row("A day of `call_later`", callbacks, callbacks)
    yield row("A day of `asyncio.sleep`", sleeps, sleeps)
    yield row("As many sleeps, in 100 tasks", sleepers, sleepers)
    yield row("A minute of `jsloop.sleep`", js_sleeps, sleeps, steps=60, target=None)
