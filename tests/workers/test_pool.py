import asyncio
import dataclasses
import importlib.util
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import jsloop
from jsloop import (
    AbortController,
    DataCloneError,
    Promise,
    SharedArrayBuffer,
    WorkerError,
    WorkerPool,
)

from support import CRASHED, crash, in_both_modes, survivors_of, write_script


@pytest.fixture
def with_pool(run):
    def start(main, size=2, executor=None, **options):
        async def open_pool():
            async with WorkerPool(size, executor) as pool:
                return await main(pool)

        return run(open_pool, **options)

    return start


def fill(part):
    part[:] = 7


def test_a_worker_writes_into_a_numpy_array_over_shared_memory(with_pool):
    grid = numpy.frombuffer(SharedArrayBuffer(24).buffer, "i4").reshape(2, 3)
    with_pool(lambda pool: pool.map(fill, [grid[:, 0], grid[:, 2]]))
    assert grid.tolist() == [[7, 0, 7]] * 2


def double(number):
    return 2 * number


async def double_later(number):
    await jsloop.sleep(1)
    return 2 * number


def mark_and_spin(flags):
    flags.buffer[0] = 1
    while not flags.buffer[1]:
        pass


async def until_marked(flags):
    while not flags.buffer[0]:
        await jsloop.sleep(1)


def warm(pool):
    """Short calls, after which the pool sends calls ahead."""
    return Promise.all([pool.run(int) for _ in range(2000)])


@pytest.mark.slow
@in_both_modes
def test_any_function_runs(with_pool, mode):
    offset = 5

    async def main(pool):
        return await Promise.all(
            [
                pool.run(double, 1),
                pool.run(lambda number: number + offset, 1),
                pool.run(double_later, 2),
                pool.run(int, "ff", base=16),
                pool.run(lambda: asyncio.run(double_later(4))),
                pool.run(os.getpid).then(lambda pid: pid != os.getpid()),
            ]
        )

    assert with_pool(main, mode=mode) == [2, 6, 4, 255, 8, True]


@in_both_modes
@pytest.mark.parametrize("library", ["asyncio", "jsloop"])
def test_a_call_may_run_a_loop_of_its_own_and_gets_its_errors(with_pool, mode, library):
    async def fail():
        raise KeyError

    with pytest.raises(KeyError):
        with_pool(lambda pool: pool.run(lambda: sys.modules[library].run(fail())), 1, mode=mode)


def test_a_call_sees_the_closure_as_it_is_at_the_call(with_pool):
    async def main(pool):
        factor, extras = 1, []

        class Settings:
            bonus = 0

        def scaled():
            return factor + Settings.bonus

        def summed():
            return sum(extras)

        calls = [pool.run(scaled), pool.run(summed)]
        factor = 2
        extras.append(10)
        calls += [pool.run(scaled), pool.run(summed)]
        Settings.bonus = 100
        return await Promise.all([*calls, pool.run(scaled)])

    assert with_pool(main, size=1) == [1, 0, 2, 10, 102]


def test_a_class_that_comes_home_is_untouched(with_pool):
    seen = []

    class Job:
        def note(self):
            seen.append("noted")

    async def main(pool):
        (await pool.run(lambda job: job, Job())).note()

    with_pool(main)
    assert seen == ["noted"]


@pytest.mark.slow
@pytest.mark.parametrize(("fn", "count"), [(double, 0), (double, 100_000), (double_later, 20)])
def test_map_keeps_the_order(with_pool, fn, count):
    assert with_pool(lambda pool: pool.map(fn, iter(range(count)))) == list(range(0, 2 * count, 2))


def test_map_uses_the_function_as_it_was_at_the_call(with_pool):
    def main(pool):
        maps = []
        for factor in (1, 2):
            maps.append(pool.map(lambda n: factor * n, [1] * 100))  # noqa: B023
        return Promise.all(maps)

    assert with_pool(main) == [[1] * 100, [2] * 100]


