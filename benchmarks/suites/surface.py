"""Each in-process feature at three sizes and through each way in, on workloads not tuned to."""

import asyncio
import copy
import functools
import random
from pathlib import Path

import jsloop
from benchmarks import workloads as w
from benchmarks.harness import Row
from benchmarks.workloads import on_loop, under_cli, under_run
from jsloop import Promise

RECORD = {"id": 7, "tags": ["a", "b"], "point": (1.5, 2.5), "owner": {"name": "Ada"}}


def countdown(n, done):
    """A callback that takes any arguments, and calls `done` on its nth call."""
    calls = iter(range(n - 1, -1, -1))
    return lambda *_: next(calls) or done()


def burst_with_arguments(schedule, n, done):
    count = countdown(n, done)
    for i in range(n):
        schedule(count, i, "label")


def microtasks(n, done):
    burst_with_arguments(jsloop.queue_microtask, n, done)


def ticks(n, done):
    burst_with_arguments(jsloop.next_tick, n, done)


def immediates(n, done):
    burst_with_arguments(jsloop.set_immediate, n, done)


def posted_tasks(n, done):
    burst_with_arguments(
        lambda *call: jsloop.scheduler.post_task(functools.partial(*call)), n, done
    )


def idle_callbacks(n, done):
    burst_with_arguments(lambda fn, *_: jsloop.request_idle_callback(fn), n, done)


def call_soons(n, done):
    burst_with_arguments(asyncio.get_running_loop().call_soon, n, done)


def frames_cancelled(n, done):
    for request in [jsloop.request_animation_frame(w.nothing) for _ in range(n)]:
        jsloop.cancel_animation_frame(request)
    done()


def deadlines_dropped(call_later, n, done):
    """Many timeouts of mixed lengths are pending at once, and none is reached."""
    uniform = random.Random(1).uniform
    for timer in [call_later(uniform(60, 61)) for _ in range(n)]:
        timer.cancel()
    done()


def timeouts(n, done):
    deadlines_dropped(lambda seconds: jsloop.set_timeout(w.nothing, seconds * 1000), n, done)


def call_laters(n, done):
    call_later = asyncio.get_running_loop().call_later
    deadlines_dropped(lambda seconds: call_later(seconds, w.nothing), n, done)


def debounce_by_refresh(n, done):
    timer = jsloop.set_timeout(w.nothing, 500)
    for _ in range(n):
        timer.refresh()
    timer.cancel()
    done()


def debounce_by_call_later(n, done):
    call_later = asyncio.get_running_loop().call_later
    timer = call_later(0.5, w.nothing)
    for _ in range(n):
        timer.cancel()
        timer = call_later(0.5, w.nothing)
    timer.cancel()
    done()


def sleeps(n, done):
    Promise.all([jsloop.sleep(1) for _ in range(n)]).then(done)


def asyncio_sleeps(n, done):
    asyncio.gather(*[asyncio.sleep(0.001) for _ in range(n)]).add_done_callback(done)


async def check(number):
    if number % 10 == 0:
        raise ValueError(number)
    return number


def async_functions(n, done):
    Promise.all_settled(map(jsloop.async_function(check), range(n))).then(done)


def tasks(n, done):
    asyncio.gather(*map(check, range(n)), return_exceptions=True).add_done_callback(done)


async def races(n, done):
    shutdown = Promise(lambda: None)
    for i in range(n):
        await Promise.race([shutdown, Promise.resolve(i)])
    done()


async def first_completed(n, done):
    loop = asyncio.get_running_loop()
    shutdown = loop.create_future()
    for i in range(n):
        result = loop.create_future()
        result.set_result(i)
        await asyncio.wait([shutdown, result], return_when=asyncio.FIRST_COMPLETED)
    done()


def clones(n, done):
    for _ in range(n):
        jsloop.structured_clone(RECORD)
    done()


def deep_copies(n, done):
    for _ in range(n):
        copy.deepcopy(RECORD)
    done()


def port_messages(n, done):
    channel = jsloop.MessageChannel()
    channel.port2.on("message", countdown(n, lambda: (channel.port2.close(), done())))
    for _ in range(n):
        channel.port1.post_message(RECORD)


async def queued_copies(n, done):
    queue = asyncio.Queue()
    for _ in range(n):
        queue.put_nowait(copy.deepcopy(RECORD))
    for _ in range(n):
        await queue.get()
    done()


async def file_reads(n, done):
    for _ in range(n):
        await jsloop.fs.read_file(__file__)
    done()


async def threaded_reads(n, done):
    for _ in range(n):
        await asyncio.to_thread(Path(__file__).read_bytes)
    done()


FEATURES = [
    ("Microtasks with arguments", microtasks, "`call_soon`", call_soons),
    ("Ticks with arguments", ticks, "`call_soon`", call_soons),
    ("Immediates with arguments", immediates, "`call_soon`", call_soons),
    ("`post_task`", posted_tasks, "`call_soon`", call_soons),
    ("Idle callbacks", idle_callbacks, "`call_soon`", call_soons),
    ("Frames requested and cancelled", frames_cancelled, "`call_later`", call_laters),
    ("Mixed timeouts set and cleared", timeouts, "`call_later`", call_laters),
    ("Debounce with `refresh`", debounce_by_refresh, "`call_later`", debounce_by_call_later),
    ("`sleep` under `all`", sleeps, "`gather`", asyncio_sleeps),
    ("Async functions under `all_settled`", async_functions, "`gather`", tasks),
    ("`race` against a shutdown signal", races, "`wait`", first_completed),
    ("`structured_clone`", clones, "`deepcopy`", deep_copies),
    ("Port messages", port_messages, "`Queue` and `deepcopy`", queued_copies),
    ("`fs.read_file`", file_reads, "`to_thread`", threaded_reads),
]
ROUNDS = {100: 15, 10_000: 3, 1_000_000: 1}


def rows():
    for name, ours, peer, theirs in FEATURES:
        for n, rounds in ROUNDS.items():
            if ours is file_reads and n > 10_000:
                continue  # minutes of the same system calls
            ways_in = {
                "browser mode": under_run(ours, n, mode="browser"),
                "asyncio backend": under_run(ours, n, backend="asyncio"),
                "`new_event_loop`": on_loop(jsloop.new_event_loop, ours, n),
                "guest": on_loop("uvloop", ours, n),
                "`jsloop run`": under_cli(ours, n),
            }
            peers = {peer: on_loop("uvloop", theirs, n)}
            others = ways_in if n == 10_000 else {}
            yield Row(f"{name}, {n:,}", "ns", under_run(ours, n), peers, 2, others, rounds)
