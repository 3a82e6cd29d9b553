"""Node's phases, and the checkpoint after every callback."""

import asyncio
import contextvars
import os
import signal
import socket
import sys
import threading
import warnings

import pytest

import jsloop
from jsloop import (
    Promise,
    clear_immediate,
    fs,
    next_tick,
    queue_microtask,
    set_immediate,
    set_timeout,
)

from support import in_both_modes, spin, unix_only


def test_ticks_then_microtasks_then_tasks(run_virtual, log):
    def main():
        set_timeout(log, 0, "timer")
        set_immediate(log, "immediate")
        Promise.resolve("then").then(log)
        next_tick(log, "tick")
        queue_microtask(log, "microtask")
        log("main")

    run_virtual(main)
    assert log == ["main", "tick", "then", "microtask", "immediate", "timer"]


def test_each_queue_is_drained_whole_before_the_other(run, log):
    def first_tick():
        queue_microtask(log, "microtask of a tick")
        next_tick(log, "tick of a tick")

    def main():
        queue_microtask(next_tick, log, "tick of a microtask")
        next_tick(first_tick)

    run(main)
    assert log == ["tick of a tick", "microtask of a tick", "tick of a microtask"]


@in_both_modes
@pytest.mark.parametrize("schedule", [set_timeout, set_immediate])
def test_a_microtask_runs_between_two_due_tasks(run, log, schedule, mode):
    def main():
        schedule(lambda: queue_microtask(log, "microtask"))
        schedule(lambda: log("second"))
        spin(3)

    run(main, mode=mode)
    assert log == ["microtask", "second"]


def race(log):
    set_immediate(log, "immediate")
    set_timeout(log, 0, "timer")
    spin(3)


def test_a_timer_that_came_due_in_main_precedes_the_first_immediate(run, log):
    run(race, log)
    assert log == ["timer", "immediate"]


def test_from_an_io_callback_the_immediate_is_always_first(run, log):
    run(lambda: fs.read_file(__file__, lambda: race(log)))
    assert log == ["immediate", "timer"]


def test_an_immediate_of_an_immediate_waits_for_due_timers(run, log):
    run(lambda: set_immediate(race, log))
    assert log == ["timer", "immediate"]


def test_an_immediate_can_clear_itself_and_a_later_one(run, log):
    def main():
        def first():
            clear_immediate(handles[0])
            clear_immediate(handles[1])
            log(handles[0].has_ref())

        handles = [set_immediate(first), set_immediate(log, 2), set_immediate(log, 3)]

    run(main)
    assert log == [False, 3]


@unix_only
def test_io_made_ready_by_a_timer_precedes_its_immediate(run, log):
    async def main(ours, theirs):
        loop = asyncio.get_running_loop()
        loop.add_reader(ours, lambda: (loop.remove_reader(ours), log("io")))
        set_timeout(lambda: (theirs.send(b"x"), set_immediate(log, "immediate")), 1)

    ours, theirs = socket.socketpair()
    with ours, theirs:
        run(main, ours, theirs)
    assert log == ["io", "immediate"]


def with_microtask(log):
    log("callback")
    queue_microtask(log, "microtask")


async def in_task(log):
    with_microtask(log)


def from_thread(loop, log):
    thread = threading.Thread(target=loop.call_soon_threadsafe, args=(with_microtask, log))
    thread.start()
    thread.join()


def from_future(loop, log):
    future = loop.create_future()
    future.add_done_callback(lambda _: with_microtask(log))
    future.set_result(None)


ASYNCIO_SOURCES = {
    "call_soon": lambda loop, log: loop.call_soon(with_microtask, log),
    "call_later": lambda loop, log: loop.call_later(0, with_microtask, log),
    "task": lambda loop, log: loop.create_task(in_task(log)),
    "future": from_future,
    "thread": from_thread,
}


@in_both_modes
@pytest.mark.parametrize("after_io", [False, True])
@pytest.mark.parametrize("source", ASYNCIO_SOURCES)
def test_asyncio_callbacks_get_a_checkpoint_each(run, log, source, after_io, mode):
    async def main():
        loop = asyncio.get_running_loop()
        if after_io:
            await loop.getaddrinfo("127.0.0.1", 80)
        for _ in range(2):
            ASYNCIO_SOURCES[source](loop, log)

    run(main, mode=mode)
    assert log == ["callback", "microtask"] * 2


class PlainProtocol(asyncio.Protocol):
    def __init__(self, log):
        self.log = log

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        with_microtask(self.log)
        self.transport.close()


class SlottedProtocol(asyncio.Protocol):
    __slots__ = ("log", "transport")
    __init__ = PlainProtocol.__init__
    connection_made = PlainProtocol.connection_made
    data_received = PlainProtocol.data_received


@pytest.mark.parametrize("kind", [PlainProtocol, SlottedProtocol])
def test_protocol_callbacks_get_a_checkpoint_each(run, log, kind):
    async def main():
        loop, peers = asyncio.get_running_loop(), []
        for _ in range(2):
            ours, theirs = socket.socketpair()
            mine = kind(log)
            transport, protocol = await loop.create_connection(lambda p=mine: p, sock=ours)
            assert transport.get_protocol() is protocol is mine
            peers.append(theirs)
        for peer in peers:
            with peer:
                peer.send(b"x")

    run(main)
    assert log == ["callback", "microtask"] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix's readers and signals")
