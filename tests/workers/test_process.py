"""A worker is a proper process: how it starts, what it prints, and how it ends."""

import asyncio
import gc
import io
import os
import subprocess
import sys
import time

import pytest

import jsloop
from jsloop import Promise, Worker, WorkerPool
from jsloop.workers.process import WorkerProcess

from support import cli, python, survivors_of, unix_only, write_script


@unix_only
def test_a_worker_starts_with_its_parents_present_state(tmp_path):
    source = """
        import locale, os, resource, sys, time, jsloop

        def state():
            mask = os.umask(0)
            os.umask(mask)
            limits = resource.getrlimit(resource.RLIMIT_NOFILE), sys.getrecursionlimit()
            zone = time.strftime("%H %Z", time.localtime(0))
            return mask, zone, os.getcwd(), limits, os.nice(0), os.getuid(), os.getgid()

        before = await jsloop.WorkerPool(1).run(state)
        os.umask(0o071), os.chdir("/"), os.nice(1), sys.setrecursionlimit(1234)
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
        os.environ["TZ"] = "JST-9"
        time.tzset()
        print(await jsloop.WorkerPool(1).run(state) == state() != before)
    """
    result = cli("run", write_script(tmp_path, source))
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_the_workers_of_one_pool_agree(run, tmp_path, monkeypatch):
    def state():
        return os.getcwd(), os.getenv("FLAVOUR")

    async def main():
        pool = WorkerPool(1)
        first = await pool.run(state)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("FLAVOUR", "mint")
        await pool.run(os._exit, 1).catch(bool)
        return first, await pool.run(state)

    at_the_start = state()
    assert run(main) == (at_the_start, at_the_start)


LOOSE_ENDS = """
import atexit, threading, time

log = open("log.txt", "w")
log.write("result")
atexit.register(lambda: open("atexit.txt", "w").close())
threading.Thread(target=lambda: (time.sleep(0.1), open("thread.txt", "w").close())).start()
"""


async def in_a_closed_pool():
    async with WorkerPool(1) as pool:
        await pool.run(exec, "import loose_ends")


KEPT = WorkerPool(1)


@pytest.mark.parametrize(
    "main",
    [
        lambda: Worker("loose_ends.py").exited,
        in_a_closed_pool,
        lambda: WorkerPool(1).run(exec, "import loose_ends"),
        lambda: KEPT.run(exec, "import loose_ends"),
    ],
    ids=["script", "closed pool", "dropped pool", "open pool"],
)
def test_a_worker_ends_as_a_program_does(run, tmp_path, monkeypatch, main):
    write_script(tmp_path, LOOSE_ENDS, "loose_ends.py")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    run(main)
    files = {path.stem: path.read_text() for path in tmp_path.glob("*.txt")}
    assert files == {"log": "result", "atexit": "", "thread": ""}


def test_output_is_passed_on_byte_for_byte(run, capsysbinary):
    data = bytes(range(256)) * 1000
    run(lambda: Worker(lambda: sys.stdout.buffer.write(data)).exited)
    assert capsysbinary.readouterr().out == data


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", None])
def test_text_is_encoded_as_the_parents_is(run, monkeypatch, encoding):
    stream = io.TextIOWrapper(io.BytesIO(), encoding) if encoding else io.StringIO()
    monkeypatch.setattr(sys, "stdout", stream)
    run(lambda: Worker(lambda: print("café")).exited)
    stream.seek(0)
    assert stream.read() == "café\n"


@unix_only
@pytest.mark.parametrize("closing", ["os.close(1)", "r, w = os.pipe(); os.close(r); os.dup2(w, 1)"])
def test_a_pool_works_in_a_program_whose_stdout_is_closed(tmp_path, closing):
    source = f"""
        import os, sys, jsloop
        {closing}
        async with jsloop.WorkerPool(2) as pool:
            calls = [pool.run(lambda n=n: print(n) or n) for n in range(500)]
            print(await jsloop.Promise.all(calls) == list(range(500)), file=sys.stderr)
    """
    assert cli("run", write_script(tmp_path, source)).stderr.startswith("True\n")


