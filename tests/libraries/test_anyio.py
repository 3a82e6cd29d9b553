import anyio
import anyio.from_thread
import anyio.to_thread
import pytest

import jsloop
from jsloop import Promise, async_function, sleep


def never():
    return Promise(lambda resolve: None)


def test_anyio_runs_on_our_loop(loop_factory, probe, log):
    async def child(name):
        await anyio.sleep(0.001)
        probe(name)
        log(await sleep(1, name))

    async def main():
        async with anyio.create_task_group() as group:
            group.start_soon(child, "a")
            group.start_soon(child, "b")

    anyio.run(main, backend_options={"loop_factory": loop_factory})
    assert (log, probe.checkpoints) == (["a", "b"], {"a", "b"})


@pytest.fixture(params=["main", "async function", "timer", "then", "inside another scope"])
def run_in(request, run):
    """Runs an async function from each kind of place that can start one."""

    async def in_a_scope(body):
        with anyio.CancelScope():
            return await async_function(body)()

    def in_a_timer(body):
        return Promise(lambda resolve: jsloop.set_timeout(lambda: resolve(body())))

    start = {
        "main": lambda body: body(),
        "async function": lambda body: async_function(body)(),
        "timer": in_a_timer,
        "then": lambda body: Promise.resolve().then(body),
        "inside another scope": in_a_scope,
    }[request.param]
    return lambda body: run(start, body)


def test_a_failing_child_cancels_those_that_await_promises(run_in, log):
    async def waiting():
        try:
            await never()
        finally:
            log("cancelled")

    async def failing():
        await sleep(1)
        raise KeyError

    async def body():
        with pytest.RaisesGroup(KeyError):
            async with anyio.create_task_group() as group:
                group.start_soon(waiting)
                group.start_soon(failing)
                await never()

    run_in(body)
    assert log == ["cancelled"]


def test_a_scope_times_out_a_promise_and_leaves_it_alone(run_in):
    async def body():
        promise, resolve, _ = Promise.with_resolvers()
        with anyio.move_on_after(0.002) as scope:
            await promise
        resolve("still good")
        return scope.cancelled_caught, await promise

    assert run_in(body) == (True, "still good")


def test_a_cancelled_scope_stops_a_loop_of_sleeps(run_in):
    async def body():
        with anyio.move_on_after(0.005) as scope:
            while True:
                await sleep(1)
        return scope.cancelled_caught

    assert run_in(body)


def test_streams_and_threads(run_in):
    async def body():
        send, receive = anyio.create_memory_object_stream()

        def produce():
            for n in range(3):
                anyio.from_thread.run(send.send, n)

        with send, receive:
            async with anyio.create_task_group() as group:
                group.start_soon(anyio.to_thread.run_sync, produce)
                return [await receive.receive() for _ in range(3)]

    assert run_in(body) == [0, 1, 2]
