"""What keeps a program alive, and how it ends."""

import asyncio
import concurrent.futures
import gc
import inspect
import socket
import threading
import time

import pytest

import jsloop
from jsloop import Promise, next_tick, process, queue_microtask, set_immediate, set_timeout

from support import in_both_modes, spin


async def answer(value=42):
    await asyncio.sleep(0)
    return value


@pytest.mark.parametrize(
    "arguments",
    [
        lambda: (lambda: 42,),
        lambda: (answer, 42),
        lambda: (answer(),),
        lambda: (jsloop.async_function(answer),),
        lambda: (jsloop.sleep, 1, 42),
    ],
)
def test_run_returns_the_awaited_result_of_any_kind_of_main(run, arguments):
    assert run(*arguments()) == 42


def soon_from_a_daemon(function, *args):
    """Any other thread would itself keep the program alive."""
    timer = threading.Timer(0.02, function, args)
    timer.daemon = True
    timer.start()


def later_in_a_task(log):
    async def work():
        await asyncio.sleep(0.002)
        log("done")

    log.task = asyncio.create_task(work())


def in_a_concurrent_future(log):
    future = concurrent.futures.Future()
    soon_from_a_daemon(future.set_result, "done")
    Promise.resolve(future).then(log)


def in_an_executor(log):
    job = asyncio.get_running_loop().run_in_executor(None, time.sleep, 0.02)
    job.add_done_callback(lambda _: log("done"))


async def on_a_connection(log):
    class Listener(asyncio.Protocol):
        def connection_lost(self, error):
            log("done")

    ours, theirs = socket.socketpair()
    await asyncio.get_running_loop().create_connection(Listener, sock=ours)
    soon_from_a_daemon(theirs.close)


async def on_a_server(log):
    server = await asyncio.start_server(print, "127.0.0.1", 0)
    set_timeout(lambda: (server.close(), log("done")), 20).unref()


@in_both_modes
@pytest.mark.parametrize(
    "main",
    [
        lambda log: set_timeout(log, 5, "done"),
        lambda log: set_timeout(log, 5, "done").unref().ref(),
        lambda log: set_immediate(log, "done"),
        lambda log: asyncio.get_running_loop().call_later(0.005, log, "done"),
        later_in_a_task,
        in_a_concurrent_future,
        in_an_executor,
        on_a_connection,
        on_a_server,
    ],
)
def test_pending_work_keeps_the_program_alive(run, log, main, mode):
    run(main, log, mode=mode)
    assert log == ["done"]


def test_with_only_unreferenced_work_nothing_runs_even_if_overdue(run, log):
    def main():
        set_timeout(log, 1, "timer").unref()
        set_immediate(log, "immediate").unref()
        spin(3)

    run(main)
    assert log == []


def test_unreferenced_work_runs_while_the_loop_turns(run_virtual, log):
    def main():
        set_immediate(log, "immediate").unref()
        set_timeout(log, 10, "last")
        set_timeout(log, 10, "in the last turn").unref()
        set_timeout(log, 11, "never").unref()

    run_virtual(main)
    assert log == ["immediate", "last", "in the last turn"]


def test_tasks_parked_on_a_promise_end_quietly(run, log, caplog):
    async def park(promise):
        await promise
        log("woke")

    async def main():
        never = log.kept = Promise(lambda: None)
        jsloop.async_function(park)(never).catch(log)
        jsloop.async_function(park)(Promise(lambda: None)).catch(log)
        asyncio.create_task(park(Promise(lambda: None)))  # noqa: RUF006
        await asyncio.sleep(0)
        gc.collect()

    run(main)
    gc.collect()
    assert (log, caplog.records) == ([], [])


def test_a_cancelled_task_may_await_promises_as_it_unwinds(run, log):
    @jsloop.async_function
    async def guard(never):
        try:
            await never
        finally:
            log(await jsloop.sleep(1, "cleaned up"))

    def main():
        log.kept = Promise(lambda: None)
        guard(log.kept)

    run(main)
    assert log == ["cleaned up"]


def test_a_main_that_can_never_finish_is_an_error_that_names_the_line(run):
    async def main():
        await Promise(lambda: None)

    line = main.__code__.co_firstlineno + 1
    with pytest.raises(jsloop.UnsettledError, match=f"test_lifetime.py:{line} never ends"):
        run(main)


def test_main_waits_for_a_thread_that_may_resolve_its_promise(run):
    def main():
        return Promise(lambda resolve: threading.Timer(0.1, resolve, ["late"]).start())

    assert run(main) == "late"


def test_main_waits_for_an_unreferenced_timer_that_may_resolve_its_promise(run):
    assert run(lambda: Promise(lambda resolve: set_timeout(resolve, 5, "late").unref())) == "late"