def start_a_helper_and_wait(shared):
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    shared.buffer.cast("q")[0] = helper.pid
    helper.wait()


@pytest.mark.parametrize("how", ["terminate", "abort", "end of the program"])
def test_stopping_a_worker_stops_what_it_started(run, how):
    shared = jsloop.SharedArrayBuffer(8)

    async def main():
        if how == "abort":
            stop = (controller := jsloop.AbortController()).abort
            WorkerPool(1).run(start_a_helper_and_wait, shared, signal=controller.signal).catch(bool)
        else:
            worker = Worker(lambda: start_a_helper_and_wait(shared))
            stop = worker.terminate if how == "terminate" else worker.unref
        while not any(shared.buffer):
            await jsloop.sleep(1)
        stop()

    run(main)
    assert survivors_of(shared.buffer.cast("q").tolist()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["random", "tempfile", "multiprocessing", "ctypes", "uuid", "pickle"]
)
def test_a_scripts_name_shadows_nothing_that_workers_need(tmp_path, name):
    source = """
        import os, sys, jsloop
        if os.environ.get("HAS_RUN"):
            sys.exit("imported")
        os.environ["HAS_RUN"] = "yes"
        os.chdir(os.path.dirname(__file__))
        print(jsloop.run(jsloop.WorkerPool(1).run, lambda: len(jsloop.SharedArrayBuffer(3))))
    """
    result = cli("run", write_script(tmp_path, source, f"{name}.py"))
    assert (result.stdout, result.stderr) == ("3\n", "")


def test_a_dropped_pool_finishes_its_calls_and_ends_its_workers(run):
    async def main():
        pool = WorkerPool(2)
        calls = Promise.all([pool.run(os.getpid), pool.map(lambda _: os.getpid(), range(99))])
        del pool
        gc.collect()
        first, others = await calls
        return len(others), await asyncio.to_thread(survivors_of, {first, *others})

    assert run(main) == (99, [])


@pytest.mark.slow
@unix_only
@pytest.mark.parametrize("limit", [32, 64])
def test_a_pool_that_cannot_add_a_worker_uses_those_it_has(limit):
    source = f"""
import resource, time, jsloop
resource.setrlimit(resource.RLIMIT_NOFILE, ({limit}, {limit}))
async def main():
    async with jsloop.WorkerPool(30) as pool:
        calls = [pool.run(lambda data: time.sleep(0.005) or data, bytes(size))
                 for size in [1, 300_000] * 30]
        print(sum(map(len, await jsloop.Promise.all(calls))))
jsloop.run(main)
"""
    result = python("-c", source)
    assert (result.stdout, result.stderr) == ("9000030\n", "")


def test_a_pool_whose_workers_cannot_start_rejects_its_calls(run, tmp_path, monkeypatch):
    async def main():
        (folder := tmp_path / "gone").mkdir()
        monkeypatch.chdir(folder)
        pool = WorkerPool(2)
        await pool.run(os.chdir, tmp_path)
        monkeypatch.chdir(tmp_path)
        folder.rmdir()
        survived = await Promise.all([pool.run(time.sleep, 0.05) for _ in range(4)])
        await pool.run(os._exit, 1).catch(bool)
        failed = await Promise.all_settled([pool.run(int) for _ in range(3)])
        return survived, [type(each.reason) for each in failed]

    assert run(main) == ([None] * 4, [FileNotFoundError] * 3)


def test_the_pid_is_known_once_online_even_if_its_report_is_read_late(run, monkeypatch):
    on_news = WorkerProcess._on_news
    monkeypatch.setattr(WorkerProcess, "_on_news", lambda self: self.is_online and on_news(self))

    async def main():
        worker = Worker(lambda scope: scope.post_message(os.getpid()))
        pids = []
        worker.on("online", lambda: pids.append(worker.pid))
        return pids, [pid async for pid in worker]

    at_online, its_own = run(main)
    assert at_online == its_own
