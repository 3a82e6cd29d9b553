"""Pool calls and messages, beside Python's process pools and Node's worker threads."""

import asyncio
import copy
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from functools import partial

import jsloop
from benchmarks.harness import Row, on_node

MICROSECONDS, MILLISECONDS = 1e6, 1e3
MEGABYTE = 2**20


def increment(number):
    return number + 1


def crunch(count):
    return sum(number * number for number in range(count))


async def call_async(fn, *args):
    return fn(*args)


@asynccontextmanager
async def our_pool(size=2):
    async with jsloop.WorkerPool(size) as pool:
        yield pool.run, pool.map


@asynccontextmanager
async def executor_pool(make):
    with make() as executor:

        async def map_(fn, items):
            chunks = executor.map(fn, items, chunksize=len(items) // 8)
            return await asyncio.to_thread(list, chunks)

        yield partial(asyncio.get_running_loop().run_in_executor, executor), map_


@asynccontextmanager
async def aiomultiprocess_pool():
    import aiomultiprocess

    async with aiomultiprocess.Pool(2) as pool:
        yield (lambda fn, *args: pool.apply(call_async, (fn, *args))), None


def standard_executor():
    return ProcessPoolExecutor(2, multiprocessing.get_context("forkserver"))


def loky_executor():
    import loky

    return loky.ProcessPoolExecutor(2)


def on_pool(start, open_pool, work, count, scale):
    """The time of one of `count` operations, on a pool whose two workers are both warm."""

    async def main():
        async with open_pool() as (run, map_):
            await asyncio.gather(*(run(crunch, 300_000) for _ in range(4)))
            await work(run, map_, 1 + count // 10)
            began = time.perf_counter()
            await work(run, map_, count)
            return (time.perf_counter() - began) * scale / count

    return lambda: start(main())


def pool_row(name, work, count, target, unit="µs", with_aiomultiprocess=False):
    import uvloop

    scale = {"ns": 1e9, "µs": MICROSECONDS, "ms": MILLISECONDS}[unit]
    pools = {
        "ProcessPoolExecutor": partial(executor_pool, standard_executor),
        "loky": partial(executor_pool, loky_executor),
    }
    if work is closures:
        del pools["ProcessPoolExecutor"]  # it takes none
    if with_aiomultiprocess:
        pools["aiomultiprocess"] = aiomultiprocess_pool
    peers = {name: on_pool(uvloop.run, pool, work, count, scale) for name, pool in pools.items()}
    ours = on_pool(jsloop.run, our_pool, work, count, scale)
    return Row(name, unit, ours, peers, target, rounds=3)


async def one_by_one(run, _, count):
    for number in range(count):
        await run(increment, number)


async def closures(run, _, count):
    for number in range(count):
        await run(lambda: number + 1)  # noqa: B023 - it is copied at once


async def all_at_once(run, _, count):
    calls = [run(increment, number) for number in range(count)]
    await (
        jsloop.Promise.all(calls) if type(calls[0]) is jsloop.Promise else asyncio.gather(*calls)
    )


async def mapped(_, map_, count):
    await map_(increment, range(count))


def sending(value):
    async def work(run, _, count):
        for _ in range(count):
            await run(len, value)

    return work


def on_two_workers():
    async def work(run, _, count):
        await asyncio.gather(*(run(crunch, 500_000) for _ in range(count)))

    one, two = (on_pool(jsloop.run, partial(our_pool, n), work, 16, MILLISECONDS) for n in (1, 2))
    return Row("CPU-bound call, on 2 workers", "ms", two, {"1 worker": one}, 1.8, rounds=3)


def echo(scope):
    scope.on("message", scope.post_message)


def stream(scope):
    def send(request):
        count, value = request
        for _ in range(count):
            scope.post_message(value)

    scope.on("message", send)


def with_worker(target, count, begin):
    """Microseconds for each of `count` messages from a worker that has had a first run."""

    async def main():
        worker = jsloop.Worker(target)
        for _ in range(2):
            finished, finish, _ = jsloop.Promise.with_resolvers()
            began = time.perf_counter()
            begin(worker.remove_all_listeners(), count, finish)
            await finished
        cost = (time.perf_counter() - began) * MICROSECONDS / count
        await worker.terminate()
        return cost

    return lambda: jsloop.run(main)


def ping_pong(worker, count, finish):
    worker.on("message", lambda left: worker.post_message(left - 1) if left else finish())
    worker.post_message(count)


def receive_all(value, worker, count, finish):
    def on_message(_):
        nonlocal count
        count -= 1
        if not count:
            finish()

    worker.on("message", on_message)
    worker.post_message((count, value))


def greet(scope):
    scope.post_message(0)


async def start_workers():
    for _ in range(2):
        began = time.perf_counter()
        worker = jsloop.Worker(greet)
        await anext(aiter(worker))
        cost = (time.perf_counter() - began) * MILLISECONDS
        await worker.exited
    return cost


def on_node_worker(inside, begin, count):
    source = f"""
    const {{ Worker }} = require('worker_threads'), n = {count};
    const w = new Worker(`const p = require('worker_threads').parentPort; {inside}`, {{eval: true}});
    const once = () => new Promise(finish => {{ w.removeAllListeners('message'); {begin} }});
    once().then(async () => {{
        const began = performance.now(); await once();
        console.log((performance.now() - began) * 1000 / n); w.terminate();
    }});"""
    return on_node(source)


NODE_START = """
const { Worker } = require('worker_threads');
const start = () => new Promise(done => {
    const began = performance.now();
    new Worker("require('worker_threads').parentPort.postMessage(0)", {eval: true})
        .on('message', () => done(performance.now() - began));
});
start().then(start).then(console.log);
"""


def against_node(work, unit, ours, node, target):
    return Row(work, unit, ours, {"Node": node} if node else {}, target, rounds=3)


def stream_row(name, value, in_javascript, count):
    node = on_node_worker(
        f"p.on('message', n => {{ while (n--) p.postMessage({in_javascript}) }})",
        "let left = n; w.on('message', () => --left || finish()); w.postMessage(n)",
        count,
    )
    return against_node(
        name, "µs", with_worker(stream, count, partial(receive_all, value)), node, 0.67
    )


def broadcaster(scope):
    channel = jsloop.BroadcastChannel("numbers")
    scope.on("message", lambda count: [channel.post_message(7) for _ in range(count)])


def broadcast_row(count):
    def receive(worker, count, finish):
        def on_message(_):
            nonlocal count
            count -= 1
            if not count:
                channel.close()
                finish()

        channel = jsloop.BroadcastChannel("numbers").on("message", on_message)
        worker.post_message(count)

    node = on_node_worker(
        "const c = new BroadcastChannel('n');"
        "p.on('message', n => { while (n--) c.postMessage(7) })",
        "let left = n; const c = new BroadcastChannel('n');"
        "c.onmessage = () => --left || (c.close(), finish()); w.postMessage(n)",
        count,
    )
    ours = with_worker(broadcaster, count, receive)
    return against_node("Broadcast stream of numbers, each", "µs", ours, node, None)


def cloning(clone, value, count=200):
    began = time.perf_counter()
    for _ in range(count):
        clone(value)
    return (time.perf_counter() - began) * MICROSECONDS / count


def rows():
    import numpy

    yield pool_row("Pool call, round trip", one_by_one, 500, 4, with_aiomultiprocess=True)
    yield pool_row("Pool call of a closure, round trip", closures, 500, None)
    yield pool_row("Many small pool calls, each", all_at_once, 4000, 5, with_aiomultiprocess=True)
    yield pool_row("`map` over small items, each (peers: 8 chunks)", mapped, 500_000, None, "ns")
    yield pool_row("1 MB of bytes to a worker", sending(b"x" * MEGABYTE), 30, None)
    yield pool_row("64 MB of bytes to a worker", sending(b"x" * 64 * MEGABYTE), 2, 3, "ms")
    yield pool_row("64 MB NumPy array to a worker", sending(numpy.ones(8 * MEGABYTE)), 2, 3, "ms")
    yield on_two_workers()

    node = on_node_worker(
        "p.on('message', v => p.postMessage(v))",
        "w.on('message', left => left ? w.postMessage(left - 1) : finish()); w.postMessage(n)",
        3000,
    )
    yield against_node("Message round trip", "µs", with_worker(echo, 3000, ping_pong), node, 0.8)
    yield stream_row("Message stream of numbers, each", 7, "7", 100_000)
    record = {"id": 7, "tags": ["a", "b"], "score": 0.5}
    yield stream_row("Message stream of records, each", record, record, 50_000)
    yield broadcast_row(50_000)
    ours = partial(jsloop.run, start_workers)
    yield against_node("Starting a second worker", "ms", ours, on_node(NODE_START), 1)

    records = [copy.deepcopy(record) for _ in range(100)]
    ours, peer = (partial(cloning, f, records) for f in (jsloop.structured_clone, copy.deepcopy))
    yield Row("`structured_clone` of 100 records", "µs", ours, {"deepcopy": peer}, 2)
