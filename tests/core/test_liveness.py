"""The rules of a program's end, where threads, tasks and signals come in."""

import asyncio
import concurrent.futures
import gc
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import jsloop
from jsloop import Promise, UnsettledError, async_function, process, set_timeout

from support import cli, in_both_modes, python, unix_only, write_script


def from_a_thread(value="late", *, name=None, daemon=False):
    def start(resolve):
        thread = threading.Thread(target=lambda: (time.sleep(0.05), resolve(value)), name=name)
        thread.daemon = daemon
        thread.start()

    return Promise(start)


def in_a_threads_thread(log):
    loop = asyncio.get_running_loop()
    inner = threading.Timer(0.05, loop.call_soon_threadsafe, [log, "late"])
    threading.Thread(target=inner.start).start()


def in_a_thread_pool(log):
    loop, log.pool = asyncio.get_running_loop(), concurrent.futures.ThreadPoolExecutor(2)
    log.pool.submit(lambda: (time.sleep(0.05), loop.call_soon_threadsafe(log, "late")))


@pytest.mark.parametrize(
    "start",
    [
        lambda log: from_a_thread().then(log),
        lambda log: from_a_thread(name="asyncio_0").then(log),
        in_a_threads_thread,
        in_a_thread_pool,
    ],
)
def test_a_thread_that_the_program_started_is_waited_for(run, log, start):
    run(lambda: [start(log)])
    assert log == ["late"]


def test_other_threads_keep_no_finished_program_alive(run):
    release, asked, started = threading.Event(), threading.Event(), threading.Event()
    stranger = threading.Thread(target=release.wait)
    threading.Thread(target=lambda: (asked.wait(), stranger.start(), started.set())).start()

    def main():
        threading.Thread(target=release.wait, daemon=True).start()
        asked.set()
        started.wait()

    try:
        run(main)
        assert stranger.is_alive()
    finally:
        release.set()


def test_idle_pools_keep_nothing_alive(tmp_path):
    source = """
        import concurrent.futures as futures, jsloop
        def main():
            global pools
            pools = futures.ThreadPoolExecutor(2), futures.ProcessPoolExecutor(1)
            for pool in pools:
                pool.submit(abs, -1).add_done_callback(lambda done: print(done.result()))
        if __name__ == "__main__":
            jsloop.run(main)
    """
    assert python("-W", "ignore", write_script(tmp_path, source)).stdout.split() == ["1", "1"]


def test_main_waits_for_any_thread_whatever_the_collector_sees(run):
    async def main():
        promise = from_a_thread(daemon=True)
        gc.freeze()
        try:
            return await promise
        finally:
            gc.unfreeze()

    assert run(main) == "late"


@unix_only
def test_main_waits_for_a_signal_that_it_has_a_handler_for(run):
    async def main():
        promise, resolve, _ = Promise.with_resolvers()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, resolve, "signal")
        with subprocess.Popen(["sh", "-c", f"sleep 0.1; kill -USR1 {os.getpid()}"]):
            try:
                return await promise
            finally:
                asyncio.get_running_loop().remove_signal_handler(signal.SIGUSR1)

    assert run(main) == "signal"


async def wait(awaitable):
    return await awaitable


async def in_a_group(*awaitables):
    async with asyncio.TaskGroup() as group:
        for each in awaitables:
            group.create_task(wait(each))


WAYS_TO_WAIT = {
    "task": lambda it: asyncio.create_task(wait(it)),
    "gather": lambda it: asyncio.gather(it, asyncio.sleep(0.001)),
    "group": lambda it: in_a_group(it, jsloop.sleep(1)),
    "all three": lambda it: asyncio.gather(in_a_group(asyncio.gather(asyncio.gather(wait(it))))),
}


@in_both_modes
@pytest.mark.parametrize("way", WAYS_TO_WAIT)
def test_waiting_through_tasks_for_a_promise_that_nothing_can_settle_ends(run, way, mode):
    async def main():
        never = Promise.with_resolvers()
        await WAYS_TO_WAIT[way](never.promise)

    with pytest.raises(UnsettledError, match=r"test_liveness\.py"):
        run(main, mode=mode)


@pytest.mark.parametrize("way", WAYS_TO_WAIT)
def test_waiting_through_tasks_for_a_future_goes_on(run, log, way):
    class Reply(asyncio.Future):
        promise = None

    def main():
        reply = Reply()
        set_timeout(reply.set_result, 20, None).unref()
        async_function(wait)(WAYS_TO_WAIT[way](reply)).then(lambda: log("done"))

    run(main)
    assert log == ["done"]


def test_an_async_function_that_dies_of_anothers_cancellation_is_reported(run):
    @async_function
    async def save(task):
        await task

    def main():
        task = asyncio.create_task(asyncio.sleep(60))
        set_timeout(task.cancel, 1)
        save(task).then(print)

    with pytest.raises(asyncio.CancelledError) as caught:
        run(main)
    assert "something that it awaited was" in caught.value.__notes__[0]


@in_both_modes
@pytest.mark.parametrize("way", WAYS_TO_WAIT)
def test_a_rejection_waits_for_the_task_that_was_made_to_await_it(run, log, way, mode):
    async def main():
        process.on("unhandled_rejection", log)
        with pytest.raises((KeyError, ExceptionGroup)):
            await WAYS_TO_WAIT[way](Promise.reject(KeyError()))

    run(main, mode=mode)
    assert log == []


