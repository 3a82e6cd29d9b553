"""Virtual time beside threads, files, subprocesses and sockets."""

import asyncio
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import jsloop
from jsloop import Promise, VirtualClock, fs, performance, set_immediate, set_timeout

from support import cli, in_both_modes, write_script


def slowly(value=None, seconds=0.02):
    time.sleep(seconds)
    return value


async def in_the_default_executor():
    await asyncio.to_thread(slowly)


async def in_an_executor_of_its_own():
    with ThreadPoolExecutor() as pool:
        await asyncio.get_running_loop().run_in_executor(pool, slowly)


async def as_an_adopted_future():
    with ThreadPoolExecutor() as pool:
        await Promise.resolve(pool.submit(slowly))


async def as_a_wrapped_future():
    with ThreadPoolExecutor(3) as pool:
        await asyncio.gather(*[asyncio.wrap_future(pool.submit(slowly)) for _ in range(3)])
        for _ in range(20):  # these find the threads started and idle
            await asyncio.wrap_future(pool.submit(slowly, None, 0.001))


async def in_a_bare_thread(daemon=False):
    await Promise(lambda ok: threading.Thread(target=lambda: ok(slowly()), daemon=daemon).start())


async def in_a_daemon_thread():
    await in_a_bare_thread(daemon=True)


async def reading_a_file():
    await fs.read_file(__file__)


async def in_a_subprocess():
    process = await asyncio.create_subprocess_exec(sys.executable, "-Sc", "print(1)", stdout=-1)
    await process.communicate()


@pytest.fixture
def run_patiently(run):
    return lambda main, **options: run(main, clock=VirtualClock(patience=60_000), **options)


@pytest.mark.parametrize(
    "work",
    [
        in_the_default_executor,
        in_an_executor_of_its_own,
        as_an_adopted_future,
        as_a_wrapped_future,
        in_a_bare_thread,
        in_a_daemon_thread,
        reading_a_file,
        in_a_subprocess,
    ],
)
def test_a_timeout_does_not_beat_real_work(run_patiently, work):
    async def main():
        async with asyncio.timeout(0.001):
            await work()
        await asyncio.sleep(3600)  # and afterwards time jumps again
        return performance.now()

    assert run_patiently(main) == 3_600_000


def test_a_tick_waits_for_real_work_too(run, log):
    clock = VirtualClock(auto=False, patience=60_000)

    async def main():
        fs.read_file(__file__).then(lambda: set_timeout(lambda: log(performance.now()), 10))
        await clock.tick(10)

    run(main, clock=clock)
    assert log == [10]


@pytest.mark.parametrize("work", [in_the_default_executor, in_a_bare_thread])
def test_work_that_outlasts_the_patience_still_gets_the_timeouts_real_length(run, work):
    async def main():
        async with asyncio.timeout(60):
            await work()
        return performance.now()

    assert run(main, clock=VirtualClock(patience=0)) == 0


def test_a_new_timeout_gains_nothing_from_an_earlier_wait(run):
    async def main():
        event = threading.Event()
        job = asyncio.ensure_future(asyncio.to_thread(event.wait))
        far = set_timeout(bool, 10**9)
        await asyncio.to_thread(slowly, None, 0.1)
        began = time.monotonic()
        await jsloop.sleep(50)
        waited = time.monotonic() - began
        event.set()
        far.cancel()
        await job
        return waited

    assert run(main, clock=VirtualClock(patience=0)) >= 0.05


def test_work_that_waits_for_a_timer_gets_it(run):
    async def main():
        event = threading.Event()
        set_timeout(event.set, 10)
        await asyncio.to_thread(event.wait)
        return performance.now()

    assert run(main, clock=VirtualClock(patience=10)) == 10


def test_polling_through_threads_does_not_hold_time_for_ever(run, log):
    async def main():
        set_timeout(log, 1, "timer")
        while not log:
            await asyncio.to_thread(slowly, None, 0.001)

    run(main, clock=VirtualClock(patience=10))
    assert log == ["timer"]


def test_threads_that_only_stand_by_do_not_hold_time(run):
    done = threading.Event()
    earlier = threading.Thread(target=done.wait)
    earlier.start()

    async def main():
        threading.Thread(target=done.wait, daemon=True).start()
        with ThreadPoolExecutor() as pool:
            pool.submit(bool).result()
            return await jsloop.sleep(10**9).then(performance.now)

    try:
        assert run(main, clock=VirtualClock(patience=10)) == 10**9
    finally:
        done.set()
        earlier.join()


