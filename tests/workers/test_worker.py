import asyncio
import contextlib
import os
import sys
import threading
import time
import traceback

import numpy
import pytest

import jsloop
from jsloop import DataCloneError, MessageChannel, SharedArrayBuffer, Worker, WorkerError

from support import CRASHED, crash, in_both_modes, is_running, open_files, write_script


def echo(scope):
    scope.on("message", scope.post_message)


def spin_for_ever():
    while True:
        pass


async def events_of(worker):
    events = []
    worker.on("online", lambda: events.append("online"))
    worker.on("message", events.append).on("error", lambda error: events.append(repr(error)))
    worker.on("exit", lambda code: events.append(f"exit {code}"))
    await worker.exited
    return events


def life_of(target, **options):
    return lambda: events_of(Worker(target, **options))


async def everything_from(endpoint):
    return [value async for value in endpoint]


def test_events_come_in_nodes_order(run):
    def target(scope):
        jsloop.process.on("exit", lambda: scope.post_message("last words"))
        scope.post_message((scope.name, scope.worker_data, jsloop.worker_scope() is scope))
        raise KeyError("boom")

    assert run(life_of(target, worker_data=[1], name="w")) == [
        "online",
        ("w", [1], True),
        "last words",
        "KeyError('boom')",
        "exit 1",
    ]
    assert jsloop.worker_scope() is None


async def never_settles(scope):
    await jsloop.Promise(lambda resolve: None)


@pytest.mark.parametrize(
    ("target", "ending"),
    [
        (lambda: None, ["exit 0"]),
        (lambda: jsloop.process.exit(5), ["exit 5"]),
        (lambda: jsloop.set_timeout(sys.exit, 1, 6), ["exit 6"]),
        (lambda: setattr(jsloop.process, "exit_code", 4), ["exit 4"]),
        (lambda: [jsloop.Promise.reject(OSError("x"))], ["OSError('x')", "exit 1"]),
        (never_settles, ["exit 13"]),
        (lambda: os._exit(9), ["exit 9"]),
        (lambda: crash(), [f"exit {CRASHED}"]),
        (lambda scope: scope.on("message", print).close(), ["exit 0"]),
    ],
)
def test_exit_codes(run, target, ending):
    assert run(life_of(target)) == ["online", *ending]


@pytest.mark.parametrize(("source", "error"), [(None, "FileNotFound"), ("def (", "SyntaxError")])
def test_a_script_that_cannot_be_loaded_is_an_error(run, tmp_path, source, error):
    path = write_script(tmp_path, source) if source else tmp_path / "missing.py"
    online, shown, ending = run(life_of(path))
    assert (online, ending) == ("online", "exit 1")
    assert shown.startswith(error)


def test_a_script_as_people_save_it_runs_with_top_level_await(run, tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    (folder / "beside.py").write_text("WORD = 'été'", "utf-8")
    lines = ["import jsloop, beside", "await jsloop.sleep(1)"]
    lines.append("jsloop.worker_scope().post_message((__name__, beside.WORD))")
    (folder / "a b.py").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert run(life_of(folder / "a b.py")) == ["online", ("__main__", "été"), "exit 0"]


def test_an_error_has_its_own_type_and_the_workers_traceback(run):
    class QuotaError(Exception):
        def __init__(self, used, limit):
            super().__init__(f"{used} of {limit}")

    def overspend():
        raise QuotaError(3, 2)

    with pytest.raises(QuotaError, match="3 of 2") as caught:
        run(lambda: [Worker(overspend)])
    shown = "".join(traceback.format_exception(caught.value))
    assert "in overspend\n    raise QuotaError(3, 2)" in shown


@pytest.mark.parametrize(
    ("fail", "kind"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: crash(), WorkerError)],
)
def test_iteration_gives_the_messages_and_then_raises(run, log, fail, kind):
    async def main():
        async for value in Worker(lambda scope: (scope.post_message(1), fail())):
            await jsloop.sleep(30)
            log(value)

    with pytest.raises(kind):
        run(main)
    assert log == [1]


def test_a_browser_worker_survives_its_errors(run, log):
    def target(scope):
        scope.onmessage = lambda event: (scope.post_message(event.data), scope.close())
        jsloop.set_interval(lambda: None, 1000)
        raise ValueError("top level")

    async def main():
        worker = Worker(target)

        def on_error(event):
            event.prevent_default()
            log(event.message)
            worker.post_message("still here")
            worker.post_message("after close")

        worker.onerror = on_error
        log(await everything_from(worker))
        return await worker.exited

    assert run(main, mode="browser") == 0
    assert log == ["ValueError: top level", ["still here"]]


@in_both_modes
def test_a_worker_has_its_parents_mode_and_backend(run, backend, mode):
    def target(scope):
        loop = asyncio.get_running_loop()
        scope.post_message((loop.jsloop_scheduler.mode.name, loop.backend))

    assert run(lambda: everything_from(Worker(target)), mode=mode) == [(mode, backend)]


