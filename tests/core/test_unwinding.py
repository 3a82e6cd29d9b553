"""The clean-up of the tasks that are left when a program ends."""

import asyncio
import threading

import pytest

import jsloop
from jsloop import Promise, set_timeout


def ctrl_c():
    raise KeyboardInterrupt


def test_ctrl_c_cancels_each_child_of_a_task_group_once(run_virtual, log):
    async def child(number):
        try:
            await asyncio.sleep(100)
        finally:
            await asyncio.sleep(1)
            log(number)

    async def main():
        set_timeout(ctrl_c, 5)
        async with asyncio.TaskGroup() as group:
            for number in range(20):
                group.create_task(child(number))

    with pytest.raises(KeyboardInterrupt):
        run_virtual(main)
    assert sorted(log) == list(range(20))


async def drain_at_the_end(ending, log):
    async def work():
        while True:
            log(await asyncio.sleep(1, await queue.get()))
            queue.task_done()

    queue = asyncio.Queue()
    for number in range(3):
        queue.put_nowait(number)
    log.worker = asyncio.create_task(work())
    set_timeout(ending, 5)
    try:
        await asyncio.sleep(100)
    finally:
        await queue.join()


def test_after_ctrl_c_other_tasks_run_until_main_has_ended(run_virtual, log):
    with pytest.raises(KeyboardInterrupt):
        run_virtual(drain_at_the_end, ctrl_c, log)
    assert (log, log.worker.cancelled()) == ([0, 1, 2], True)


def test_a_clean_up_that_cannot_end_does_not_hide_the_error(run_virtual, log):
    with pytest.raises(ZeroDivisionError):
        run_virtual(drain_at_the_end, lambda: 1 / 0, log)


def test_a_clean_up_that_awaits_a_dropped_timer_is_cancelled_again(run_virtual, log):
    async def main():
        set_timeout(ctrl_c, 5)
        upload = jsloop.sleep(200)
        try:
            await asyncio.sleep(100)
        finally:
            try:
                await upload
            finally:
                log(await asyncio.sleep(1, "closed"))

    with pytest.raises(KeyboardInterrupt):
        run_virtual(main)
    assert log == ["closed"]


def test_a_clean_up_may_await_a_thread(run, log, monkeypatch):
    monkeypatch.setattr("jsloop.program.unwinding.THREAD_GRACE", 100)

    @jsloop.async_function
    async def guard(never):
        try:
            await never
        finally:
            log(await Promise(lambda resolve: threading.Timer(0.02, resolve, ["flushed"]).start()))

    def main():
        log.kept = Promise(lambda: None)
        guard(log.kept)

    run(main)
    assert log == ["flushed"]
