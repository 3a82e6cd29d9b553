"""A FastAPI service under uvicorn, in a process of its own on loopback, and a client to time it.

The service runs on plain uvloop, as most do, unless a mode of jsloop's is named.
"""

import asyncio
import contextlib
import functools
import gc
import http.client
import json
import random
import socket
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import jsloop

REQUESTS_PER_SECOND = 100
CONNECTIONS = 32


def light(number):
    return sum(i * i for i in range(300 + number % 7))


def heavy(number):
    return sum(i * i for i in range(500_000 + number))


def compress(block):
    return len(zlib.compress(block))


def count_entries(order):
    return sum(entry["quantity"] for entry in order)


@functools.cache
def cached(number):
    return sum(i * i for i in range(5000 + number))


def numbers():
    return list(range(25_000))


def few_numbers():
    return list(range(12))


def blocks():
    return [random.Random(0).randbytes(800_000)] * 14


def keys():
    return list(range(1200))


def large_orders():
    order = [{"product": f"p{n}", "quantity": n % 5} for n in range(20_000)]
    return [list(order) for _ in range(150)]


WORKLOADS = {
    "light Python": (light, numbers),
    "heavy items": (heavy, few_numbers),
    "C code that frees the GIL": (compress, blocks),
    "large items": (count_entries, large_orders),
    "a cached function": (cached, keys),
}


def make_app():
    from fastapi import FastAPI

    app, pool = FastAPI(), jsloop.WorkerPool()
    items_of = functools.cache(lambda workload: WORKLOADS[workload][1]())

    async def blocking(fn, items):
        return list(map(fn, items))

    async def sleep_per_slice(fn, items):
        results, end = [], 0
        for item in items:
            if time.perf_counter() > end:
                await asyncio.sleep(0)
                end = time.perf_counter() + 0.004
            results.append(fn(item))
        return results

    fixes = {
        "blocking": blocking,
        "budget": jsloop.map_chunked,
        "thread": lambda fn, items: asyncio.to_thread(lambda: [fn(item) for item in items]),
        "workers": pool.map,
        "sleep": sleep_per_slice,
        "idle": lambda fn, items: asyncio.sleep(0.5),
    }

    @app.middleware("http")
    async def add_header(request, call_next):
        response = await call_next(request)
        response.headers["x-service"] = "benchmark"
        return response

    @app.get("/async")
    async def on_the_loop():
        return {"ok": True}

    @app.get("/def")
    def in_a_thread():
        return {"ok": True}

    @app.get("/prepare")
    async def prepare(workload: int):
        """A fresh start, as after a deployment: empty caches, and a pool that is up."""
        nonlocal pool
        items_of(list(WORKLOADS)[workload])
        cached.cache_clear()
        await pool.close()
        pool = jsloop.WorkerPool()
        fixes["workers"] = pool.map
        await asyncio.gather(*(pool.run(callable, light) for _ in range(pool.size)))
        gc.collect()
        gc.freeze()

    @app.get("/job")
    async def job(workload: int, fix: str):
        name, began = list(WORKLOADS)[workload], time.perf_counter()
        await fixes[fix](WORKLOADS[name][0], items_of(name))
        return 1000 * (time.perf_counter() - began)

    return app


async def serve():
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(make_app(), lifespan="off", log_level="error", timeout_keep_alive=600)
    print(listener.getsockname()[1], flush=True)
    await uvicorn.Server(config).serve([listener])


@contextlib.contextmanager
def service(loop="uvloop"):
    """A client of a new service on `uvloop`, on `asyncio`, or in the mode `node` or `browser`."""
    command = [sys.executable, "-m", __spec__.name, loop]
    root = Path(__file__).parent.parent
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Client(int(process.stdout.readline()))
        finally:
            process.terminate()


class Client:
    def __init__(self, port):
        self._port = port
        self._connections = [self._connect() for _ in range(CONNECTIONS)]
        for connection in self._connections:
            get(connection, "/def")

    def prepare(self, workload):
        get(self._connections[0], f"/prepare?workload={list(WORKLOADS).index(workload)}")

    def run_job(self, workload, fix):
        """The job's time in ms, with no other request."""
        with contextlib.closing(self._connect()) as connection:
            return get(connection, f"/job?workload={list(WORKLOADS).index(workload)}&fix={fix}")

    def run_job_under_load(self, workload, fix, route="/async"):
        """The job's time, and the latency of each request that was due during it, in ms.

        Requests come at random, whether or not earlier ones were answered. Each is timed from
        when it was due, so that a stall counts for all the users who would have met it.
        """
        chance, latencies, lock = random.Random(0), [], threading.Lock()
        next_due, end = time.perf_counter() + 0.002, float("inf")

        def user(connection):
            nonlocal next_due
            while True:
                with lock:
                    due, next_due = next_due, next_due + chance.expovariate(REQUESTS_PER_SECOND)
                time.sleep(max(0, due - time.perf_counter()))
                if due > end and latencies:
                    return
                get(connection, route)
                latencies.append(1000 * (time.perf_counter() - due))

        users = [threading.Thread(target=user, args=(each,)) for each in self._connections]
        next_due += 0.05  # for the threads to start
        begin = next_due - 0.002
        for each in users:
            each.start()
        time.sleep(max(0, begin - time.perf_counter()))
        try:
            total = self.run_job(workload, fix)
        finally:
            end = time.perf_counter()
        for each in users:
            each.join()
        return total, latencies

    def _connect(self):
        return http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)


def get(connection, path):
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    assert response.status == 200, body
    return json.loads(body)


if __name__ == "__main__":
    from benchmarks import live_server  # under its own name, by which workers import it
    from benchmarks.workloads import PEER_LOOPS

    if sys.argv[1] in PEER_LOOPS:
        PEER_LOOPS[sys.argv[1]]().run_until_complete(live_server.serve())
    else:
        jsloop.run(live_server.serve, mode=sys.argv[1])