def test_a_worker_has_the_folder_and_environment_of_the_moment(run, tmp_path, monkeypatch):
    run(life_of(lambda: None))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLAVOUR", "mint")
    events = run(life_of(lambda scope: scope.post_message((os.getcwd(), os.getenv("FLAVOUR")))))
    assert events[1] == (str(tmp_path), "mint")


def test_bad_arguments_are_refused_at_once(run):
    def main():
        with pytest.raises(TypeError, match="path or a function"):
            Worker(42)
        with pytest.raises(DataCloneError, match="lock"):
            Worker(echo, worker_data=threading.Lock())

    run(main)


def test_messages_wait_for_a_listener_without_holding_back_exit(run):
    async def main():
        worker = Worker(lambda scope: [scope.post_message(n) for n in range(3)])
        return await worker.exited, await everything_from(worker)

    assert run(main) == (0, [0, 1, 2])


@pytest.mark.parametrize("busy", [spin_for_ever, lambda: sum(range(10**15))])
def test_a_computing_worker_is_heard_and_can_be_terminated(run, busy):
    def target(scope):
        scope.post_message("working")
        try:
            busy()
        finally:
            scope.post_message("finally")

    async def main():
        worker = Worker(target)
        worker.once("message", lambda: worker.terminate())
        return await events_of(worker), await worker.terminate()

    assert run(main) == (["online", "working", "exit 1"], None)


def test_what_was_posted_before_terminate_arrives(run):
    def target(scope):
        for number in range(3000):
            scope.post_message(number)
        scope.worker_data.buffer[0] = 1
        spin_for_ever()

    async def main():
        posted = SharedArrayBuffer(1)
        worker = Worker(target, posted)
        while not posted.buffer[0]:
            time.sleep(0.001)
        worker.terminate()
        return await events_of(worker)

    assert run(main) == ["online", *range(3000), "exit 1"]


def test_the_tail_of_a_burst_leaves_while_the_worker_computes(run):
    def target(scope):
        for number in range(20_001):
            scope.post_message(number)
        spin_for_ever()

    async def main():
        worker = Worker(target)
        worker.on("message", lambda number: number == 20_000 and worker.terminate())
        return await worker.exited

    assert run(main) == 1


@in_both_modes
def test_a_flood_does_not_starve_timers(run, mode):
    def flood(scope):
        while True:
            scope.post_message(0)

    async def main():
        worker = Worker(flood)
        await jsloop.Promise(lambda resolve: worker.on("message", resolve))
        for _ in range(3):
            await jsloop.sleep(1)
        return await worker.terminate()

    assert run(main, mode=mode) == 1


@pytest.mark.slow
def test_both_sides_send_100_megabytes_at_once(run):
    def target(scope):
        scope.post_message(b"w" * 100_000_000)
        scope.once("message", lambda data: scope.post_message(data.count(b"p")))

    async def main():
        worker = Worker(target)
        worker.post_message(b"p" * 100_000_000)
        data, count = await everything_from(worker)
        return data.count(b"w"), count

    assert run(main) == (100_000_000, 100_000_000)


@pytest.mark.parametrize("has_memfd", [True, False])
def test_large_messages_and_shared_memory_cross(run, monkeypatch, has_memfd):
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)

    def target(scope):
        def on_message(array):
            scope.worker_data.buffer[0] = 9
            array += 1
            scope.post_message(array)

        scope.once("message", on_message)

    async def main():
        shared, array = SharedArrayBuffer(1), numpy.arange(500_000)
        worker = Worker(target, shared)
        worker.post_message(array)
        array[:] = 0
        (answer,) = await everything_from(worker)
        return shared.buffer[0], answer.tolist()

    assert run(main) == (9, list(range(1, 500_001)))


def test_hundreds_of_large_messages_wait_without_using_up_descriptors(run):
    def target(scope):
        for number in range(400):
            scope.post_message((number, bytes(270_000)))

    async def main():
        before = open_files()
        worker = Worker(target)
        await worker.exited
        assert open_files() - before < 200
        return [number async for number, data in worker if len(data) == 270_000]

    assert run(main) == list(range(400))


def test_drain_waits_for_the_worker_and_ends_with_it(run):
    def target(scope):
        while not scope.worker_data.buffer[0]:
            time.sleep(0.001)

    async def main():
        may_end = SharedArrayBuffer(1)
        worker = Worker(target, may_end)
        worker.post_message(bytes(1_000_000))
        drained = worker.drain()
        assert await jsloop.Promise.race([drained, jsloop.sleep(30, "waiting")]) == "waiting"
        may_end.buffer[0] = 1
        await drained

    run(main)


def test_two_workers_talk_directly(run):
    async def speak(scope):
        for number in range(2000):
            scope.worker_data.post_message(number)
        scope.worker_data.close()

    async def listen(scope):
        scope.post_message(await everything_from(scope.worker_data))

    async def main():
        channel = MessageChannel()
        Worker(speak, channel.port1, transfer=[channel.port1])
        return await everything_from(Worker(listen, channel.port2, transfer=[channel.port2]))

    assert run(main) == [list(range(2000))]


