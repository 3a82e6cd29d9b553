"""A cancelled waiter takes no data, and leaves no work that nobody holds."""

import asyncio
import gc
import time
import weakref

import pytest

import jsloop
from jsloop import AbortController, AbortSignal, EventEmitter, Promise, WorkerPool, fetch

from support import in_both_modes


async def by_a_scope(awaitable):
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await (awaitable := [awaitable]).pop()
    del awaitable


async def by_wait_for(awaitable):
    waiting = asyncio.wait_for(awaitable, 0.001)
    del awaitable
    with pytest.raises(TimeoutError):
        await waiting


@pytest.fixture(params=[by_a_scope, by_wait_for])
def time_out(request):
    return request.param


async def settled():
    gc.collect()
    await asyncio.sleep(0.001)


async def trickle():
    """A response whose body, of two bytes, is what the test writes."""
    writers = asyncio.Queue()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n")
        writers.put_nowait(writer)

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    response = await fetch(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
    server.close()
    return response, await writers.get()


@pytest.mark.parametrize("iterator_of", [lambda events: events, aiter])
def test_a_read_of_events_that_timed_out_takes_none(run, time_out, iterator_of):
    async def main():
        emitter = EventEmitter()
        events = iterator_of(jsloop.on(emitter, "x"))
        await time_out(anext(events))
        emitter.emit("x", 1)
        return await anext(events)

    assert run(main) == [1]


def test_a_read_that_is_cancelled_just_after_its_answer_gives_that_back(run):
    async def main():
        emitter = EventEmitter()
        events = jsloop.on(emitter, "x")
        task = asyncio.ensure_future(anext(events))
        await asyncio.sleep(0)
        emitter.emit("x", 1)
        emitter.emit("x", 2)
        task.cancel()
        await asyncio.wait([task])
        return await anext(events), await anext(events)

    assert run(main) == ([1], [2])


@pytest.mark.parametrize("cancelled", [[0], [1], [0, 1], [1, 0]])
def test_among_several_readers_each_value_gets_to_exactly_one(run, cancelled):
    async def main():
        emitter = EventEmitter()
        events = jsloop.on(emitter, "x")
        reads = [anext(events) for _ in range(3)]
        tasks = list(map(asyncio.ensure_future, reads))
        await asyncio.sleep(0)
        emitter.emit("x", 1)
        emitter.emit("x", 2)
        for index in cancelled:
            tasks[index].cancel()
        emitter.emit("x", 3)
        await asyncio.wait(tasks)
        return sorted([await read for read in reads])

    assert run(main) == [[1], [2], [3]]


def test_an_error_whose_reader_is_cancelled_just_then_goes_to_the_next(run):
    async def main():
        emitter = EventEmitter()
        events = jsloop.on(emitter, "x")
        task = asyncio.ensure_future(anext(events))
        await asyncio.sleep(0)
        emitter.emit("error", KeyError())
        task.cancel()
        await anext(events)

    with pytest.raises(KeyError):
        run(main)


def test_reads_under_a_combinator_that_timed_out_take_nothing(run):
    async def main():
        emitter = EventEmitter()
        a, b = jsloop.on(emitter, "a"), jsloop.on(emitter, "b")
        emitter.emit("a", 1)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0):
                await Promise.all([anext(a), Promise.race([anext(b)])])
        for name, value in ("a", 2), ("b", 1), ("b", 2):
            emitter.emit(name, value)
        return await Promise.all([anext(a), anext(b)])

    assert run(main) == [[1], [1]]


def test_a_loop_over_a_body_that_timed_out_can_be_taken_up_again(run, time_out):
    async def main():
        response, writer = await trickle()

        async def chunks():
            return [chunk async for chunk in response.body]

        await time_out(chunks())
        await settled()
        writer.write(b"ab")
        writer.close()
        return await chunks()

    assert run(main) == [b"ab"]


def test_a_body_that_is_being_read_whole_cannot_be_cancelled(run):
    async def main():
        response, writer = await trickle()
        text = response.text()
        with pytest.raises(TypeError, match="read already"):
            await response.body.cancel()
        writer.write(b"ab")
        writer.close()
        return await text

    assert run(main) == "ab"


def test_a_read_that_is_held_gets_the_next_value_when_it_is_awaited_again(run, time_out):
    async def main():
        emitter = EventEmitter()
        events = jsloop.on(emitter, "x")
        held = anext(events)
        await time_out(held)
        emitter.emit("x", 1)
        emitter.emit("x", 2)
        return await held, await anext(events)

    assert run(main) == ([1], [2])


def test_reads_are_answered_in_the_order_that_they_were_made(run):
    async def main():
        emitter = EventEmitter()
        events = jsloop.on(emitter, "x")
        first, second = anext(events), anext(events)
        for number in (1, 2):
            jsloop.set_immediate(emitter.emit, "x", number)
        return await second, await first

    assert run(main) == ([2], [1])