def test_a_function_from_a_module_that_is_not_on_the_path_runs(with_pool, tmp_path, monkeypatch):
    name = f"json.loaded_{tmp_path.name}"
    spec = importlib.util.spec_from_file_location(name, write_script(tmp_path, "def f(): return 7"))
    monkeypatch.setitem(sys.modules, name, module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert with_pool(lambda pool: pool.run(module.f)) == 7


def test_map_rejects_with_the_first_error(with_pool):
    with pytest.raises(ZeroDivisionError):
        with_pool(lambda pool: pool.map(lambda number: 1 / (number - 500), range(1000)))


def test_calls_run_at_the_same_time(with_pool):
    def meet(flags, me):
        flags.buffer[me] = 1
        while not flags.buffer[1 - me]:
            pass
        return me

    async def main(pool):
        await warm(pool)
        flags = SharedArrayBuffer(2)
        return await pool.map(lambda me: meet(flags, me), range(2))

    assert with_pool(main) == [0, 1]


def test_calls_that_were_sent_ahead_do_not_wait_behind_a_long_one(with_pool, tmp_path):
    def wait_for_file(path):
        """Gives up in the end, so that calls which are stuck behind it fail the test."""
        deadline = time.monotonic() + 30
        while not path.exists() and time.monotonic() < deadline:
            time.sleep(0.001)
        return path.exists()

    async def main(pool):
        first = warm(pool)
        long = pool.run(wait_for_file, tmp_path / "go")
        others = await Promise.all([first, warm(pool)])
        (tmp_path / "go").touch()
        return await long, others

    was_still_running, others = with_pool(main)
    assert was_still_running
    assert others == [[0] * 2000] * 2


def test_an_error_that_cannot_be_unpickled_gives_its_name_and_traceback(with_pool):
    class AwkwardError(Exception):
        def __reduce__(self):
            return int, ("x",)

    def awkward():
        raise AwkwardError("details")

    async def main(pool):
        with pytest.raises(WorkerError, match="AwkwardError: details") as caught:
            await pool.run(awkward)
        assert "in awkward" in str(caught.value.__cause__)
        return await pool.run(double, 1)

    assert with_pool(main, size=1) == 2


def test_what_cannot_cross_fails_only_its_own_call(with_pool):
    async def main(pool):
        with pytest.raises(DataCloneError, match="lock"):
            await pool.run(id, threading.Lock())
        with pytest.raises(DataCloneError, match="lock"):
            await pool.run(lambda: threading.Lock())
        with pytest.raises(WorkerError, match="StopIteration"):
            await pool.run(lambda: next(iter(())))
        return await pool.run(double, 1)

    assert with_pool(main, size=1) == 2


@pytest.mark.slow
def test_a_crash_fails_only_the_running_call_and_no_call_runs_twice(with_pool, tmp_path):
    def note_or_crash(path, number):
        with open(f"{path}{os.getpid()}", "a") as file:  # Windows does not append atomically
            print(number, file=file)
        if number % 500 == 250:
            crash()
        return number

    async def main(pool):
        calls = [pool.run(note_or_crash, str(tmp_path / "ran"), n) for n in range(2000)]
        return await Promise.all_settled(calls)

    outcomes = with_pool(main)
    failed = {
        n: each.reason.exit_code for n, each in enumerate(outcomes) if each.status == "rejected"
    }
    assert failed == dict.fromkeys(range(250, 2000, 500), CRASHED)
    assert all(each.value == n for n, each in enumerate(outcomes) if n not in failed)
    ran = "".join(file.read_text() for file in tmp_path.glob("ran*"))
    assert sorted(map(int, ran.split())) == list(range(2000))


def test_a_worker_that_is_killed_while_idle_fails_no_call(with_pool):
    async def main(pool):
        pid = await pool.run(os.getpid)
        crash(pid)
        assert survivors_of([pid]) == []
        return pid, await pool.run(os.getpid)

    first, second = with_pool(main, size=1)
    assert first != second


@pytest.mark.slow
def test_an_abort_stops_the_running_call_and_spares_the_others(with_pool):
    async def main(pool):
        flags, controller = SharedArrayBuffer(2), AbortController()
        before = warm(pool)
        endless = pool.run(mark_and_spin, flags, signal=controller.signal)
        waiting = pool.run(os._exit, 1, signal=controller.signal)
        after = [pool.run(double, number) for number in range(50)]
        await Promise.all([before, until_marked(flags)])
        controller.abort(reason := TimeoutError())
        late = pool.run(os._exit, 1, signal=controller.signal)
        outcomes = await Promise.all_settled([endless, waiting, late])
        assert [each.reason for each in outcomes] == [reason] * 3
        return await Promise.all(after)

    assert with_pool(main, size=1) == list(range(0, 100, 2))


def test_an_abort_stops_a_map(with_pool):
    async def main(pool):
        with pytest.raises(TimeoutError):
            await pool.map(time.sleep, [600] * 10, signal=jsloop.AbortSignal.timeout(20))
        return await pool.run(double, 1)

    assert with_pool(main) == 2


def test_closing_finishes_the_calls_that_were_made(run):
    async def main():
        async with WorkerPool(2) as pool:
            calls = [pool.run(double, 1), pool.map(double, range(5000)).then(sum)]
        with pytest.raises(RuntimeError, match="closed"):
            await pool.run(double, 1)
        return await Promise.all(calls)

    assert run(main) == [2, 5000 * 4999]


def test_an_error_in_the_block_ends_the_calls_that_are_left(run):
    async def main():
        with pytest.raises(KeyError):
            async with WorkerPool(1) as pool:
                calls = [pool.run(time.sleep, 600), pool.run(int), pool.map(int, range(99))]
                raise KeyError
        return {type(each.reason) for each in await Promise.all_settled(calls)}

    assert run(main) == {WorkerError}


@pytest.mark.slow
def test_a_pool_that_is_never_closed_keeps_the_program_alive_only_for_its_calls(run, log):
    pool = WorkerPool(1)
    for number in (1, 2):
        run(lambda number=number: [pool.run(double, number).then(log)])
    assert log == [2, 4]


def test_virtual_time_waits_for_a_call(with_pool):
    async def main(pool):
        await pool.run(time.sleep, 0.02, signal=jsloop.AbortSignal.timeout(1000))
        return jsloop.performance.now()

    assert with_pool(main, clock=jsloop.VirtualClock(patience=60_000)) == 0


def test_virtual_time_gives_results_in_the_order_of_the_calls(with_pool, log):
    async def main(pool):
        flags = SharedArrayBuffer(2)
        pool.run(mark_and_spin, flags).then(lambda: log("first"))
        await pool.run(lambda: flags.buffer.__setitem__(1, 1)).then(lambda: log("second"))
        pool.run(time.sleep, 600)
        await pool.terminate()

    with_pool(main, clock=jsloop.VirtualClock(patience=60_000))
    assert log == ["first", "second"]


def test_a_pool_runs_as_a_guest_of_plain_asyncio():
    async def main():
        async with WorkerPool(2) as pool:
            return await asyncio.gather(pool.run(double, 1), pool.map(double, [1, 2]))

    assert asyncio.run(main()) == [2, [2, 4]]


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="at least 1"):
        WorkerPool(0)
    with pytest.raises(TypeError, match="must be an Executor"):
        WorkerPool(executor="dask")


