import asyncio
import contextvars
import itertools
from datetime import timedelta

import pytest

import jsloop
from jsloop import AbortController, AbortSignal, Promise, chunked, map_chunked

from support import in_both_modes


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
def test_items_that_turn_dear_cause_no_long_task(run_working, clock, mapper, cheap):
    items = [0.00005] * cheap + [0.2] * 1000
    assert run_working(lambda: longest_gap(mapper(clock.work, items))) < 30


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
