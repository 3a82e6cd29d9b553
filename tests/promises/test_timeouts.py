"""Neither asyncio's wrappers nor a reference cycle keep work going after its timeout."""

import asyncio
import gc
from contextlib import suppress

import pytest

import jsloop
from jsloop import EventEmitter, Promise, process, sleep

HOUR = 3_600_000


@pytest.fixture(autouse=True)
def no_chance_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("limit", [0, 1])
@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: Promise.all([it])])
def test_a_timeout_error_that_is_kept_keeps_no_work(run_virtual, limit, wrap):
    async def main():
        waiting = asyncio.wait_for(wrap(sleep(HOUR)), limit)
        errors = await asyncio.gather(waiting, return_exceptions=True)
        await sleep(1)
        return list(map(type, errors)), jsloop.active_resources()

    assert run_virtual(main) == ([TimeoutError], [])


def test_nor_does_it_as_a_guest():
    async def main():
        waiting = asyncio.wait_for(sleep(HOUR), 0.001)
        errors = await asyncio.gather(waiting, return_exceptions=True)
        await sleep(1)
        return list(map(type, errors)), jsloop.active_resources()

    assert asyncio.run(main()) == ([TimeoutError], [])


def test_work_that_only_a_cycle_holds_lets_the_program_end(run_virtual, log):
    async def main():
        process.on("exit", lambda: log(jsloop.performance.now()))
        cycle = [sleep(HOUR)]
        cycle.append(cycle)
        with suppress(TimeoutError):
            await asyncio.wait_for(cycle[0], 1)

    run_virtual(main)
    assert log == [1000]


def test_work_that_is_held_outlives_a_task_that_never_started(run_virtual):
    async def main():
        held = sleep(HOUR, "kept")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(held, 0)
        return await held

    assert run_virtual(main) == "kept"


def test_a_read_whose_task_never_started_gives_its_value_back(run, log):
    async def main():
        emitter = EventEmitter()
        events = jsloop.on(emitter, "x")
        emitter.emit("x", 1)
        try:
            await asyncio.wait_for(anext(events), 0)
        except TimeoutError as error:
            log(error)
        emitter.emit("x", 2)
        return await anext(events), await anext(events)

    assert run(main) == ([1], [2])


def test_a_rejection_after_a_timeout_of_zero_is_logged_as_after_any_other(run_virtual, caplog):
    async def main():
        with suppress(TimeoutError):
            await asyncio.wait_for(sleep(5).then(lambda: 1 / 0), 0)

    run_virtual(main)
    gc.collect()
    assert "rejected after the task that awaited it had been cancelled" in caplog.text
