"""What chunking costs and spares, and what the delay monitor costs."""

import asyncio
import contextlib
import functools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import uvloop
from aiohttp import web

import jsloop
from benchmarks import workloads as w
from benchmarks.harness import Row
from benchmarks.live_server import service
from benchmarks.suites.runtime import stream_echo

LINE = json.dumps({"id": 7, "tags": ["a", "b"], "entries": [{"price": 1.5, "count": 2}] * 10})


def double(x):
    return x * 2


def add_up(x):
    return sum(range(120))


def label(x):
    return f"{x * 1.1:.3f} {x:,} {x!r:>10}".upper()


def spin(seconds):
    if seconds:
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            pass


async def plain(fn, items):
    return list(map(fn, items))


async def sleep_after_each(fn, items):
    results = []
    for item in items:
        results.append(fn(item))
        await asyncio.sleep(0)
    return results


async def sleep_after_thousand(fn, items):
    results = []
    for start in range(0, len(items), 1000):
        results += map(fn, items[start : start + 1000])
        await asyncio.sleep(0)
    return results


async def loop_over_chunked(fn, items):
    return [fn(item) async for item in jsloop.chunked(items)]


async def time_per_item(way, fn, items):
    began = time.perf_counter_ns()
    results = await way(fn, items)
    return (time.perf_counter_ns() - began) / len(results)


async def longest_stall(way, fn, items):
    with jsloop.monitor_event_loop_delay(resolution=1) as monitor:
        await way(fn, items)
    return monitor.longest_stall


def contenders(measure, fn, items):
    """Ours run on our loop, and the others on uvloop."""

    def on(run, way):
        return lambda: run(measure(way, fn, items))

    return {
        "map_chunked": on(jsloop.run, jsloop.map_chunked),
        "chunked": on(jsloop.run, loop_over_chunked),
        "`list(map())`": on(uvloop.run, plain),
        "`sleep(0)` per item": on(uvloop.run, sleep_after_each),
        "`sleep(0)` per thousand": on(uvloop.run, sleep_after_thousand),
    }


def row(work, unit, ways, ours, peer, target, *others):
    return Row(work, unit, ways[ours], {peer: ways[peer]}, target, {o: ways[o] for o in others})


def chunking_cost(work, fn, items, most=None, others=("`sleep(0)` per item",)):
    ways = contenders(time_per_item, fn, items)
    target = most and round(1 / most, 2)
    others = (*others, "`sleep(0)` per thousand")
    return row(
        f"`map_chunked`, {work}", "ns", ways, "map_chunked", "`list(map())`", target, *others
    )


def on_a_live_server(loop, route, workload="light Python"):
    """The service starts with the first measurement, so that a row which is left out is free."""

    @functools.cache
    def client():
        started = stack.enter_context(service(loop))
        started.prepare(workload)
        return started

    def latency(fix):
        return lambda: median(client().run_job_under_load(workload, fix, f"/{route}")[1])

    def total(fix):
        return lambda: client().run_job(workload, fix)

    name = f"`map_chunked` in FastAPI on {loop}"
    with contextlib.ExitStack() as stack:
        work = f"{name}: median latency of the `{route}` route (target: idle + 6 ms)"
        peers, others = {"`sleep(0)` per 4 ms": latency("sleep")}, {"idle": latency("idle")}
        yield Row(work, "ms", latency("budget"), peers, 2, others, rounds=5)
        if route == "async":
            peers = {"`list(map())`": total("blocking")}
            yield Row(
                f"{name}: the job on a quiet loop", "ms", total("budget"), peers, 0.9, rounds=15
            )


def monitor_cost(work, run, start, n):
    async def monitored():
        with jsloop.monitor_event_loop_delay():
            return await w.time_workload(start, n)

    without = {"unmonitored": lambda: run(w.time_workload(start, n))}
    return Row(f"Monitored: {work}", "ns", lambda: run(monitored()), without, 0.97, rounds=11)


async def web_requests(n, done):
    async def hello(request):
        return web.Response(text="hello")

    runner = web.ServerRunner(web.Server(hello))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    reader, writer = await asyncio.open_connection(*runner.addresses[0])
    for _ in range(n):
        writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        await reader.readuntil(b"hello")
    done()
    writer.close()
    await runner.cleanup()


async def idle_cpu():
    with jsloop.monitor_event_loop_delay():
        began = time.process_time()
        await asyncio.sleep(1)
        return 100 * (time.process_time() - began)


def rows():
    numbers = list(range(200_000))
    yield chunking_cost("`x * 2`", double, numbers, 1.25)
    yield chunking_cost("`x * 2`, two million", double, numbers * 10, 1.25, others=())
    yield chunking_cost("`x * 2`, a thousand", double, numbers[:1000])
    yield chunking_cost("results of two types", lambda x: x if x & 1 else None, numbers)
    yield chunking_cost("the built-in `abs`", abs, numbers)
    yield chunking_cost("about 1 µs of arithmetic", add_up, numbers[:50_000], 1.05)
    yield chunking_cost("about 1 µs of formatting", label, numbers[:50_000], 1.05)
    yield chunking_cost("`json.loads`", json.loads, [LINE] * 10_000, 1.05)

    ways = contenders(time_per_item, double, numbers)
    yield row("`chunked`, `x * 2`", "ns", ways, "chunked", "`sleep(0)` per item", 2)
    for cost, count in ((0.2, 1000), (7, 40)):
        ways = contenders(longest_stall, spin, [0] * 100_000 + [cost / 1000] * count)
        for ours in ("map_chunked", "chunked"):
            work = f"`{ours}`, longest stall when items turn to {cost} ms each"
            yield row(work, "ms", ways, ours, "`sleep(0)` per thousand", 4)

    for loop, route in (
        ("uvloop", "async"),
        ("uvloop", "def"),
        ("asyncio", "async"),
        ("node", "async"),
    ):
        yield from on_a_live_server(loop, route)

    yield monitor_cost("chain of immediates", jsloop.run, w.immediate_chain, 200_000)
    yield monitor_cost("aiohttp server", jsloop.run, web_requests, 2500)
    yield monitor_cost("aiohttp server on plain uvloop", uvloop.run, web_requests, 2500)
    yield monitor_cost("aiohttp server on plain asyncio", asyncio.run, web_requests, 2500)
    yield monitor_cost(
        "stream echo on plain asyncio, no other timer", asyncio.run, stream_echo, 5000
    )
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(time.sleep, [0.05] * 40))
        yield monitor_cost("aiohttp server beside 40 threads", uvloop.run, web_requests, 2500)
    idle = "Monitored: an idle loop (target: under 3)"
    yield Row(idle, "% of a core", lambda: jsloop.run(idle_cpu), {}, rounds=3)