def test_a_peer_on_the_same_loop_answers_before_time_moves(run_patiently):
    async def serve(reader, writer):
        line = await reader.readline()
        await asyncio.sleep(60)
        writer.write(line)
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server, asyncio.timeout(61):
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"hello\n")
            answer = await reader.read()
            writer.close()
        return answer, performance.now()

    assert run_patiently(main) == (b"hello\n", 60_000)


def test_a_raw_socket_holds_time_only_inside_real_work(run):
    clock = VirtualClock(patience=60_000)
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    asked = threading.Event()
    peer = threading.Thread(target=lambda: asked.wait() and theirs.send(slowly(b"x")))
    peer.start()

    async def main():
        loop = asyncio.get_running_loop()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(loop.sock_recv(ours, 1), 3600)
        asked.set()
        with clock.real_work():
            return await asyncio.wait_for(loop.sock_recv(ours, 1), 0.001)

    with ours, theirs:
        assert run(main, clock=clock) == b"x"
    peer.join()


@in_both_modes
def test_results_arrive_in_the_order_they_were_asked_for(run_patiently, log, mode):
    async def main():
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor() as pool:
            jobs = [
                loop.run_in_executor(None, slowly, 0, 0.06),
                Promise.resolve(pool.submit(slowly, 1, 0.04)),
                loop.run_in_executor(pool, slowly, 2, 0.02),
                fs.read_file(__file__).then(lambda: 3),
            ]
            await Promise.all(Promise.resolve(job).then(log) for job in jobs)

    run_patiently(main, mode=mode)
    assert log == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "pause", [lambda: asyncio.sleep(0), lambda: Promise(lambda ok: set_immediate(ok))]
)
def test_a_busy_loop_gets_a_result_at_the_same_turn_however_long_it_took(run_patiently, pause):
    def turns_until_done(seconds):
        async def main():
            job, turns = asyncio.ensure_future(asyncio.to_thread(slowly, None, seconds)), 0
            while not job.done():
                await pause()
                turns += 1
            return turns

        return run_patiently(main)

    assert turns_until_done(0) == turns_until_done(0.05)


def test_any_promise_of_real_work_can_take_its_turn(run, log):
    clock = VirtualClock(patience=60_000)

    def main():
        first, second = Promise.with_resolvers(), Promise.with_resolvers()
        clock.in_turn(first.promise).then(log)
        clock.in_turn(second.promise).catch(log)
        set_timeout(log, 1, "timer")
        second.reject("second")
        threading.Timer(0.02, first.resolve, ["first"]).start()

    run(main, clock=clock)
    assert log == ["first", "second", "timer"]


def test_a_job_that_waits_for_a_later_one_loses_its_place(run):
    async def main():
        event = threading.Event()
        first = asyncio.ensure_future(asyncio.to_thread(event.wait))
        await asyncio.sleep(0)
        await asyncio.to_thread(bool)
        event.set()
        return await first

    assert run(main, clock=VirtualClock(patience=10)) is True


def test_a_cancelled_job_never_starts_and_holds_nobody_up(run_patiently, log):
    async def main():
        loop, event = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        running = loop.run_in_executor(None, event.wait)
        queued = loop.run_in_executor(None, log, "ran")
        running.cancel()
        queued.cancel()
        with ThreadPoolExecutor() as pool, pytest.raises(ZeroDivisionError):
            await loop.run_in_executor(pool, lambda: 1 / 0)
        event.set()

    run_patiently(main)
    assert log == []


@in_both_modes
def test_the_command_prints_the_same_on_every_run(tmp_path, backend, mode):
    source = """
        import asyncio, random, time
        from jsloop import Promise, fs, performance, request_animation_frame
        from jsloop import request_idle_callback, set_immediate, set_timeout

        def say(what):
            print(what, performance.now())

        for n in range(4):
            job = asyncio.to_thread(time.sleep, random.random() / 50)
            Promise.resolve(job).then(lambda _, n=n: set_timeout(say, 0, f"job {n}"))
            fs.read_file(__file__, lambda error, data, n=n: say(f"file {n}"))
        set_timeout(say, 86_400_000, "a day")
        set_immediate(say, "immediate")
        request_animation_frame(lambda: say("frame"))
        request_idle_callback(lambda: say("idle"))
    """
    script = write_script(tmp_path, source)
    options = ["--virtual-time", "--mode", mode, "--backend", backend]
    first, second = (cli("run", script, *options) for _ in range(2))
    assert (first.returncode, first.stderr) == (0, "")
    assert first.stdout == second.stdout
    assert first.stdout.endswith("a day 86400000.0\n")