def test_an_executor_is_used_and_left_open(with_pool):
    async def main(pool):
        with pytest.raises(ZeroDivisionError):
            await pool.run(lambda: 1 / 0)
        return await pool.run(double_later, 1), await pool.map(double, range(300))

    with ThreadPoolExecutor(2) as executor:
        assert with_pool(main, executor=executor) == (2, list(range(0, 600, 2)))
        assert executor.submit(double, 2).result() == 4


def test_an_abort_cancels_what_an_executor_has_not_begun(with_pool, log):
    release = threading.Event()

    async def main(pool):
        controller = AbortController()
        calls = [pool.run(fn, 60, signal=controller.signal) for fn in (release.wait, log)]
        controller.abort("enough")
        release.set()
        return [each.reason for each in await Promise.all_settled(calls)]

    with ThreadPoolExecutor(1) as executor:
        assert with_pool(main, executor=executor) == ["enough"] * 2
    assert log == []


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 1])
def test_map_awaits_whichever_results_are_awaitable(with_pool, first):
    def sometimes_later(number):
        return (double, double_later, lambda n: Promise.resolve(2 * n))[number % 3](number)

    doubled = with_pool(lambda pool: pool.map(sometimes_later, range(first, 20), chunk_size=6))
    assert doubled == list(range(2 * first, 40, 2))


