"""The monitor on real loops. A slow machine only lengthens stalls, so bounds are lower ones."""

import asyncio
import contextlib
import ctypes
import functools
import hashlib
import importlib
import json
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import jsloop
from jsloop import monitor_event_loop_delay
from jsloop.measure import blame

from support import BACKENDS, spin

STALL = 150


def on_guest(main, host):
    return importlib.import_module(host).run(main())


def on_virtual(main, backend):
    return jsloop.run(main, backend=backend, clock=jsloop.VirtualClock())


RUNNERS = {
    **{name: functools.partial(jsloop.run, backend=name) for name in BACKENDS},
    **{f"guest-{name}": functools.partial(on_guest, host=name) for name in BACKENDS},
    **{f"virtual-{name}": functools.partial(on_virtual, backend=name) for name in BACKENDS},
    "browser": functools.partial(jsloop.run, mode="browser"),
}


@pytest.fixture(params=RUNNERS)
def run_anywhere(request):
    return RUNNERS[request.param]


def sleeps():
    time.sleep(STALL / 1000)


def computes():
    spin(STALL)


def holds_the_gil():
    ctypes.PyDLL(None).usleep(STALL * 1000)


def waits_in_the_standard_library():
    threading.Event().wait(STALL / 1000)


async def monitored(*callbacks, **options):
    with monitor_event_loop_delay(**options) as monitor:
        for callback in callbacks:
            jsloop.set_timeout(callback, 1)
        await jsloop.sleep(2)
    return monitor


def blamed(monitor, function):
    return [task for task in monitor.long_tasks if task.function == function.__name__]


posix_only = pytest.mark.skipif(sys.platform == "win32", reason="calls usleep")


@pytest.mark.parametrize(
    "culprit",
    [sleeps, waits_in_the_standard_library, pytest.param(holds_the_gil, marks=posix_only)],
)
def test_a_long_task_has_its_function_file_and_line(run_anywhere, culprit):
    monitor = run_anywhere(lambda: monitored(culprit))
    [task] = blamed(monitor, culprit)
    assert (task.file, task.line) == (__file__, culprit.__code__.co_firstlineno + 1)
    assert task.stack[0].function == culprit.__name__
    assert monitor.longest_stall >= STALL
    assert monitor.dropped_frames >= STALL * 60 // 1000 - 1
    assert f"in {culprit.__name__} at {__file__}:{task.line}\n    {task.source}" in str(monitor)


@pytest.mark.slow
def test_long_tasks_in_one_turn_are_listed_apart(run):
    monitor = run(lambda: monitored(sleeps, computes, sleeps))
    callbacks = [task.stack[0].function for task in monitor.long_tasks if task.stack]
    assert callbacks == ["sleeps", "computes", "sleeps"]


def computes_with_the_gil():
    sum(range(30_000_000))


async def monitored_thread(function):
    with ThreadPoolExecutor(1, "routes") as pool, monitor_event_loop_delay() as monitor:
        await asyncio.get_running_loop().run_in_executor(pool, function)
    return monitor


@pytest.mark.slow
@pytest.mark.parametrize(
    "culprit", [computes_with_the_gil, pytest.param(holds_the_gil, marks=posix_only)]
)
@pytest.mark.parametrize("runner", [name for name in RUNNERS if "virtual" not in name])
def test_a_thread_that_holds_the_gil_is_named_with_its_line(runner, culprit):
    def route():
        time.sleep(0.02)  # for the loop to come to rest
        culprit()
        time.sleep(0.02)

    [task] = blamed(RUNNERS[runner](lambda: monitored_thread(route)), culprit)
    assert (task.line, task.thread) == (culprit.__code__.co_firstlineno + 1, "routes_0")
    assert str(task).endswith(f"{__file__}:{task.line}, while the thread 'routes_0' held the GIL")


@contextlib.contextmanager
def bystander(step):
    def repeat():
        while not is_over.is_set():
            step()

    is_over, thread = threading.Event(), threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