def test_before_exit_repeats_for_a_new_timer_but_not_for_a_microtask(run, log):
    def before_exit(code):
        log(f"before_exit {code}")
        queue_microtask(log, "microtask")
        if len(log) == 1:
            set_timeout(log, 1, "timer")

    def main():
        process.on("before_exit", before_exit).on("exit", lambda code: log(f"exit {code}"))

    run(main)
    assert log == ["before_exit 0", "microtask", "timer", "before_exit 0", "microtask", "exit 0"]


def test_of_what_an_exit_listener_queues_only_microtasks_run(run, log):
    def on_exit():
        next_tick(log, "tick")
        set_timeout(log, 0, "timer")
        queue_microtask(log, "microtask")

    run(lambda: process.on("exit", on_exit))
    assert log == ["microtask"]


@pytest.mark.parametrize(
    "schedule",
    [lambda fn: fn(), set_timeout, lambda fn: Promise.resolve().then(fn), lambda fn: Promise(fn)],
)
def test_process_exit_drops_all_that_is_queued(run, log, schedule):
    def leave():
        next_tick(log, "tick")
        queue_microtask(log, "microtask")
        set_immediate(log, "immediate")
        process.exit(3)

    def main():
        process.on("before_exit", log).on("exit", log)
        schedule(leave)

    with pytest.raises(SystemExit) as stop:
        run(main)
    assert (stop.value.code, log) == (3, [3])


def test_listeners_can_be_removed_and_can_run_once(run, log):
    def main():
        process.on("exit", log).off("exit", log).off("exit", print)
        process.once("before_exit", lambda: set_immediate(log, "once"))

    run(main)
    assert log == ["once"]


def test_active_resources_says_what_and_where(run):
    async def main():
        line = inspect.currentframe().f_lineno
        timer = set_timeout(print, 1000)
        server = await asyncio.start_server(print, "127.0.0.1", 0)
        set_timeout(print, 1000).unref()
        found = jsloop.active_resources()
        timer.cancel()
        server.close()
        return line, found

    line, found = run(main)
    assert list(map(str, found)) == [
        f"set_timeout print at {__file__}:{line + 1}",
        f"server at {__file__}:{line + 2}",
    ]


@in_both_modes
def test_an_idle_loop_does_not_turn(run, mode):
    async def main():
        scheduler, turns = jsloop.host.current(), []
        scheduler.turn = lambda _: (turns.append(1), scheduler.mode.turn(scheduler))
        await jsloop.sleep(100)
        await asyncio.sleep(0.1)
        return len(turns)

    assert 0 < run(main, mode=mode) < 15


def test_a_loop_that_others_drive_can_stop_and_go_on(backend, log):
    async def start():
        set_timeout(log, 1, "timer")

    loop = jsloop.new_event_loop(backend=backend)
    loop.run_until_complete(start())
    loop.call_later(0.005, loop.stop)
    loop.run_forever()
    loop.close()
    assert log == ["timer"]
    with pytest.raises(RuntimeError, match="closed"):
        loop.call_soon(print)
    with pytest.raises(RuntimeError, match="closed"):
        loop.call_later(1, print)


def test_main_waits_for_a_thread_that_completes_an_adopted_asyncio_future(run):
    async def main():
        with concurrent.futures.ThreadPoolExecutor() as pool:
            return await Promise.all([asyncio.wrap_future(pool.submit(time.sleep, 0.1))])

    assert run(main) == [None]


@in_both_modes
def test_main_waits_for_a_thread_that_posts_to_its_port(run, mode):
    async def main():
        channel = jsloop.MessageChannel()
        threading.Timer(0.1, channel.port1.post_message, ["late"]).start()
        return await anext(aiter(channel.port2))

    assert run(main, mode=mode) == "late"


def test_a_pending_sleep_is_listed_by_its_own_name(run_virtual):
    def main():
        jsloop.sleep(10)
        jsloop.sleep(10, signal=jsloop.AbortController().signal)
        return [(each.name, each.place.function) for each in jsloop.active_resources()]

    assert run_virtual(main) == [("sleep", "main")] * 2


def test_a_misspelt_setting_is_refused():
    with pytest.raises(AttributeError, match="process has no attribute 'exitCode'"):
        process.exitCode = 3


def test_an_adopted_future_of_a_thread_keeps_the_program_alive(run, log):
    def main():
        job = concurrent.futures.Future()
        soon_from_a_daemon(job.set_result, "done")
        Promise.resolve(asyncio.wrap_future(job)).then(log)

    run(main)
    assert log == ["done"]


def test_parked_tasks_are_not_gone_through_at_each_pause(run_virtual, log, monkeypatch):
    async def main():
        gate = Promise.with_resolvers()
        parked = [asyncio.ensure_future(gate.promise) for _ in range(100)]
        for _ in range(100):
            await jsloop.sleep(1, ref=False)
        gate.resolve()
        await asyncio.gather(*parked)

    plain = jsloop.program.tasks.waits_on_asyncio
    monkeypatch.setattr("jsloop.program.tasks.waits_on_asyncio", lambda it: log(it) or plain(it))
    run_virtual(main)
    assert len(log) < 1000
