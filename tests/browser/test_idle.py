import asyncio

import pytest

import jsloop
from jsloop import cancel_idle_callback, queue_microtask, scheduler, set_timeout
from jsloop import request_idle_callback as request_idle

from support import block, in_both_modes


@pytest.fixture
def remaining(log):
    return lambda deadline: log((round(deadline.time_remaining()), deadline.did_timeout))


@in_both_modes
def test_the_deadline_is_50_ms_whatever_timers_are_pending(page, log, remaining, mode):
    page(lambda: (set_timeout(list, 20), request_idle(remaining)), mode=mode)
    assert log == [(50, False)]


def test_a_requested_frame_shortens_the_deadline(page, log, remaining):
    page(lambda: (jsloop.request_animation_frame(lambda: None), request_idle(remaining)))
    assert log == [(17, False)]


def test_one_period_shares_its_deadline_with_tasks_in_between(page, log, remaining):
    def first():
        queue_microtask(log, "microtask")
        set_timeout(log, 0, "task")
        block(20)

    page(lambda: (request_idle(first), request_idle(remaining)))
    assert log == ["microtask", "task", (30, False)]


def test_a_callback_left_over_gets_a_fresh_period(page, log, remaining):
    page(lambda: (request_idle(lambda: block(60)), request_idle(remaining)))
    assert log == [(50, False)]


def test_a_nested_request_waits_for_the_next_period(page, log, stamp):
    def again():
        stamp()
        if len(log) < 3:
            request_idle(again)

    page(request_idle, again)
    assert log == [0, 50, 100]


def test_a_frame_starts_the_next_period(page, log, stamp):
    def main():
        jsloop.request_animation_frame(lambda: log("frame"))
        request_idle(lambda: request_idle(stamp))

    page(main)
    assert log == ["frame", 16.7]


@in_both_modes
@pytest.mark.parametrize(
    ("timeout", "seen"), [(10, (0, True)), (0.5, (0, True)), (0, (50, False)), (99, (50, False))]
)
def test_a_timeout_forces_a_task_on_a_busy_loop(page, log, remaining, timeout, seen, mode):
    def work(left):
        block(1)
        if left:
            jsloop.set_immediate(work, left - 1)

    page(lambda: (request_idle(remaining, timeout), work(30)), mode=mode)
    assert log == [seen]


def test_a_request_that_ran_or_was_cancelled_drops_its_timeout(page, log, stamp):
    def main():
        jsloop.process.on("exit", stamp)
        cancel_idle_callback(request_idle(log, 500))
        request_idle(lambda: cancel_idle_callback(later), 500)
        later = request_idle(log, 500)

    page(main)
    assert log == [0]


def test_idle_time_comes_after_background_tasks_and_busy_asyncio_code(page, log):
    async def main():
        request_idle(lambda: log("idle"))
        scheduler.post_task(lambda: log("background"), "background")
        for _ in range(5):
            await asyncio.sleep(0)
        log("asyncio")

    page(main)
    assert log[2:] == ["idle"]


def test_working_until_the_deadline_ends_in_real_time(run, log):
    def work(deadline):
        while deadline.time_remaining() > 0:
            pass
        log(deadline.time_remaining())

    run(request_idle, work, mode="browser")
    assert log == [0]
