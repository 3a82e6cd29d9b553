"""Browser tasks, events, frames, fetch, and HTTP servers on our loop."""

import asyncio
import statistics
import time
from functools import partial

import aiohttp
import httpx
import pyee
import uvloop

import jsloop
from benchmarks import workloads as w
from benchmarks.harness import Row
from benchmarks.http_server import cpu_per_request, server_on
from benchmarks.workloads import on_loop, under_run

N = 20_000


async def yield_loop(n, done):
    for _ in range(n):
        await jsloop.scheduler.yield_()
    done()


def real_events(pattern):
    def start(n, done):
        target = jsloop.EventTarget()
        target.add_event_listener("x", lambda event: event.detail())
        pattern(lambda callback: target.post_event(jsloop.CustomEvent("x", callback)), n, done)

    return start


def browser_task(work, ours, theirs):
    peers = {"asyncio": on_loop("asyncio", theirs, N)}
    others = {"uvloop": on_loop("uvloop", theirs, N)}
    return Row(f"Browser task: {work}", "ns", under_run(ours, N, mode="browser"), peers, 1, others)


def task_rows():
    kinds = {"`set_immediate`": jsloop.set_immediate, "`post_task`": jsloop.scheduler.post_task}
    for name, schedule in kinds.items():
        yield browser_task(f"{name} chain", partial(w.chain, schedule), w.call_soon_chain)
    yield browser_task("`post_event` chain", real_events(w.chain), w.call_soon_chain)
    yield browser_task("`await scheduler.yield_()`, against `sleep(0)`", yield_loop, w.sleep_zero)
    for name, schedule in {**kinds, "`set_timeout(0)`": jsloop.set_timeout}.items():
        yield browser_task(f"{name} burst", partial(w.burst, schedule), w.call_soon_burst)
    yield browser_task("`post_event` burst", real_events(w.burst), w.call_soon_burst)


def per_call(action, *args):
    def measure():
        began = time.perf_counter_ns()
        for _ in range(N):
            action(*args)
        return (time.perf_counter_ns() - began) / N

    return measure


def emitting(emitter, listeners):
    for _ in range(listeners):
        emitter.on("x", lambda value: None)
    return per_call(emitter.emit, "x", 1)


def once_and_emit(emitter):
    def listener(value):
        pass

    return per_call(lambda: (emitter.once("x", listener), emitter.emit("x", 1)))


def dispatching():
    target = jsloop.EventTarget()
    target.add_event_listener("x", lambda event: None)
    return per_call(target.dispatch_event, jsloop.Event("x"))


def event_rows():
    cases = {
        "`emit` to one listener": partial(emitting, listeners=1),
        "`emit` to ten listeners": partial(emitting, listeners=10),
        "`once`, then `emit`": once_and_emit,
    }
    for work, case in cases.items():
        yield Row(work, "ns", case(jsloop.EventEmitter()), {"pyee": case(pyee.EventEmitter())}, 1)
    peers = {"pyee": emitting(pyee.EventEmitter(), 1)}
    yield Row("`dispatch_event` to one listener", "ns", dispatching(), peers, 1)


def changes_in_batches(size):
    """Nanoseconds for each change of an observed dict, with its delivery."""

    async def main():
        state = jsloop.observable({})
        jsloop.MutationObserver(len).observe(state)
        began = time.perf_counter_ns()
        for _ in range(N // size):
            for key in range(size):
                state[key] = key
            await jsloop.Promise.resolve()
        return (time.perf_counter_ns() - began) / N

    return jsloop.run(main)


def frame_lateness(backend):
    lateness = []

    def step(timestamp):
        lateness.append(jsloop.performance.now() - timestamp)
        if len(lateness) < 45:
            jsloop.request_animation_frame(step)

    jsloop.run(jsloop.request_animation_frame, step, mode="browser", backend=backend)
    return statistics.median(lateness)


async def cpu_per_download(download, parallel, count):
    """Microseconds of this process's processor time, once the connections are open."""

    async def batch(size):
        async def in_turn():
            for _ in range(size):
                await download()

        await asyncio.gather(*(in_turn() for _ in range(parallel)))

    await batch(1)
    began = time.process_time()
    await batch(count // parallel)
    return (time.process_time() - began) * 1e6 / count


async def with_fetch(url, *load):
    async def download():
        return await (await jsloop.fetch(url)).bytes()

    return await cpu_per_download(download, *load)


async def with_aiohttp(url, *load):
    async def download():
        async with session.get(url) as response:
            return await response.read()

    async with aiohttp.ClientSession() as session:
        return await cpu_per_download(download, *load)


async def with_httpx(url, *load):
    async with httpx.AsyncClient(trust_env=False) as client:
        return await cpu_per_download(partial(client.get, url), *load)


def fetch_rows(work, *job):
    def ours():
        return jsloop.run(with_fetch, *job)

    for name, peer, target in (("aiohttp", with_aiohttp, 0.85), ("httpx", with_httpx, 2)):
        peers = {name: lambda peer=peer: uvloop.run(peer(*job))}
        yield Row(f"`fetch`, {work}, against {name}", "µs", ours, peers, target, rounds=5)


def server_rows(framework):
    loads = {
        "32 connections": (32, 6400),
        "one connection": (1, 2000),
        "a connection per request": (32, 1280, False),
    }
    with (
        server_on("node", framework) as ours,
        server_on("uvloop", framework) as on_uvloop,
        server_on("asyncio", framework) as on_asyncio,
    ):
        for work, load in loads.items():
            peers = {"uvloop": partial(cpu_per_request, on_uvloop, *load)}
            others = {"asyncio": partial(cpu_per_request, on_asyncio, *load)}
            measure = partial(cpu_per_request, ours, *load)
            yield Row(f"{framework} server, {work}", "µs", measure, peers, 0.95, others, rounds=5)


def rows():
    yield from task_rows()
    yield from event_rows()
    for size in (1, 1000):
        work = f"A change that a `MutationObserver` sees, in batches of {size:,}"
        yield Row(work, "ns", partial(changes_in_batches, size), {})
    marking = per_call(jsloop.performance.mark, "x")
    yield Row("`performance.mark`", "ns", partial(jsloop.run, marking), {})
    for backend in ("uvloop", "asyncio"):
        work = f"Median frame lateness on {backend} (target: under 1 ms)"
        yield Row(work, "ms", partial(frame_lateness, backend), {}, rounds=3)
    with server_on("uvloop") as url:
        yield from fetch_rows("one at a time", f"{url}/small", 1, 600)
        yield from fetch_rows("20 at a time", f"{url}/small", 20, 600)
        yield from fetch_rows("4 MB", f"{url}/large", 1, 20)
    yield from server_rows("aiohttp")
    yield from server_rows("uvicorn")
