import asyncio

import pytest

from jsloop import (
    Event,
    EventTarget,
    Promise,
    clear_interval,
    clear_timeout,
    process,
    queue_microtask,
    set_interval,
    set_timeout,
    sleep,
)

from support import block


def fail():
    raise ValueError("from a callback")


def test_zero_is_zero_and_beats_an_overdue_one(page, log):
    def main():
        set_timeout(log, 1, "one")
        block(5)
        for delay in (0, 0.9, -5, None, float("nan")):
            set_timeout(log, delay, str(delay))

    page(main)
    assert log == ["0", "0.9", "-5", "None", "nan", "one"]


@pytest.mark.parametrize("hop", [lambda link: link(), queue_microtask], ids=["call", "microtask"])
def test_the_seventh_nested_timer_is_clamped(page, log, stamp, hop):
    def link():
        stamp()
        if len(log) < 9:
            hop(lambda: set_timeout(link))

    page(set_timeout, link)
    assert log == [0, 0, 0, 0, 0, 0, 4, 8, 12]


def test_the_clamp_carries_through_await_and_counts_long_timers(page, log, stamp):
    async def main():
        for delay in (10, 10, 0, 0, 0, 0, 0, 1, 5):
            await sleep(delay)
            stamp()

    page(main)
    assert log == [10, 20, 20, 20, 20, 20, 24, 28, 33]


def test_another_kind_of_task_resets_the_clamp(page, log, stamp):
    async def main():
        for _ in range(7):
            await sleep(0)
        target = EventTarget()
        target.add_event_listener("message", lambda: set_timeout(stamp))
        target.post_event(Event("message"))

    page(main)
    assert log == [4]


def test_an_interval_of_zero_is_clamped_too(page, log, stamp):
    def main():
        timer = set_interval(lambda: (stamp(), len(log) == 8 and clear_interval(timer)))

    page(main)
    assert log == [0, 0, 0, 0, 0, 0, 4, 8]


def test_a_late_loop_runs_timers_in_due_order(page, log):
    def main():
        set_timeout(log, 10, "A")
        set_timeout(log, 15, "B")
        block(30)
        set_timeout(log, 10, "C")
        block(30)

    page(main)
    assert log == ["A", "B", "C"]


def test_an_interval_keeps_its_grid_and_drops_missed_beats(page, log, stamp):
    def main():
        timer = set_interval(lambda: (stamp(), block(30)), 50)
        set_timeout(clear_interval, 340, timer)
        block(160)

    page(main)
    assert log == [160, 200, 250, 300]


def test_each_timer_has_its_checkpoint_and_can_clear_or_refresh_a_due_one(page, log, stamp):
    def main():
        set_timeout(lambda: queue_microtask(log, "microtask"), 5)
        set_timeout(lambda: (log("second"), clear_timeout(cleared), refreshed.refresh()), 5)
        cleared, refreshed = set_timeout(log, 5, "cleared"), set_timeout(stamp, 5)

    page(main)
    assert log == ["microtask", "second", 10]


def test_equal_deadlines_keep_creation_order(page, log):
    page(lambda: [set_timeout(log, 7, n) for n in range(10)])
    assert log == list(range(10))


def test_an_error_is_reported_before_its_microtasks_and_the_loop_goes_on(page, log):
    def main():
        process.on("uncaught_exception", lambda: log("error"))
        timer = set_interval(lambda: (queue_microtask(log, "microtask"), fail()), 10)
        set_timeout(clear_interval, 25, timer)

    page(main)
    assert log == ["error", "microtask"] * 2


def test_with_no_listener_errors_go_to_the_loops_handler(page, log):
    def main():
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda _, context: log(context["message"]))
        set_timeout(fail)
        Promise.reject(KeyError())
        set_timeout(log, 5, "went on")

    page(main)
    assert log == ["Uncaught exception in a callback", "Unhandled promise rejection", "went on"]


def test_a_rejection_is_reported_in_a_task_so_a_queued_timer_is_in_time(page, log):
    def main():
        process.on("unhandled_rejection", lambda reason: log(f"unhandled {reason}"))
        process.on("rejection_handled", lambda: log("handled"))
        early, late = Promise.reject("early"), Promise.reject("late")
        set_timeout(early.catch, 0, log)
        set_timeout(late.catch, 5, log)

    page(main)
    assert log == ["early", "unhandled late", "late", "handled"]