def test_a_rejection_is_reported_although_new_tasks_never_stop_coming(run, log):
    async def relay():
        if not log:
            log.task = asyncio.create_task(relay())

    async def main():
        process.on("unhandled_rejection", log)
        Promise.reject("reason")
        await relay()

    run(main)
    assert log == ["reason"]


@pytest.mark.slow
@unix_only  # the output has to fit into the pipe, or the child is still running
def test_a_subprocess_whose_output_nobody_reads_keeps_nothing_alive(tmp_path, backend):
    source = """
        import asyncio, sys
        source = "print('x' * 140_000)"
        await asyncio.create_subprocess_exec(sys.executable, "-c", source, stdout=-1)
    """
    result = cli("run", "--backend", backend, write_script(tmp_path, source))
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("jsloop.set_timeout(print, 0, 'timer')\nif False: jsloop.run(print)", "timer\n"),
        ("getattr(jsloop, 'run')(lambda: jsloop.set_timeout(print, 1e9, 'late'))", "late\n"),
    ],
)
def test_how_a_script_runs_does_not_depend_on_its_text(tmp_path, source, output):
    result = cli("run", "--virtual-time", write_script(tmp_path, f"import jsloop\n{source}"))
    assert (result.stdout, result.stderr) == (output, "")


@unix_only
def test_ctrl_c_lists_what_the_program_waited_for(tmp_path):
    source = """
        import threading, jsloop
        threading.Thread(target=threading.Event().wait, name="poller", daemon=True).start()
        jsloop.set_immediate(lambda: print("ready", flush=True))
        await jsloop.Promise(lambda: None)
    """
    command = [sys.executable, "-m", "jsloop", "run", write_script(tmp_path, source)]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as child:
        assert child.stdout.readline() == "ready\n"
        child.send_signal(signal.SIGINT)
        errors = child.communicate(timeout=60)[1]
    assert "script.py:5\n  thread poller, which might settle its promise" in errors


def test_a_pools_thread_is_waited_for_in_each_run_that_gives_it_a_job(run, log):
    def main(number):
        Promise(lambda resolve: pool.submit(lambda: (time.sleep(0.05), resolve(number)))).then(log)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        run(lambda: main(1))
        run(lambda: main(2))
    assert log == [1, 2]


def test_an_idle_process_pool_cannot_settle_a_promise(tmp_path):
    source = """
        import concurrent.futures, jsloop
        async def main():
            with concurrent.futures.ProcessPoolExecutor(1) as pool:
                await jsloop.Promise.resolve(pool.submit(int))
                await jsloop.Promise(lambda resolve: None)
        if __name__ == "__main__":
            jsloop.run(main)
    """
    assert "UnsettledError" in python(write_script(tmp_path, source)).stderr


@pytest.mark.slow
@pytest.mark.parametrize("start", ["asyncio.run", "jsloop.run"])
@pytest.mark.parametrize("error", ["ConnectionError", "SystemExit(3)", "KeyboardInterrupt"])
def test_an_ending_that_the_script_catches_sets_no_exit_code(tmp_path, start, error):
    source = f"""
        import asyncio, jsloop
        async def main(): raise {error}
        try:
            {start}(main())
        except BaseException:
            print("caught")
    """
    result = cli("run", write_script(tmp_path, source))
    assert (result.returncode, result.stdout) == (0, "caught\n")


def test_main_may_outlive_ctrl_c_as_under_asyncio_run(tmp_path):
    source = """
        import asyncio, signal
        async def main():
            asyncio.get_running_loop().call_soon(signal.raise_signal, signal.SIGINT)
            try:
                await asyncio.sleep(100)
            except asyncio.CancelledError:
                return "wound up"
        print(asyncio.run(main()))
    """
    result = cli("run", write_script(tmp_path, source))
    assert (result.returncode, result.stdout) == (0, "wound up\n")


@unix_only
def test_main_waits_for_a_signal_whose_handler_the_user_set_before_the_run(run, log):
    def main():
        log.child = subprocess.Popen(["sh", "-c", f"sleep 0.1; kill -USR1 {os.getpid()}"])
        return Promise(lambda resolve: log(resolve))

    earlier = signal.signal(signal.SIGUSR1, lambda *_: log[0]("signal"))
    try:
        assert run(main) == "signal"
    finally:
        log.child.wait()
        signal.signal(signal.SIGUSR1, earlier)


@unix_only
def test_output_that_comes_after_a_subprocess_has_exited_is_waited_for(run, log):
    class Output(asyncio.SubprocessProtocol):
        def pipe_data_received(self, fd, data):
            log(data)

    async def main():
        loop = asyncio.get_running_loop()
        return await loop.subprocess_shell(Output, "(sleep 0.1; echo late) &", stdin=None)

    run(main)[0].close()
    assert log == [b"late\n"]


@unix_only
def test_a_pipe_that_is_not_being_read_keeps_nothing_alive(run):
    async def main():
        loop = asyncio.get_running_loop()
        transport, _ = await loop.connect_read_pipe(asyncio.Protocol, pipe)
        await jsloop.sleep(1)
        transport.pause_reading()
        process.on("exit", transport.close)
        return jsloop.active_resources()

    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb"):
        assert run(main) == []