def test_readers_and_signal_handlers_get_a_checkpoint_each(run, log):
    def on_readable(loop, fd):
        loop.remove_reader(fd)
        os.close(fd)
        with_microtask(log)

    async def main():
        loop = asyncio.get_running_loop()
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            loop.add_signal_handler(number, with_microtask, log)
            signal.raise_signal(number)
            readable, writable = os.pipe()
            os.close(writable)
            loop.add_reader(readable, on_readable, loop, readable)
        while len(log) < 8:
            await asyncio.sleep(0.001)

    run(main)
    assert log == ["callback", "microtask"] * 4


def test_plain_asyncio_keeps_asyncios_order(run):
    async def main():
        loop, seen = asyncio.get_running_loop(), []

        async def worker(name):
            for step in range(3):
                seen.append((name, step))
                loop.call_soon(seen.append, (name, "soon"))
                loop.call_soon_threadsafe(seen.append, (name, "threadsafe"))
                loop.call_soon(seen.append, "cancelled").cancel()
                await asyncio.sleep(0)

        loop.call_later(0, seen.append, "later")
        loop.call_soon(seen.append, "soon")
        await asyncio.sleep(0.001)
        await asyncio.gather(worker("a"), worker("b"))
        return seen

    assert run(main) == asyncio.run(main())


@in_both_modes
def test_endless_chains_of_either_kind_starve_nothing(run, log, mode):
    def again():
        if len(log) < 3:
            set_immediate(again)

    async def main():
        again()
        set_timeout(log, 1, "timer")
        asyncio.get_running_loop().call_later(0.001, log, "call_later")
        fs.read_file(__file__, lambda: log("file"))
        while len(log) < 3:
            await asyncio.sleep(0)

    run(main, mode=mode)
    assert sorted(log) == ["call_later", "file", "timer"]


def through_policy(main, backend):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        jsloop.install(backend=backend)
        try:
            asyncio.run(main)
        finally:
            asyncio.set_event_loop_policy(None)


def through_factory(factory, main):
    with asyncio.Runner(loop_factory=factory) as runner:
        runner.run(main)


def bare_loop(backend):
    return (asyncio if backend == "asyncio" else __import__("uvloop")).new_event_loop()


ENTRY_POINTS = {
    "policy": through_policy,
    "factory": lambda main, b: through_factory(lambda: jsloop.new_event_loop(backend=b), main),
    "guest": lambda main, b: through_factory(lambda: bare_loop(b), main),
}


@pytest.mark.parametrize("entry", ENTRY_POINTS)
def test_every_way_in_gives_nodes_order(entry, backend, log):
    @jsloop.async_function
    async def greet():
        log("async function")
        await Promise.resolve()
        log("resumed")

    async def main():
        queue_microtask(log, "microtask")
        next_tick(log, "tick")
        greet()
        race(log)
        await jsloop.sleep(5)
        await Promise(lambda resolve: set_immediate(resolve))

    ENTRY_POINTS[entry](main(), backend)
    assert log == ["async function", "tick", "microtask", "resumed", "timer", "immediate"]


variable = contextvars.ContextVar("variable", default="unset")
SCHEDULERS = {
    "timer": set_timeout,
    "immediate": set_immediate,
    "microtask": queue_microtask,
    "tick": next_tick,
    "then": lambda fn: Promise.resolve().then(fn),
    "frame": jsloop.request_animation_frame,
    "idle": jsloop.request_idle_callback,
    "file": lambda fn: fs.read_file(__file__, fn),
}


@in_both_modes
@pytest.mark.parametrize("name", [*SCHEDULERS, "call_later"])
def test_a_callback_runs_in_a_copy_of_the_context_that_scheduled_it(run_virtual, log, name, mode):
    schedule = SCHEDULERS.get(name, lambda fn: asyncio.get_running_loop().call_later(0.001, fn))

    def callback():
        log(variable.get())
        variable.set("leaked")

    def main():
        for _ in range(150):  # enough to leave the path that the first timers of a turn take
            schedule(callback)
        variable.set("set")
        schedule(callback)
        variable.set("too late")

    contextvars.Context().run(run_virtual, main, mode=mode)
    assert sorted(log) == ["set"] + ["unset"] * 150


@in_both_modes
@pytest.mark.parametrize("name", SCHEDULERS)
def test_an_async_callback_starts_at_once(run_virtual, log, name, mode):
    async def callback():
        queue_microtask(log, "microtask")
        log("started")
        await Promise.resolve()
        log("resumed")

    run_virtual(lambda: SCHEDULERS[name](callback) and None, mode=mode)
    assert log == ["started", "microtask", "resumed"]


def test_loops_in_two_threads_share_nothing(run):
    both_running, seen = threading.Barrier(2), {}

    async def main(name):
        variable.set(name)
        jsloop.process.on(
            "unhandled_rejection", lambda reason: heard.append((reason, variable.get()))
        )
        heard = seen[name] = []
        both_running.wait()
        for _ in range(100):
            Promise.reject(name)
            await jsloop.sleep(0)

    threads = [threading.Thread(target=run, args=(main, name)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == {name: [(name, name)] * 100 for name in "ab"}