BYSTANDERS = {
    "polling": lambda: time.sleep(0.01),
    "computing": lambda: spin(5),
    "without the GIL": lambda: hashlib.pbkdf2_hmac("sha256", b"", b"", 100_000),
}


@pytest.mark.slow
@pytest.mark.parametrize("other", BYSTANDERS)
@pytest.mark.parametrize("culprit", [sleeps, computes_with_the_gil])
def test_another_thread_is_not_blamed_for_the_loops_own_stall(culprit, other):
    with bystander(BYSTANDERS[other]):
        monitor = jsloop.run(monitored, culprit)
    assert max(monitor.long_tasks, key=lambda task: task.duration).thread is None


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs each thread's processor time")
@pytest.mark.parametrize("other", ["polling", "without the GIL"])
def test_the_holder_of_the_gil_is_told_from_other_threads(other):
    def route():
        time.sleep(0.02)
        computes_with_the_gil()
        computes_with_the_gil()

    with bystander(BYSTANDERS[other]):
        monitor = jsloop.run(monitored_thread, route)
    assert blamed(monitor, computes_with_the_gil)


def test_a_stall_wholly_inside_a_library_names_its_task(run_anywhere):
    library = {"__name__": "library"}
    source = f"import time\nasync def serve(): render()\ndef render(): time.sleep({STALL / 1000})"
    exec(compile(source, os.path.join("site-packages", "library.py"), "exec"), library)

    async def main():
        with monitor_event_loop_delay() as monitor:
            await asyncio.create_task(library["serve"](), name="report")
        return monitor

    [task] = blamed(run_anywhere(main), library["render"])
    assert task.task == "report"
    assert str(task).endswith("library.py:3, in the task 'report' (serve)")


def test_a_compiled_callback_is_named(run):
    monitor = run(lambda: monitored(functools.partial(time.sleep, STALL / 1000)))
    [task] = blamed(monitor, time.sleep)
    assert str(task).endswith(" ms in sleep")


def test_a_stall_from_start_to_end_shows_in_every_figure(run_anywhere):
    async def main():
        async with monitor_event_loop_delay() as monitor:
            sleeps()
        return monitor

    monitor = run_anywhere(main)
    assert monitor.longest_stall == monitor.elapsed >= STALL
    assert monitor.p50 == pytest.approx(monitor.elapsed / 2, rel=0.02)
    assert monitor.utilization == 1
    assert len(blamed(monitor, sleeps)) == 1


@pytest.mark.slow
def test_a_free_loop_is_not_taken_for_a_stalled_one(run_anywhere):
    async def main():
        with monitor_event_loop_delay() as monitor:
            await asyncio.to_thread(time.sleep, 0.4)
        return monitor

    monitor = run_anywhere(main)
    assert monitor.elapsed >= 400
    assert monitor.longest_stall < 0.75 * monitor.elapsed
    assert monitor.utilization < 1


def test_skipped_virtual_time_is_no_stall(run_virtual):
    async def main():
        with monitor_event_loop_delay() as monitor:
            await jsloop.sleep(10**9)
        return monitor.elapsed, jsloop.performance.now()

    elapsed, now = run_virtual(main)
    assert elapsed < now == 10**9


def test_the_listener_hears_of_each_long_task(run_anywhere, log):
    async def listener(task):
        log(task)

    monitor = run_anywhere(lambda: monitored(sleeps, on_long_task=listener))
    assert log == monitor.long_tasks != []


def test_only_the_latest_long_tasks_are_kept(run, monkeypatch):
    monkeypatch.setattr("jsloop.measure.monitor.MOST_LONG_TASKS", 1)
    monitor = run(lambda: monitored(computes, sleeps))
    assert len(monitor.long_tasks) == 1
    assert monitor.long_tasks[0].start > 0