@in_both_modes
def test_a_call_that_nothing_can_settle_is_rejected_and_its_worker_goes_on(with_pool, mode):
    async def never():
        await Promise(lambda resolve: None)

    def park():
        return Promise(lambda resolve: setattr(sys, "parked", resolve))

    async def main(pool):
        outcomes = await Promise.all_settled([pool.run(never), pool.run(park)])
        assert [type(each.reason) for each in outcomes] == [jsloop.UnsettledError] * 2
        return await pool.run(lambda: (sys.parked("stale"), jsloop.sleep(1, "fresh"))[1])

    assert with_pool(main, size=1, mode=mode) == "fresh"


@in_both_modes
def test_a_call_waits_for_a_thread_or_an_unreferenced_timer(with_pool, mode):
    async def main(pool):
        settlers = [
            lambda resolve: jsloop.set_timeout(resolve, 20, "timer").unref(),
            lambda resolve: threading.Timer(0.02, resolve, ["thread"]).start(),
        ]
        assert await pool.map(Promise, settlers) == ["timer", "thread"]
        with pytest.raises(jsloop.UnsettledError):
            await pool.run(Promise, lambda resolve: threading.Timer(0.02, id, [resolve]).start())

    with_pool(main, size=1, mode=mode)


def test_an_error_that_an_earlier_call_left_is_only_the_cause_of_a_later_rejection(with_pool):
    def leave_a_trap(flags):
        jsloop.set_interval(lambda: flags.buffer[0] and 1 / 0, 1)

    def spring_it(flags):
        flags.buffer[0] = 1
        return jsloop.sleep(600_000)

    async def main(pool):
        flags = SharedArrayBuffer(1)
        await pool.run(leave_a_trap, flags)
        with pytest.raises(WorkerError, match="earlier call") as caught:
            await pool.run(spring_it, flags)
        assert (caught.value.exit_code, type(caught.value.__cause__)) == (1, ZeroDivisionError)

    with_pool(main, size=1)


def test_a_view_of_shared_memory_is_shared_as_an_argument_and_in_a_closure(with_pool):
    shared = SharedArrayBuffer(3)
    captured = shared.buffer[2:]

    def fill(given):
        given[0], captured[0] = 1, 2

    with_pool(lambda pool: pool.run(fill, shared.buffer[1:]), size=1)
    assert list(shared.buffer) == [0, 1, 2]


def test_an_error_arrives_with_its_fields_its_cause_and_then_its_traceback(with_pool):
    @dataclasses.dataclass(frozen=True, slots=True)
    class StatusError(Exception):
        code: int

    class AwkwardError(Exception):
        def __reduce__(self):
            return int, ("x",)

    def fail(cause):
        raise StatusError(404) from cause()

    async def main(pool):
        error = await pool.run(fail, KeyError).catch(lambda error: error)
        assert (error.code, type(error.__cause__)) == (404, KeyError)
        assert "in fail" in str(error.__cause__.__cause__)
        error = await pool.run(fail, AwkwardError).catch(lambda error: error)
        assert error.code == 404
        assert "AwkwardError" in str(error.__cause__)

    with_pool(main, size=1)