def test_a_port_that_goes_to_and_fro_loses_nothing(run):
    def bounce(scope):
        scope.on("message", lambda port: scope.post_message(port, [port]))

    async def main():
        worker, channel = Worker(bounce), MessageChannel()
        port, returns = channel.port2, aiter(worker)
        for number in range(30):
            channel.port1.post_message((number, bytes(number * 20_000)))
            port.post_message((number, bytes(200_000)))
            worker.post_message(port, [port])
            port = await anext(returns)
        worker.terminate()
        ends = aiter(port), aiter(channel.port1)
        return [[(await anext(end))[0] for _ in range(30)] for end in ends]

    assert run(main) == [list(range(30))] * 2


def test_one_message_can_carry_hundreds_of_ports(run):
    def answer(scope):
        scope.once("message", lambda ports: [p.post_message(n) for n, p in enumerate(ports)])

    async def main():
        channels = [MessageChannel() for _ in range(210)]
        moving = [channel.port2 for channel in channels]
        Worker(answer).post_message(moving, moving)
        return [await everything_from(channel.port1) for channel in channels]

    assert run(main) == [[number] for number in range(210)]


def test_the_scope_follows_a_worker_into_asyncio_run_and_back(run):
    async def first_message(scope):
        scope.post_message("ready")
        return await anext(aiter(scope))

    def target(scope):
        first = asyncio.run(first_message(scope))
        scope.once("message", lambda second: scope.post_message(first + second))

    async def main():
        worker = Worker(target)
        worker.post_message(1)
        worker.post_message(2)
        return await everything_from(worker)

    assert run(main) == ["ready", 3]


def test_workers_start_workers(run):
    def relay(scope):
        if scope.worker_data:
            Worker(relay, scope.worker_data - 1).on("message", lambda n: scope.post_message(n + 1))
        else:
            scope.post_message(0)

    assert run(lambda: everything_from(Worker(relay, 3))) == [3]


def test_output_goes_wherever_the_parents_goes(run, capsys):
    def target():
        print("café", end="")
        print("warning", file=sys.stderr)

    run(life_of(target))
    assert capsys.readouterr() == ("café", f"warning{os.linesep}")


def test_an_unreferenced_worker_ends_with_its_parents_loop(run):
    async def main():
        worker = Worker(lambda scope: (scope.post_message(os.getpid()), spin_for_ever()))
        pid = await anext(aiter(worker))
        worker.unref()
        return pid

    assert not is_running(run(main))


def test_virtual_time_waits_for_a_working_worker_but_not_for_an_idle_one(run_virtual):
    def target(scope):
        scope.on("message", lambda value: jsloop.set_timeout(scope.post_message, 20, value))

    async def main():
        worker = Worker(target)
        times = []
        for _ in range(2):
            worker.post_message(0)
            async with asyncio.timeout(1):
                await anext(aiter(worker))
            times.append(jsloop.performance.now())
            await jsloop.sleep(3_600_000)
        await worker.terminate()
        return times

    assert run_virtual(main) == [0, 3_600_000]


def test_a_worker_runs_as_a_guest_of_plain_asyncio():
    async def main():
        worker = Worker(echo)
        worker.post_message("guest")
        return await anext(aiter(worker)), worker.pid

    answer, pid = asyncio.run(main())
    assert answer == "guest"
    assert not is_running(pid)


def test_workers_leave_no_descriptors_behind(run):
    async def main():
        async with jsloop.WorkerPool(2) as pool:
            await pool.run(len, bytes(1_000_000))
            with contextlib.suppress(WorkerError):
                await pool.run(os._exit, 1)
        await Worker(echo).terminate()
        Worker(echo).unref()

    run(main)
    before = open_files()
    for _ in range(3):
        run(main)
    assert open_files() <= before


def test_a_port_that_is_posted_to_a_terminated_worker_is_closed(run):
    async def main():
        worker, channel = Worker(echo), MessageChannel()
        worker.terminate()
        worker.post_message(channel.port1, [channel.port1])
        return [message async for message in channel.port2]

    assert run(main) == []


def test_a_port_that_a_closed_scope_never_read_is_closed(run):
    async def main():
        worker = Worker(lambda scope: (scope.close(), jsloop.set_interval(bool, 1000)))
        channel = MessageChannel()
        worker.post_message(channel.port1, [channel.port1])
        assert [message async for message in channel.port2] == []
        await worker.terminate()

    run(main)


def test_an_unreferenced_worker_is_held_while_it_has_a_later_listener(run, log):
    def main():
        Worker(echo).unref().once("message", log).post_message("late")

    run(main)
    assert log == ["late"]


def test_a_worker_stays_referenced_when_its_last_listener_goes(run):
    def main():
        worker = Worker(echo).on("message", print).off("message", print)
        assert worker.has_ref()
        worker.unref()

    run(main)


def test_a_negative_exit_code_is_not_taken_for_a_signal(run):
    async def main():
        worker = Worker(lambda: sys.exit(-1))
        return [message async for message in worker], await worker.exited

    assert run(main) == ([], -1)
