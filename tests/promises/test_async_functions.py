import asyncio
import gc
import weakref

import pytest

import jsloop
from jsloop import Promise, async_function, sleep


def test_a_call_runs_to_the_first_await_in_a_task_of_its_own(run, log):
    @async_function
    async def callee():
        log(asyncio.current_task())
        await Promise.resolve()
        log(asyncio.current_task())

    async def main():
        caller = asyncio.current_task()
        promise = callee()
        assert asyncio.current_task() is caller is not log[0]
        await promise

    run(main)
    assert log[0] is log[1]


def test_a_bare_coroutine_takes_no_tick_but_a_promise_takes_one(run, log):
    async def nothing():
        pass

    async def main():
        jsloop.queue_microtask(log, "microtask")
        await nothing()
        log("after the coroutine")
        await Promise.resolve()
        log("after the promise")

    run(main)
    assert log == ["after the coroutine", "microtask", "after the promise"]


def test_timeouts_and_task_groups_work_from_the_first_line(run_virtual, log):
    async def child(delay):
        log(await sleep(delay, delay))

    @async_function
    async def work():
        async with asyncio.timeout(0.05), asyncio.TaskGroup() as group:
            group.create_task(child(10))
            group.create_task(child(1000))

    with pytest.raises(TimeoutError):
        run_virtual(work)
    assert log == [10]


def test_cancelling_its_task_rejects_the_promise_and_is_no_error(run_virtual, log):
    @async_function
    async def work():
        jsloop.set_timeout(asyncio.current_task().cancel, 5, "enough")
        await sleep(1000)

    def main():
        work()
        work().catch(lambda error: log((type(error), error.args)))

    run_virtual(main)
    assert log == [(asyncio.CancelledError, ("enough",))]


def test_it_works_as_a_method(run):
    class Greeter:
        @async_function
        async def greet(self, name, *, mark):
            return name + mark

    assert run(lambda: Greeter().greet("hi", mark="!").then(str.upper)) == "HI!"


def test_a_call_is_kept_while_asyncio_can_still_wake_it(run, log):
    @async_function
    async def work():
        await sleep(0)
        future = asyncio.get_running_loop().create_future()
        log(weakref.ref(future))
        log(await future)

    async def main():
        work()
        await sleep(0)
        gc.collect()
        log.pop()().set_result("woken")

    run(main)
    assert log == ["woken"]


def test_a_call_that_nothing_can_wake_is_collected(run):
    async def main():
        @async_function
        async def work():
            tasks.add(asyncio.current_task())
            await Promise(lambda: None)

        tasks = weakref.WeakSet()
        work()
        assert len(tasks) == 1
        gc.collect()
        return len(tasks)

    assert run(main) == 0


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("padding", range(8))
def test_endless_recursion_is_a_recursion_error_wherever_the_stack_runs_out(padding):
    @async_function
    async def recurse():
        await recurse()

    def pad(depth):
        return pad(depth - 1) if depth else recurse()

    with pytest.raises(RecursionError):
        jsloop.run(pad, padding)
    gc.collect()
