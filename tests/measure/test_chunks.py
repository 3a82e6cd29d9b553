import asyncio
import contextvars
import importlib
import itertools
import operator
import random
import threading
import time
import types
from datetime import timedelta

import pytest

import jsloop
from jsloop import AbortController, AbortSignal, Promise, chunked, map_chunked
from jsloop.workers.mapping import run_chunk

from support import BACKENDS, in_both_modes, spin


class WorkClock(jsloop.VirtualClock):
    """A clock that work moves, so that slices are the same on any machine."""

    def work(self, milliseconds):
        self.spin(milliseconds)
        return milliseconds


@pytest.fixture
def clock():
    return WorkClock()


@pytest.fixture
def run_working(run, clock):
    return lambda main, **options: run(main, clock=clock, **options)


@jsloop.async_function
async def map_in_a_loop(fn, items, **options):
    return [fn(item) async for item in chunked(items, **options)]


@pytest.fixture(params=[map_chunked, map_in_a_loop], ids=["map_chunked", "chunked"])
def mapper(request):
    return request.param


async def longest_gap(work):
    """The longest time for which a 1 ms interval is kept waiting."""
    times = [jsloop.performance.now()]
    interval = jsloop.set_interval(lambda: times.append(jsloop.performance.now()), 1)
    await work
    interval.cancel()
    times.append(jsloop.performance.now())
    return max(later - earlier for earlier, later in itertools.pairwise(times))


async def arriving(items):
    for item in items:
        await jsloop.sleep(1)
        yield item


@in_both_modes
@pytest.mark.parametrize("count", [0, 1, 2, 3, 127, 128, 129, 255, 10_000])
@pytest.mark.parametrize("kind", [list, iter, dict.fromkeys])
def test_gives_what_map_gives(run, mapper, mode, count, kind):
    results = run(lambda: mapper(str, kind(range(count))), mode=mode)
    assert results == list(map(str, range(count)))


def test_works_as_a_guest_and_lets_io_through(mapper):
    async def main():
        served = asyncio.Event()

        def until_served():
            while not served.is_set():
                yield 1

        async def serve(reader, writer):
            served.set()
            writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            work = mapper(abs, until_served())
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            await reader.read()
            writer.close()
            return set(await work)

    assert asyncio.run(main()) == {1}


@in_both_modes
@pytest.mark.parametrize("cost", [0.001, 0.05, 1, 3])
def test_even_items_drop_no_frame(run_working, clock, mapper, mode, cost):
    async def main():
        def animate():
            nonlocal request
            request = jsloop.request_animation_frame(animate)

        request = None
        animate()
        await mapper(clock.work, [cost] * int(102 / cost))
        jsloop.cancel_animation_frame(request)
        return jsloop.display.frame_count, jsloop.display.dropped_frames

    drawn, dropped = run_working(main, mode=mode)
    assert drawn >= 5
    assert dropped == 0


@pytest.mark.parametrize("cheap", [0, 1, 1000, 1023, 5000])
def test_items_that_turn_dear_overrun_by_one_at_most(run_working, clock, mapper, cheap):
    items = [0.00005] * cheap + [7] * 200
    assert run_working(lambda: longest_gap(mapper(clock.work, items))) <= 4 + 7


@pytest.mark.parametrize(
    ("budget", "expected"),
    [(4, [4, 8, 10]), (timedelta(milliseconds=5), [5, 10]), (0, [*range(1, 11)]), (1e99, [10])],
)
def test_a_slice_ends_when_its_budget_is_spent(run_working, clock, mapper, log, budget, expected):
    run_working(lambda: mapper(clock.work, [1] * 10, budget=budget, on_progress=log))
    assert log == expected


def test_many_jobs_share_one_slice_per_turn(run_working, clock, mapper, log):
    def start(name):
        return mapper(clock.work, [1] * 12, on_progress=lambda: log(name))

    assert run_working(lambda: longest_gap(Promise.all(map(start, "abcde")))) <= 4
    assert "".join(log) == "abcde" * 3


def test_a_run_of_short_jobs_still_pauses(run_working, clock, mapper):
    async def rows():
        for _ in range(50):
            await mapper(clock.work, [1, 1])

    assert run_working(lambda: longest_gap(rows())) <= 4