@pytest.mark.parametrize("way", ["read", "anext", "text"])
def test_a_read_of_a_body_that_timed_out_takes_nothing(run, time_out, way):
    async def main():
        response, writer = await trickle()
        chunks = aiter(response.body) if way == "anext" else None
        reads = {"read": response.body.read, "anext": lambda: anext(chunks), "text": response.text}
        if way == "text":
            writer.write(b"a")
        await time_out(reads[way]())
        writer.write(b"b" if way == "text" else b"ab")
        writer.close()
        return await reads[way]()

    assert run(main) == {"read": (False, b"ab"), "anext": b"ab", "text": "ab"}[way]


def test_a_chunked_loop_that_timed_out_goes_on_where_it_was(run):
    async def main():
        items, got = jsloop.chunked(range(5), budget=0), []
        while len(got) < 5:
            task = asyncio.ensure_future(anext(items))
            await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task])
            got.append(await anext(items) if task.cancelled() else task.result())
        return got

    assert run(main) == [0, 1, 2, 3, 4]


async def one_more(item):
    return item


ENDLESS = {
    "sleep": lambda: jsloop.sleep(1e9),
    "sleep with a signal": lambda: jsloop.sleep(1e9, signal=AbortController().signal),
    "post_task": lambda: jsloop.scheduler.post_task(print, delay=1e9),
    "map_chunked": lambda: jsloop.map_chunked(bool, iter(int, 1)),
    "map_chunked of coroutines": lambda: jsloop.map_chunked(one_more, iter(int, 1)),
    "pool.run": lambda: WorkerPool(1).run(time.sleep, 1e6),
    "pool.map": lambda: WorkerPool(1).map(time.sleep, [1e6] * 9),
    "combinators": lambda: Promise.all([Promise.race([jsloop.sleep(1e9)]), jsloop.sleep(1e9)]),
}


@in_both_modes
@pytest.mark.parametrize("work", ENDLESS)
def test_work_that_timed_out_and_that_nobody_holds_lets_the_program_end(run, time_out, work, mode):
    async def main():
        await time_out(ENDLESS[work]())
        await settled()
        return "ended"

    assert run(main, mode=mode) == "ended"


def test_a_request_that_timed_out_hangs_up(run, site, time_out):
    async def main():
        request = fetch(f"{site.url}/silent")
        await site.arrival()
        await time_out(request)
        del request
        await settled()
        return await site.hang_up()

    assert run(main) == "/silent"


def test_once_that_timed_out_leaves_no_listener(run, time_out):
    async def main():
        emitter = EventEmitter()
        await time_out(jsloop.once(emitter, "x"))
        await settled()
        return emitter.event_names()

    assert run(main) == []


@pytest.mark.parametrize("wrap", [lambda promise: promise, lambda promise: Promise.race([promise])])
def test_work_that_is_held_goes_on_and_a_new_handler_holds_it(run, log, time_out, wrap):
    async def main():
        emitter = EventEmitter()
        held = wrap(jsloop.once(emitter, "x"))
        await time_out(held)
        await settled()
        held.then(log)
        del held
        await settled()
        emitter.emit("x", 1)

    run(main)
    assert log == [[1]]


def test_an_async_function_that_timed_out_is_left_alone(run_virtual, log, time_out):
    @jsloop.async_function
    async def save():
        log(await jsloop.sleep(5000, "saved"))

    async def main():
        await time_out(save())
        await settled()

    run_virtual(main)
    assert log == ["saved"]


def test_a_timeout_signal_that_nobody_holds_or_hears_is_freed_with_its_timer(run):
    clock = jsloop.VirtualClock()

    async def main():
        signal = weakref.ref(AbortSignal.timeout(5000))
        await settled()
        return signal(), clock.count_timers()

    assert run(main, clock=clock) == (None, 0)


@pytest.mark.parametrize("wrap", [lambda signal: signal, lambda signal: AbortSignal.any([signal])])
def test_a_timeout_signal_that_is_only_heard_still_aborts(run_virtual, log, wrap):
    async def main():
        wrap(AbortSignal.timeout(50)).add_event_listener("abort", lambda: log("aborted"))
        await settled()
        await jsloop.sleep(100)

    run_virtual(main)
    assert log == ["aborted"]


def test_an_iteration_that_is_freed_by_its_answer_does_not_pass_the_value_on_too(run):
    async def main():
        emitter = EventEmitter()
        events = jsloop.on(emitter, "x")
        first, second = anext(aiter(events)), anext(events)
        emitter.emit("x", 1)
        return await first, await second.catch(lambda: "ended")

    assert run(main) == ([1], "ended")
