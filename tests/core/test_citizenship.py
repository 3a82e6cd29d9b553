"""jsloop's callbacks and async functions, as asyncio's own tools and settings see them."""

import asyncio
import contextvars
import socket

import pytest

import jsloop
from jsloop import Promise, async_function

request = contextvars.ContextVar("request", default=None)


def fail(*_):
    raise ValueError


async def fail_later():
    await Promise.resolve()
    fail()


@pytest.mark.parametrize(
    "start",
    [
        lambda loop: loop.call_soon(fail),
        lambda loop: (loop.set_debug(True), loop.call_soon(fail)),
        lambda loop: loop.call_later(0, fail),
        lambda loop: jsloop.set_timeout(fail),
        lambda loop: jsloop.queue_microtask(fail),
        lambda loop: Promise.resolve().then(fail),
        lambda loop: Promise.reject(ValueError()),
        lambda loop: async_function(fail_later)(),
    ],
)
def test_the_exception_handler_runs_in_the_failing_callbacks_context(run, log, start):
    def main():
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda *_: log(request.get()))
        request.set("the one that failed")
        start(loop)

    run(main, mode="browser")
    assert log == ["the one that failed"]


FACTORIES = [
    lambda loop, coroutine, **options: asyncio.Task(coroutine, loop=loop, **options),
    asyncio.eager_task_factory,
]


@pytest.mark.parametrize("as_guest", [False, True])
@pytest.mark.parametrize("factory", FACTORIES)
def test_an_async_function_goes_through_the_task_factory_and_still_starts_at_once(
    run, log, factory, as_guest
):
    @async_function
    async def work():
        log((request.get(), asyncio.current_task()))
        await asyncio.sleep(0)
        return await Promise.resolve("done")

    async def main():
        made = []
        asyncio.get_running_loop().set_task_factory(
            lambda *args, **options: made.append(factory(*args, **options)) or made[-1]
        )
        request.set("mine")
        promise = work()
        assert log == [("mine", *made)]
        return await promise

    assert (asyncio.run if as_guest else run)(main()) == "done"


def test_handles_are_asyncios(run):
    def main():
        loop = asyncio.get_running_loop()
        soon, later = loop.call_soon(print, 1), loop.call_later(5, print)
        assert isinstance(soon, asyncio.Handle) and isinstance(later, asyncio.TimerHandle)
        assert repr(soon) == "<Handle print(1)>"
        soon.cancel(), later.cancel()
        return soon.cancelled(), repr(later)

    assert run(main) == (True, "<TimerHandle cancelled>")


def test_callbacks_keep_their_order_among_those_of_transports(run, log):
    class Protocol(asyncio.Protocol):
        def connection_lost(self, error):
            log("lost")

    async def main():
        loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
        with theirs:
            transport, _ = await loop.create_connection(Protocol, sock=ours)
            for _ in range(1000):  # by when the pump goes from batch to batch by itself
                await asyncio.sleep(0)
            loop.call_soon(log, "before")
            transport.abort()
            loop.call_soon(log, "after")
            await asyncio.sleep(0.01)

    run(main)
    assert log == ["before", "lost", "after"]


def test_anext_with_a_default_awaits_a_promise_in_one_tick(run, log):
    class Numbers:
        def __anext__(self):
            return Promise.reject(StopAsyncIteration()) if log else Promise.resolve(1)

    async def main():
        Promise.resolve().then(lambda: None).then(lambda: log("second tick"))
        log(await anext(Numbers(), None))
        log(await anext(Numbers(), "default"))
        log.kept = Promise(lambda: None)
        Numbers.__anext__ = lambda _: log.kept
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.001):
                await anext(Numbers(), None)

    run(main)
    assert log == [1, "second tick", "default"]


@pytest.mark.parametrize("through", [lambda it: it, lambda it: Promise.all([it.then(str)])])
def test_the_call_graph_shows_who_awaits_an_async_function(run, through):
    def waiters():
        return [each.future for each in asyncio.capture_call_graph().awaited_by]

    @async_function
    async def work():
        await jsloop.sleep(1)
        seen.extend(waiters())

    async def main():
        await through(work())
        return asyncio.current_task()

    seen = []
    assert [run(main)] == seen
