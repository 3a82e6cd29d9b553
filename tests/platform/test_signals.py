import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from engines import run_on_node

import jsloop
from jsloop import process, queue_microtask, set_immediate, set_timeout

from support import BACKENDS, in_both_modes, unix_only, write_script

pytestmark = unix_only


def send(name):
    os.kill(os.getpid(), signal.Signals[name])


@pytest.mark.slow
def test_a_signal_is_a_task_of_the_poll_phase_as_in_node(run, node, log):
    source = """
        const log = console.log;
        process.on("SIGHUP", (name, number) => { log(name, `${number}`); queueMicrotask(() => log("microtask")) });
        process.once("SIGHUP", () => log("once"));
        setTimeout(() => {
          setImmediate(() => {
            log("immediate");
            process.kill(process.pid, "SIGHUP");
            setTimeout(log, 20, "end");
          });
          process.kill(process.pid, "SIGHUP");
          log("sent");
        });
    """  # noqa: E501

    def first():
        set_immediate(lambda: (log("immediate"), send("SIGHUP"), set_timeout(log, 20, "end")))
        send("SIGHUP")
        log("sent")

    def main():
        process.on(
            "SIGHUP", lambda *it: (log("{} {}".format(*it)), queue_microtask(log, "microtask"))
        )
        process.once("SIGHUP", lambda: log("once"))
        set_timeout(first)

    run(main)
    assert log == run_on_node(node, source)


@in_both_modes
def test_a_listener_keeps_nothing_alive_and_ends_with_its_loop(run, mode):
    before = signal.getsignal(signal.SIGTERM)
    during = run(
        lambda: process.on("SIGTERM", print) and signal.getsignal(signal.SIGTERM), mode=mode
    )
    assert during is not before is signal.getsignal(signal.SIGTERM)


@pytest.fixture
def own_handler(log):
    before = signal.signal(signal.SIGUSR1, lambda *_: log("own"))
    yield
    signal.signal(signal.SIGUSR1, before)


def test_the_last_listener_to_go_brings_back_the_previous_handler(run, log, own_handler):
    async def main():
        heard = jsloop.once(process, "SIGUSR1")
        process.on("SIGUSR1", print).off("SIGUSR1", print)
        send("SIGUSR1")
        log(await heard)
        send("SIGUSR1")
        process.once("SIGUSR1", lambda: (log("once"), send("SIGUSR1")))
        send("SIGUSR1")

    run(main)
    assert log == [["SIGUSR1", signal.SIGUSR1], "own", "once", "own"]


@pytest.mark.parametrize("make_loop", [asyncio.new_event_loop, jsloop.new_event_loop])
def test_ctrl_c_is_an_event_under_asyncios_runner_and_is_as_before_afterwards(make_loop):
    async def main():
        process.on("SIGINT", lambda: None)
        heard = jsloop.once(process, "SIGINT")
        send("SIGINT")
        return await heard

    with asyncio.Runner(loop_factory=make_loop) as runner:
        assert runner.run(main()) == ["SIGINT", 2]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_sleeping_program_shuts_down_gracefully(tmp_path, backend):
    source = """
        import multiprocessing, time
        from jsloop import clear_interval, process, set_interval

        beat = set_interval(print, 3_600_000)
        process.on("SIGTERM", lambda name: (print(name), clear_interval(beat)))
        context = multiprocessing.get_context("fork")
        ready = context.Event()
        fork = context.Process(target=lambda: (ready.set(), time.sleep(60)))
        fork.start(), ready.wait(), fork.terminate(), fork.join()
        print("the fork ended with", fork.exitcode, flush=True)
    """
    command = [sys.executable, "-m", "jsloop", "run", "--backend", backend]
    with subprocess.Popen(
        [*command, write_script(tmp_path, source)], stdout=subprocess.PIPE, text=True, cwd=tmp_path
    ) as program:
        first = program.stdout.readline()
        program.terminate()
        assert first + program.stdout.read() == "the fork ended with -15\nSIGTERM\n"
    assert program.returncode == 0


def test_what_cannot_be_listened_for_is_refused():
    with pytest.raises(ValueError, match="lets no program catch SIGKILL"):
        jsloop.run(process.on, "SIGKILL", print)
    with pytest.raises(ValueError, match=r"no event 'SIGTREM'.*such as 'SIGTERM'"):
        jsloop.run(process.on, "SIGTREM", print)
    with ThreadPoolExecutor() as threads, pytest.raises(RuntimeError, match="main thread"):
        threads.submit(jsloop.run, process.on, "SIGTERM", print).result()