def test_each_item_is_used_before_the_next_is_taken(run, mapper):
    groups = itertools.groupby(range(3000), lambda number: number // 3)
    assert run(lambda: mapper(lambda pair: len(list(pair[1])), groups)) == [3] * 1000


@pytest.mark.parametrize(("kind", "total"), [(list, 6), (iter, None)])
def test_progress_has_the_total_if_there_is_one(run_working, clock, mapper, log, kind, total):
    async def note(done, total):
        log((done, total))

    run_working(lambda: mapper(clock.work, kind([1] * 6), on_progress=note))
    assert log == [(4, total), (6, total)]


def test_an_abort_ends_endless_work(run_working, clock, mapper, log):
    async def main():
        items = itertools.repeat(1)
        with pytest.raises(TimeoutError):
            await mapper(clock.work, items, signal=AbortSignal.timeout(10), on_progress=log)

    run_working(main)
    assert log == [4, 8, 12]


def test_an_aborted_signal_rejects_with_its_reason_and_takes_nothing(run, mapper):
    items = iter("ab")
    assert run(lambda: mapper(str, items, signal=AbortSignal.abort("no")).catch(str)) == "no"
    assert next(items) == "a"


def test_an_abort_from_the_last_item_still_rejects(run, mapper):
    controller = AbortController()
    outcome = run(lambda: mapper(controller.abort, ["stop"], signal=controller.signal).catch(str))
    assert outcome == "stop"


def test_an_error_rejects_and_ends_the_work(run, mapper):
    items = iter(["1", "x", "3"])
    with pytest.raises(ValueError, match="'x'"):
        run(lambda: mapper(int, items))
    assert list(items) == ["3"]


def test_stop_iteration_from_the_function_is_no_silent_end(run):
    with pytest.raises(RuntimeError, match="StopIteration"):
        run(lambda: map_chunked(next, [iter("a"), iter(""), iter("c")]))


def test_async_functions_and_async_items_are_awaited_in_order(run_virtual, mapper, log):
    async def after(delay):
        return await jsloop.sleep(delay, delay)

    assert run_virtual(lambda: map_chunked(after, [30, 10, 20])) == [30, 10, 20]
    assert run_virtual(lambda: mapper(str, arriving([1, 2]), on_progress=log)) == ["1", "2"]
    assert log[-1] == 2


def test_the_function_sees_the_callers_context(run_working, clock, mapper):
    who = contextvars.ContextVar("who")

    def start(name):
        who.set(name)
        return mapper(lambda cost: clock.work(cost) and who.get(), [3] * 4)

    assert run_working(lambda: Promise.all([start("a"), start("b")])) == [["a"] * 4, ["b"] * 4]


def test_a_cancelled_loop_holds_up_nobody(run_working, clock):
    async def endless():
        async for cost in chunked(itertools.repeat(1)):
            clock.work(cost)

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(endless(), 0.02)
        return await map_chunked(abs, [-1])

    assert run_working(main) == [1]


def test_work_that_nobody_awaits_keeps_the_program_alive(run_working, clock, log):
    run_working(lambda: map_chunked(clock.work, [3] * 5).then(log) and None)
    assert log == [[3] * 5]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: map_chunked([1], abs), r"map_chunked\(\) needs a function"),
        (lambda: map_chunked(abs, 5), "not iterable"),
        (lambda: chunked([1], budget="4"), "number of milliseconds"),
        (lambda: chunked([1], signal=AbortController()), "Pass controller.signal"),
        (lambda: chunked([1], on_progress=1), r"chunked\(\) needs a function"),
    ],
)
def test_bad_arguments_fail_at_the_call(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_without_a_loop_the_error_says_how_to_start_one():
    with pytest.raises(jsloop.NoRunningLoopError):
        map_chunked(abs, [1])


@pytest.mark.parametrize("start", [lambda call: call, Promise.resolve], ids=["bare", "promise"])
def test_what_a_lambda_gives_to_await_is_awaited_in_turn(run_virtual, log, start):
    async def scale(number, factor):
        await jsloop.sleep(10 - number)
        log(number)
        return number * factor

    progress = []
    mapped = run_virtual(
        lambda: map_chunked(lambda x: start(scale(x, 2)), [1, 2, 3], on_progress=progress.append)
    )
    assert (mapped, log, progress[-1]) == ([2, 4, 6], [1, 2, 3], 3)


@pytest.mark.parametrize("plain", [0, 1, 5000])
def test_an_awaitable_after_plain_results_is_awaited_before_the_next_item(run, log, plain):
    def get(key):
        if key < plain or key % 2:
            return key
        log(("asked", key))
        return jsloop.sleep(1).then(lambda _: log(("got", key)) or key)

    keys = range(plain + 4)
    assert run(lambda: map_chunked(get, keys)) == list(keys)
    assert log == [(step, key) for key in keys[plain:] if key % 2 == 0 for step in ("asked", "got")]


def test_a_generator_is_a_result_but_an_awaitable_one_is_awaited(run):
    @types.coroutine
    def awaitable():
        yield
        return "awaited"

    def plain():
        yield "kept"

    def in_a_worker(fn, items):
        return jsloop.Promise.resolve(run_chunk(fn, items)).then(lambda answer: answer[0])

    for mapper in (map_chunked, in_a_worker):
        first, second = run(mapper, operator.call, [plain, awaitable])
        assert (list(first), second) == (["kept"], "awaited")


@pytest.mark.parametrize("fn", [sum, lambda numbers: sum(numbers)], ids=["compiled", "python"])
def test_a_stride_is_cut_short_when_its_items_turn_dear(log, fn):
    cheap, stop = 50_000, AbortController()

    def note(done):
        log(done)
        if done > cheap:
            stop.abort()

    items = [()] * cheap + [range(2_000_000)] * 100
    jsloop.run(lambda: map_chunked(fn, items, signal=stop.signal, on_progress=note).catch(bool))
    assert cheap < log[-1] <= cheap + 10  # one or two, unless the machine is short of processors


def test_without_threads_the_clock_is_read_after_each_item(monkeypatch, log):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr("jsloop.program.OwnThread.start", refuse)
    items = [0] * 1000 + [5] * 3
    jsloop.run(lambda: map_chunked(lambda ms: ms and spin(ms), items, on_progress=log))
    assert log[-3:] == [1001, 1002, 1003]


@pytest.mark.parametrize("start", [jsloop.run, asyncio.run])
def test_the_watchdog_ends_by_itself_and_starts_again(start):
    async def main():
        seen = set()
        for _ in range(2):
            await map_chunked(abs, range(5000), on_progress=lambda: seen.update(new_threads()))
            for thread in seen:
                thread.join()
        return [thread.name for thread in seen]

    def new_threads():
        return set(threading.enumerate()) - before

    before = set(threading.enumerate())
    assert start(main()).count("jsloop-chunks") >= 2


def test_a_long_job_takes_no_virtual_time(run_virtual):
    async def main():
        await map_chunked(abs, range(150_000))
        return jsloop.performance.now()

    assert run_virtual(main) == 0


async def slices_per_request(mapper, work, step, budget=4):
    """For each of three requests of eight steps, the slices that end between its first and last."""
    stop, slices, counts = AbortController(), [], []
    options = {"budget": budget, "signal": stop.signal, "on_progress": slices.append}
    job = mapper(work, itertools.repeat(1), **options).catch(bool)
    for _ in range(3):
        await asyncio.sleep(budget / 1000)
        before = len(slices)
        for _ in range(8):
            await step()
        counts.append(len(slices) - before)
    stop.abort()
    await job
    assert len(slices) >= 2
    return counts


@in_both_modes
@pytest.mark.parametrize(
    "step", [lambda: asyncio.sleep(0), lambda: Promise(jsloop.set_immediate)], ids=["asyncio", "js"]
)
def test_a_request_of_several_steps_waits_for_no_further_slice(
    run_working, clock, mapper, mode, step
):
    assert run_working(lambda: slices_per_request(mapper, clock.work, step), mode=mode) == [0] * 3


@pytest.mark.parametrize("host", BACKENDS)
def test_a_guest_gives_way_to_its_hosts_tasks(mapper, host):
    # With a long slice, a busy machine does not use up the time in which the job gives way.
    main = slices_per_request(mapper, spin, lambda: asyncio.sleep(0), budget=20)
    assert sum(importlib.import_module(host).run(main)) <= 1


@in_both_modes
@pytest.mark.parametrize("cost", [0, 1])
def test_a_task_that_is_always_ready_leaves_the_job_half_of_the_loop(
    run_working, clock, mapper, mode, cost
):
    async def always_ready():
        while True:
            clock.work(cost)
            await asyncio.sleep(0)

    async def main():
        rival = asyncio.create_task(always_ready())
        await mapper(clock.work, [1] * 40)
        rival.cancel()
        return jsloop.performance.now()

    assert 40 <= run_working(main, mode=mode) <= 40 + cost * 44


@in_both_modes
@pytest.mark.parametrize("seed", range(3))
def test_a_seed_gives_one_order_although_threads_are_at_work(run, mapper, mode, seed):
    def order():
        clock, log = WorkClock(seed=seed), []

        async def request(number):
            await asyncio.to_thread(time.sleep, random.random() / 1000)
            for _ in range(4):
                await asyncio.sleep(0)
                log.append((number, jsloop.performance.now()))

        async def main():
            job = mapper(clock.work, [1] * 40, on_progress=log.append)
            await asyncio.gather(*map(request, range(4)), job)

        run(main, clock=clock, mode=mode)
        return log

    assert order() == order() == order()