@pytest.mark.slow
def test_time_while_disabled_is_left_out_and_reset_forgets(run):
    async def main():
        monitor = monitor_event_loop_delay()
        with monitor:
            sleeps()
        computes()
        with monitor.enable():
            sleeps()
        assert {task.stack[-1].function for task in monitor.long_tasks} == {"sleeps"}
        assert monitor.long_tasks[1].start >= STALL
        monitor.reset()
        return monitor.elapsed, monitor.p99, monitor.long_tasks

    assert run(main) == (0, 0, [])


def test_a_stopped_loop_is_not_stalled(backend):
    async def start():
        return monitor_event_loop_delay().enable()

    with asyncio.Runner(loop_factory=lambda: jsloop.new_event_loop(backend=backend)) as runner:
        monitor = runner.run(start())
        before = time.perf_counter()
        sleeps()
        runner.run(asyncio.sleep(0.01))
        assert monitor.elapsed < (time.perf_counter() - before) * 1000 - STALL / 2
        assert not blamed(monitor, sleeps)


def test_a_forgotten_monitor_ends_with_its_loop(run_anywhere):
    async def main():
        before = set(threading.enumerate())
        monitor_event_loop_delay().enable()
        return set(threading.enumerate()) - before

    [watchdog] = run_anywhere(main)
    watchdog.join()
    assert watchdog.name.startswith("jsloop")


def test_the_figures_go_into_json(run):
    monitor = run(lambda: monitored(sleeps))
    report = json.loads(json.dumps(monitor.to_dict()))
    assert report["p99"] == monitor.p99
    assert "sleeps" in [task["stack"][0]["function"] for task in report["long_tasks"]]


@contextlib.asynccontextmanager
async def aiohttp_server(listener):
    from aiohttp import web

    async def handler(request):
        time.sleep(STALL / 1000)
        return web.Response(text="ok")

    app = web.Application()
    app.router.add_get("/", handler)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    yield
    await runner.cleanup()


@contextlib.asynccontextmanager
async def uvicorn_server(listener):
    import uvicorn

    async def handler(scope, receive, send):
        time.sleep(STALL / 1000)
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"ok"})

    server = uvicorn.Server(uvicorn.Config(handler, lifespan="off", log_config=None, ws="none"))
    serving = asyncio.create_task(server.serve([listener]))
    yield
    server.should_exit = True
    await serving


@pytest.mark.slow
@pytest.mark.parametrize("serve", [aiohttp_server, uvicorn_server])
@pytest.mark.parametrize("runner", [BACKENDS[0], *(f"guest-{name}" for name in BACKENDS)])
def test_a_live_server_has_its_handler_named(runner, serve):
    async def main():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            address = listener.getsockname()
            async with serve(listener), monitor_event_loop_delay() as monitor:
                reader, writer = await asyncio.open_connection(*address)
                writer.write(b"GET / HTTP/1.0\r\n\r\n")
                assert b"200 OK" in await reader.read()
                writer.close()
        return [(task.function, task.source) for task in monitor.long_tasks]

    assert ("handler", "time.sleep(STALL / 1000)") in RUNNERS[runner](main)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="in milliseconds"):
        monitor_event_loop_delay(resolution=0.01)
    with pytest.raises(TypeError, match="needs a function"):
        monitor_event_loop_delay(on_long_task="print")
    with pytest.raises(jsloop.NoRunningLoopError):
        monitor_event_loop_delay().enable()


def test_a_look_at_the_last_line_of_an_asyncio_handle_finds_no_callback():
    def look(frame, event, _):
        if event == "return" and frame.f_code is asyncio.Handle._run.__code__:
            seen.append(blame._callback_being_called(frame, None))

    async def main():
        handle = asyncio.Handle(bool, (), asyncio.get_running_loop())
        sys.setprofile(look)  # the one moment at which the handle has forgotten itself
        try:
            handle._run()
        finally:
            sys.setprofile(None)

    seen = []
    asyncio.run(main())
    assert seen == [()]
