"""Workloads that several suites share, and the ways to time one on each loop.

A workload is `start(n, done)`: it schedules `n` operations, and calls `done()` after the last.
"""

import asyncio
import socket
import subprocess
import sys
import time
from pathlib import Path

import uvloop

import jsloop


def rloop_loop():
    import rloop

    return rloop.new_event_loop()


PEER_LOOPS = {
    "asyncio": asyncio.new_event_loop,
    "uvloop": uvloop.new_event_loop,
    "rloop": rloop_loop,
}


async def time_workload(start, n):
    """Nanoseconds per operation on the running loop, with a socket open, as real programs have."""
    loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
    with ours, theirs:
        loop.add_reader(ours.fileno(), nothing)
        finished = loop.create_future()
        began = time.perf_counter_ns()
        started = start(n, lambda *_: finished.set_result(time.perf_counter_ns()))
        if asyncio.iscoroutine(started):
            await started
        ended = await finished
        loop.remove_reader(ours.fileno())
    return (ended - began) / n


def under_run(start, n, **options):
    return lambda: jsloop.run(time_workload, start, n, **options)


def on_loop(factory, start, n):
    def measure():
        loop = PEER_LOOPS.get(factory, factory)()
        try:
            return loop.run_until_complete(time_workload(start, n))
        finally:
            loop.close()

    return measure


def under_cli(start, n):
    script = (
        f"from {start.__module__} import {start.__name__} as start\n"
        f"from {__name__} import time_workload\n"
        f"print(await time_workload(start, {n}))"
    )
    command = [sys.executable, "-m", "jsloop", "run", "-"]
    root = Path(__file__).parent.parent
    return lambda: float(subprocess.check_output(command, input=script.encode(), cwd=root))


def chain(schedule, n, done):
    """Each callback schedules the next."""

    def link():
        nonlocal n
        n -= 1
        if n:
            schedule(link)
        else:
            done()

    schedule(link)


def nothing():
    pass


def burst(schedule, n, done):
    """All are scheduled before the first runs."""
    for _ in range(n - 1):
        schedule(nothing)
    schedule(done)


def microtask_chain(n, done):
    chain(jsloop.queue_microtask, n, done)


def tick_chain(n, done):
    chain(jsloop.next_tick, n, done)


def immediate_chain(n, done):
    chain(jsloop.set_immediate, n, done)


def immediate_burst(n, done):
    burst(jsloop.set_immediate, n, done)


def call_soon_chain(n, done):
    chain(asyncio.get_running_loop().call_soon, n, done)


def call_soon_burst(n, done):
    burst(asyncio.get_running_loop().call_soon, n, done)


def timers_fired(n, done):
    set_timeout = jsloop.set_timeout
    for i in range(n - 1):
        set_timeout(nothing, 1 + i % 5)
    set_timeout(done, 5)


def call_later_fired(n, done):
    call_later = asyncio.get_running_loop().call_later
    for i in range(n - 1):
        call_later((1 + i % 5) / 1000, nothing)
    call_later(0.005, done)


def timers_cleared(n, done):
    set_timeout, clear_timeout = jsloop.set_timeout, jsloop.clear_timeout
    for _ in range(n):
        clear_timeout(set_timeout(nothing, 1000))
    jsloop.set_immediate(done)


def call_later_cancelled(n, done):
    loop = asyncio.get_running_loop()
    call_later = loop.call_later
    for _ in range(n):
        call_later(1, nothing).cancel()
    loop.call_soon(loop.call_soon, done)  # uvloop frees a timer on its next pass


def increment(value):
    return value + 1


def then_chain(n, done):
    link = jsloop.Promise.resolve(0)
    for _ in range(n):
        link = link.then(increment)
    link.then(done)


def future_chain(n, done):
    loop = asyncio.get_running_loop()

    def then(source, handler):
        derived = loop.create_future()
        source.add_done_callback(lambda source: derived.set_result(handler(source.result())))
        return derived

    first = link = loop.create_future()
    for _ in range(n):
        link = then(link, increment)
    then(link, done)
    first.set_result(0)


def promise_all(n, done):
    pending = [jsloop.Promise.with_resolvers() for _ in range(n)]
    jsloop.Promise.all([each.promise for each in pending]).then(done)
    for each in pending:
        each.resolve(1)


def gather_futures(n, done):
    create_future = asyncio.get_running_loop().create_future
    pending = [create_future() for _ in range(n)]
    asyncio.gather(*pending).add_done_callback(done)
    for each in pending:
        each.set_result(1)


async def await_settled(n, done):
    settled = jsloop.Promise.resolve(1)
    for _ in range(n):
        await settled
    done()


async def sleep_zero(n, done):
    for _ in range(n):
        await asyncio.sleep(0)
    done()
