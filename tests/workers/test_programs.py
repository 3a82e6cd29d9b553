"""Workers in whole programs: how those are started, and how they end."""

import os
import signal
import subprocess
import sys
import textwrap

import psutil
import pytest

from support import ON_WINDOWS, cli, is_running, python, survivors_of, unix_only, write_script

UNGUARDED = """
import dataclasses, enum, jsloop

print("top level")
class Unit(enum.Enum):
    METRE = 1

@dataclasses.dataclass
class Length:
    value: int
    unit: Unit

def double(scope):
    scope.once("message", lambda it: scope.post_message(Length(2 * it.value, it.unit)))

async def main():
    worker = jsloop.Worker(double)
    worker.post_message(Length(2, Unit.METRE))
    answers = [answer async for answer in worker]
    async with jsloop.WorkerPool(1) as pool:
        await pool.run(print, "from the pool")
        answers.append(await pool.run(Length, 4, Unit.METRE))
    print(answers == [Length(4, Unit.METRE)] * 2)

"""
PRINTED = "top level\nfrom the pool\nTrue\n"


@pytest.mark.slow
@pytest.mark.parametrize("how", ["script", "-c", "repl", "jsloop run"])
def test_a_program_needs_no_main_guard_and_its_classes_cross_both_ways(tmp_path, how):
    source = UNGUARDED + ("await main()\n" if how == "jsloop run" else "jsloop.run(main)\n")
    script = write_script(tmp_path, source)
    if how == "repl":
        result = python("-qi", input=source)
        assert (result.stdout, result.stderr.strip(">. \n")) == (PRINTED, "")
        return
    arguments = {"script": [script], "-c": ["-c", source]}.get(how, ["-m", "jsloop", "run", script])
    result = python(*arguments)
    assert (result.stdout, result.stderr) == (PRINTED, "")


@pytest.mark.slow
def test_a_notebook_shows_what_its_workers_print(tmp_path):
    pytest.importorskip("ipykernel")
    notebook = f"""
        from jupyter_client.manager import run_kernel
        with run_kernel() as kernel:
            kernel.execute_interactive({UNGUARDED + "await main()"!r}, timeout=60)
    """
    script = write_script(tmp_path, notebook)
    environment = os.environ | {"IPYTHONDIR": str(tmp_path), "JUPYTER_RUNTIME_DIR": str(tmp_path)}
    assert python("-W", "ignore", script, env=environment).stdout == PRINTED


SELF_STARTING = """
import dataclasses, jsloop

@dataclasses.dataclass
class Task:
    number: int

def parent():
    worker = jsloop.Worker(__file__, worker_data=Task(3))
    worker.on("message", lambda answer: print(answer == Task(4)))
    worker.post_message(1)

def child():
    def on_message(extra):
        assert isinstance(scope.worker_data, Task)
        jsloop.set_timeout(scope.post_message, 1, Task(scope.worker_data.number + extra))
    scope.once("message", on_message)

scope = jsloop.worker_scope()
"""


@pytest.mark.parametrize(
    ("start", "ending"),
    [
        (cli, "child() if scope else parent()"),
        (python, "child() if scope else jsloop.run(parent)"),
        (python, "jsloop.run(child if scope else parent)"),
    ],
)
def test_a_file_starts_itself_as_a_worker(tmp_path, start, ending):
    script = write_script(tmp_path, SELF_STARTING + ending)
    result = start(*(["run"] if start is cli else []), script)
    assert (result.stdout, result.stderr) == ("True\n", "")


@pytest.mark.slow
def test_dask_runs_calls_and_maps(tmp_path):
    pytest.importorskip("distributed")
    source = """
        import os, time, jsloop
        from distributed import Client, LocalCluster

        async def main(executor):
            async with jsloop.WorkerPool(executor=executor) as pool:
                print(await pool.run(os.getpid) != os.getpid())
                print(await pool.map(lambda n: n * n, range(50)) == [n * n for n in range(50)])
                print(len(set(await jsloop.Promise.all([pool.run(os.urandom, 9) for _ in "ab"]))))
                for call in (
                    lambda: pool.run(int, "x"),
                    lambda: pool.run(time.sleep, 1, signal=jsloop.AbortSignal.timeout(0)),
                ):
                    print(type(await call().catch(lambda error: error)).__name__)

        if __name__ == "__main__":
            options = dict(n_workers=1, host="127.0.0.1", dashboard_address=None)
            with LocalCluster(**options) as cluster, Client(cluster) as client:
                jsloop.run(main, client.get_executor())
    """
    result = python("-W", "ignore", write_script(tmp_path, source))
    assert result.stdout.split() == ["True", "True", "2", "ValueError", "TimeoutError"], (
        result.stderr
    )


BUSY = """
    import jsloop

    def busy(scope):
        print("busy")
        sum(range(10**15))

    def nesting(scope):
        jsloop.Worker(busy)

    async def main():
        jsloop.Worker(nesting)
        async with jsloop.WorkerPool(1) as pool:
            await pool.run(busy, None)

    try:
        jsloop.run(main)
    except (KeyboardInterrupt, RuntimeError) as error:
        print(type(error).__name__)
"""


@pytest.fixture
def busy_program():
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(BUSY)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as program:
        family = []
        try:
            assert [program.stdout.readline() for _ in range(2)] == ["busy\n"] * 2
            family += [each.pid for each in psutil.Process(program.pid).children(recursive=True)]
            yield program, family
        finally:
            program.kill()
            for pid in filter(is_running, family):
                psutil.Process(pid).kill()


def test_busy_workers_die_with_a_parent_that_is_killed(busy_program):
    program, family = busy_program
    program.kill()
    assert len(family) == (3 if ON_WINDOWS else 4)  # with the fork server
    assert survivors_of(family) == []


@unix_only
def test_ctrl_c_ends_everything_quietly(busy_program):
    program, family = busy_program
    os.killpg(program.pid, signal.SIGINT)
    assert program.communicate(timeout=60) == ("KeyboardInterrupt\n", "")
    assert survivors_of(family) == []


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, a nested worker may be missed")
def test_nothing_hangs_or_is_orphaned_when_the_fork_server_is_killed(busy_program):
    program, family = busy_program
    psutil.Process(program.pid).children()[0].kill()
    assert program.communicate(timeout=60)[0] == "WorkerError\n"
    assert survivors_of(family) == []


@unix_only
def test_nothing_listens_for_connections(busy_program):
    _, family = busy_program
    sockets = [each for pid in family for each in psutil.Process(pid).net_connections("all")]
    assert sockets
    assert [each for each in sockets if each.laddr] == []


def test_decorated_functions_of_the_main_script_reach_a_worker(tmp_path):
    source = """
        import functools, threading, jsloop

        @functools.cache
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)

        @jsloop.async_function
        async def double(x):
            return await jsloop.sleep(1, 2 * x)

        lock = threading.Lock()
        def guarded():
            return lock.locked()

        async with jsloop.WorkerPool(1) as pool:
            print(await pool.run(fib, 80), await pool.run(lambda: double(fib(10))))
            print(await pool.map(double, [1, 2]))
            await pool.run(guarded).catch(lambda error: print(str(error).partition(":")[0]))
    """
    result = cli("run", write_script(tmp_path, source))
    assert result.stdout.splitlines() == [
        "23416728348467685 110",
        "[2, 4]",
        "guarded cannot be copied, because of a value that it uses",
    ]
