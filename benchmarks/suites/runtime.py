"""Timers, immediates, microtasks and promises, and plain asyncio code on our loop."""

import asyncio
import random
import subprocess
import sys
import tracemalloc

import promise
import promisio

import jsloop
from benchmarks import workloads as w
from benchmarks.harness import Row, on_node
from benchmarks.workloads import on_loop, under_cli, under_run

N = 100_000

NODE_PRELUDE = """
const n = Number(process.argv[1]), began = performance.now(), nothing = () => {};
const done = () => console.log((performance.now() - began) * 1e6 / n);
const chain = (schedule, left = n) => { const link = () => --left ? schedule(link) : done(); schedule(link) };
"""
NODE = {
    w.microtask_chain: "chain(queueMicrotask)",
    w.tick_chain: "chain(process.nextTick)",
    w.immediate_chain: "chain(setImmediate)",
    w.immediate_burst: "for (let i = 1; i < n; i++) setImmediate(nothing); setImmediate(done)",
    w.timers_fired: "for (let i = 1; i < n; i++) setTimeout(nothing, 1 + i % 5); setTimeout(done, 5)",
    w.timers_cleared: "for (let i = 0; i < n; i++) clearTimeout(setTimeout(nothing, 1000)); done()",
    w.then_chain: "let p = Promise.resolve(0); for (let i = 0; i < n; i++) p = p.then(v => v + 1); p.then(done)",
    w.promise_all: "const r = []; Promise.all(Array.from({length: n}, () => new Promise(ok => r.push(ok)))).then(done); r.forEach(ok => ok(1))",
    w.await_settled: "(async p => { for (let i = 0; i < n; i++) await p; done() })(Promise.resolve(1))",
}


def against_uvloop(work, ours, theirs, target):
    others = {name: on_loop(name, theirs, N) for name in ("asyncio", "rloop")}
    others["Node"] = on_node(NODE_PRELUDE + NODE[ours], N)
    return Row(
        work, "ns", under_run(ours, N), {"uvloop": on_loop("uvloop", theirs, N)}, target, others
    )


def library_chain(library):
    def start(n, done):
        link = library.Promise.resolve(0)
        for _ in range(n):
            link = link.then(w.increment)
        link.then(done)

    return start


def library_all(library):
    def start(n, done):
        resolvers = []
        pending = [library.Promise(lambda ok, fail: resolvers.append(ok)) for _ in range(n)]
        library.Promise.all(pending).then(done)
        for resolve in resolvers:
            resolve(1)

    return start


def pending_chain(n, done):
    """`promise` runs a settled promise's handler inside `then`, which is no chain at all."""
    first = link = promise.Promise()
    for _ in range(n):
        link = link.then(w.increment)
    link.then(done)
    first.do_resolve(0)


def against_promises(work, ours, with_futures, with_promise, with_promisio, target=2):
    peers = {
        "futures": on_loop("uvloop", with_futures, N),
        "promise": on_loop("uvloop", with_promise, N),
        "promisio": on_loop("uvloop", with_promisio, N),
    }
    return Row(
        work,
        "ns",
        under_run(ours, N),
        peers,
        target,
        {"Node": on_node(NODE_PRELUDE + NODE[ours], N)},
    )


async def many_tasks(n, done):
    await asyncio.gather(*(asyncio.sleep(0) for _ in range(n)))
    done()


async def queue_ping_pong(n, done):
    queue = asyncio.Queue(1)

    async def produce():
        for i in range(n):
            await queue.put(i)

    async with asyncio.TaskGroup() as group:
        group.create_task(produce())
        for _ in range(n):
            await queue.get()
    done()


async def stream_echo(n, done):
    async def echo(reader, writer):
        while line := await reader.readline():
            writer.write(line)
        writer.close()

    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        for _ in range(n):
            writer.write(b"ping\n")
            await reader.readline()
        done()
        writer.write_eof()
        await reader.read()
        writer.close()


def plain_asyncio(work, start, n=N):
    peers = {"uvloop": on_loop("uvloop", start, n)}
    others = {
        "asyncio": on_loop("asyncio", start, n),
        "jsloop on asyncio": under_run(start, n, backend="asyncio"),
    }
    return Row(f"Plain asyncio: {work}", "ns", under_run(start, n), peers, 0.85, others)


def bytes_per_timer(run, schedule, delays):
    async def main():
        tracemalloc.start()
        timers = [schedule(delay) for delay in delays]
        used = tracemalloc.get_traced_memory()[0] - sys.getsizeof(timers)
        tracemalloc.stop()
        for timer in timers:
            timer.cancel()
        return used / len(timers)

    return lambda: run(main())


def memory(work, delays):
    def call_later(delay):
        return asyncio.get_running_loop().call_later(delay / 1000, w.nothing)

    ours = bytes_per_timer(jsloop.run, lambda delay: jsloop.set_timeout(w.nothing, delay), delays)
    return Row(
        work, "B", ours, {"asyncio": bytes_per_timer(asyncio.run, call_later, delays)}, 1, rounds=1
    )


def import_time():
    source = "import asyncio, time; t = time.perf_counter(); import jsloop; print(time.perf_counter() - t)"
    return 1000 * float(subprocess.check_output([sys.executable, "-c", source]))


def rows():
    yield against_uvloop("Microtask chain", w.microtask_chain, w.call_soon_chain, 3)
    yield against_uvloop("Tick chain", w.tick_chain, w.call_soon_chain, 3)
    yield against_uvloop("Timer set and fired", w.timers_fired, w.call_later_fired, 3)
    yield against_uvloop("Timer set and cleared", w.timers_cleared, w.call_later_cancelled, 3)
    yield against_uvloop("Immediates in a burst", w.immediate_burst, w.call_soon_burst, 1.5)
    yield against_uvloop("Immediates in a chain", w.immediate_chain, w.call_soon_chain, 1)
    yield against_uvloop("Await of a settled promise", w.await_settled, w.sleep_zero, 1.5)
    yield against_promises(
        "`then` chain", w.then_chain, w.future_chain, pending_chain, library_chain(promisio), 3
    )
    yield against_promises(
        "`Promise.all`",
        w.promise_all,
        w.gather_futures,
        library_all(promise),
        library_all(promisio),
    )

    yield plain_asyncio("`call_soon` chain", w.call_soon_chain)
    yield plain_asyncio("`call_soon` burst", w.call_soon_burst)
    yield plain_asyncio("`call_later` fired", w.call_later_fired)
    yield plain_asyncio("`call_later` cancelled", w.call_later_cancelled)
    yield plain_asyncio("`sleep(0)`", w.sleep_zero)
    yield plain_asyncio("tasks under `gather`", many_tasks, N // 10)
    yield plain_asyncio("queue between two tasks", queue_ping_pong, N // 5)
    yield plain_asyncio("stream echo", stream_echo, N // 20)

    random_delays = random.Random(1).choices(range(60_000, 70_000), k=1_000_000)
    yield memory("A million pending timers of 10,000 durations, each", random_delays)
    yield memory("A million pending timers, no two alike, each", range(60_000, 1_060_000))
    million = {"uvloop": on_loop("uvloop", w.call_later_fired, 10 * N)}
    yield Row(
        "Timer set and fired, a million",
        "ns",
        under_run(w.timers_fired, 10 * N),
        million,
        3,
        rounds=3,
    )
    chain = {"uvloop": on_loop("uvloop", w.call_soon_chain, N)}
    yield Row("Microtask chain under `jsloop run`", "ns", under_cli(w.microtask_chain, N), chain, 2)
    yield Row("`import jsloop` after asyncio (target: under 15 ms)", "ms", import_time, {})
