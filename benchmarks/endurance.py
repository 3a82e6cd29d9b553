"""Run timers, promises, fetches and workers together; fail if memory or descriptors grow.

python -m benchmarks.endurance 600
"""

import argparse
import asyncio
import gc
import os
import statistics
import sys
import threading
import time
from typing import NamedTuple

import psutil
from aiohttp import web

import jsloop
from jsloop import AbortController, AbortSignal, Promise, fetch, once, sleep

SAMPLES = 20
FEWEST_ROUNDS = 3  # between samples, however slow the machine


class Usage(NamedTuple):
    memory_mb: float
    objects: float
    descriptors: float
    threads: float
    processes: float


# The growth that passes for flat. Pooled connections come and go, and allocators settle slowly.
ALLOWED = Usage(memory_mb=5, objects=500, descriptors=6, threads=2, processes=1)


def usage():
    gc.collect()
    this = psutil.Process()
    return Usage(
        this.memory_info().rss / 1e6,
        len(gc.get_objects()),
        this.num_fds() if os.name == "posix" else this.num_handles(),
        threading.active_count(),
        len(this.children(recursive=True)),
    )


async def timers(signal):
    for _ in range(100):
        jsloop.clear_timeout(jsloop.set_timeout(print, 3_600_000))
    beats = jsloop.set_interval(list, 1)
    assert await Promise.all([sleep(n % 3, n, signal) for n in range(100)]) == list(range(100))
    jsloop.clear_interval(beats)
    await jsloop.scheduler.post_task(jsloop.scheduler.yield_, "background", signal=signal)
    await Promise(lambda resolve: jsloop.request_animation_frame(resolve))


async def promises(never):
    @jsloop.async_function
    async def double(n):
        return 2 * await Promise.race([never, Promise.resolve(n)])

    results = await Promise.all_settled([double(n).then(lambda n: 1 / n) for n in range(100)])
    assert [result.status for result in results[:2]] == ["rejected", "fulfilled"]


async def fetches(url, signal):
    for size in (10, 300_000):
        response = await fetch(url, "POST", body=bytes(size), signal=signal)
        assert len(await response.bytes()) == size
    await fetch(f"{url}/endless", signal=signal)  # and never read
    controller = AbortController()
    either = AbortSignal.any([signal, controller.signal])
    reading = (await fetch(f"{url}/endless", signal=either)).text().catch(lambda reason: reason)
    controller.abort("enough")
    assert await reading == "enough"


def echo_once(scope):
    scope.once("message", scope.post_message)


async def workers(pool, number):
    assert await pool.map(abs, range(-20, 0)) == list(range(20, 0, -1))
    if number % FEWEST_ROUNDS == 0:
        worker = jsloop.Worker(echo_once)
        worker.post_message(bytes(100_000))
        reply, ending = await Promise.all([once(worker, name) for name in ("message", "exit")])
        assert (len(reply[0]), ending) == (100_000, [0])


async def answer(request):
    if request.method == "POST":
        return web.Response(body=await request.read())
    await web.StreamResponse().prepare(request)
    return await asyncio.get_running_loop().create_future()  # until the client hangs up


async def endure(seconds, pause):
    """How many rounds there were, and the usage at even steps along the way."""
    server = web.ServerRunner(web.Server(answer, handler_cancellation=True))
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{server.addresses[0][1]}"
    # These outlive every round, so whatever stays attached to them is a leak.
    signal, never = AbortController().signal, Promise.with_resolvers().promise
    rounds, samples = 0, []
    async with jsloop.WorkerPool(2) as pool:
        for _ in range(SAMPLES):
            end, least = time.monotonic() + seconds / SAMPLES, rounds + FEWEST_ROUNDS
            while time.monotonic() < end or rounds < least:
                mix = timers(signal), promises(never), fetches(url, signal), workers(pool, rounds)
                await Promise.all(mix)
                await sleep(pause)
                rounds += 1
            samples.append(usage())
    await server.cleanup()
    return rounds, samples


def report(samples):
    """Print the second quarter of the run beside the last, and return the names of what grew."""
    quarter = len(samples) // 4
    early, late = (
        map(statistics.median, zip(*part, strict=True))
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    grown = []
    for name, before, after, allowed in zip(Usage._fields, early, late, ALLOWED, strict=True):
        print(f"{name:12} {before:10,.1f} -> {after:10,.1f}")
        if after - before > allowed:
            grown.append(name)
    return grown


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("seconds", type=float)
    parser.add_argument(
        "--pause", type=float, default=0, metavar="MS", help="rest after each round"
    )
    parser.add_argument("--mode", choices=["node", "browser"], default="node")
    parser.add_argument("--backend", choices=["uvloop", "asyncio"])
    options = parser.parse_args()
    rounds, samples = jsloop.run(
        endure, options.seconds, options.pause, mode=options.mode, backend=options.backend
    )
    print(f"{rounds:,} rounds")
    if grown := report(samples):
        sys.exit(f"Not flat: {', '.join(grown)}")


if __name__ == "__main__":
    main()
