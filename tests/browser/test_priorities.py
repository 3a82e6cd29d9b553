import asyncio

import pytest

import jsloop
from jsloop import (
    AbortController,
    NotAllowedError,
    Promise,
    TaskController,
    performance,
    scheduler,
    set_timeout,
)

from support import block, in_both_modes


@pytest.fixture
def post(log):
    """Posts a task that logs its name."""
    return lambda name, *args, **options: scheduler.post_task(lambda: log(name), *args, **options)


def test_priorities_and_the_queue_shared_with_timers(page, log, post):
    def main():
        jsloop.request_idle_callback(lambda: log("idle"))
        post("background", "background")
        post("visible 1").then(lambda: log("microtask"))
        set_timeout(log, 0, "timer")
        post("visible 2", "user-visible")
        post("blocking", "user-blocking")

    page(main)
    assert log == ["blocking", "visible 1", "microtask", "timer", "visible 2", "background", "idle"]


def test_a_blocking_chain_starves_timers_but_lets_a_frame_by_now_and_then(page, log, post):
    def chain():
        block(1)
        if performance.now() < 400:
            scheduler.post_task(chain, "user-blocking")

    def frame():
        log(performance.now() // 100)
        if len(log) < 3:
            jsloop.request_animation_frame(frame)

    def main():
        set_timeout(log, 5, "timer")
        post("background", "background")
        jsloop.request_animation_frame(frame)
        chain()

    page(main)
    assert log == [1, 2, 3, "timer", "background"]


@in_both_modes
def test_asyncio_and_io_get_their_turn_under_a_blocking_chain(run, log, mode):
    def chain():
        if not log:
            scheduler.post_task(chain, "user-blocking")

    async def answer(reader, writer):
        writer.write(b"answer")
        writer.close()

    async def main():
        set_timeout(list, 1)
        chain()
        await asyncio.sleep(0.005)
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            log(await reader.read())
            writer.close()

    run(main, mode=mode)
    assert log == [b"answer"]


def test_delayed_tasks_compete_by_priority_once_due(page, log, post):
    def main():
        post("background", "background", 5)
        post("blocking", "user-blocking", 10)
        post("not yet", "user-blocking", 50)
        block(20)

    page(main)
    assert log == ["blocking", "background", "not yet"]


def test_a_fraction_of_a_delay_runs_nothing_during_the_call(page, log, post):
    page(lambda: (jsloop.queue_microtask(log, "microtask"), post("task", delay=0.5), log("main")))
    assert log == ["main", "microtask", "task"]


@pytest.mark.parametrize("options", [{"delay": -1}, {"priority": "urgent"}])
def test_bad_options_reject(page, options):
    error = page(lambda: scheduler.post_task(print, **options).catch(lambda error: error))
    assert isinstance(error, TypeError)


@in_both_modes
def test_the_outcome_goes_to_the_promise_alone(page, log, mode):
    async def later():
        return await jsloop.sleep(5, "async")

    def main():
        jsloop.process.on("uncaught_exception", log)
        return Promise.all_settled(map(scheduler.post_task, (lambda: 1, later, lambda: 1 / 0)))

    plain, awaited, failed = page(main, mode=mode)
    assert (plain.value, awaited.value, type(failed.reason)) == (1, "async", ZeroDivisionError)
    assert log == []


def test_a_tasks_microtasks_run_before_its_promise_settles(page, log):
    def task():
        Promise.resolve().then().then().then(lambda: log("third microtask"))

    page(lambda: scheduler.post_task(task).then(lambda: log("settled")))
    assert log == ["third microtask", "settled"]


@pytest.mark.parametrize("delay", [0, 10**9])
def test_an_abort_rejects_with_the_raw_reason_and_drops_the_task(page, log, post, stamp, delay):
    def main():
        controller = AbortController()
        post("queued", delay=delay, signal=controller.signal).catch(log)
        controller.abort("reason")
        post("too late", signal=controller.signal).catch(log)
        jsloop.process.on("exit", stamp)

    page(main)
    assert log == ["reason", "reason", 0]


@in_both_modes
def test_an_abort_counts_until_the_callbacks_task_is_over(page, log, mode):
    def raising(controller):
        controller.abort("during")
        controller.signal.throw_if_aborted()

    async def before(controller):
        controller.abort("before")

    async def after(controller):
        await jsloop.sleep(1)
        controller.abort("after")
        return "finished"

    def post(callback):
        controller = AbortController()
        scheduler.post_task(lambda: callback(controller), signal=controller.signal).then(log, log)

    def main():
        jsloop.process.on("uncaught_exception", log)
        for callback in (raising, before, after):
            post(callback)

    page(main, mode=mode)
    assert log == ["during", "before", "finished"]


def test_an_abort_may_come_from_another_thread(run, log, post):
    async def main():
        controller = AbortController()
        post("never", delay=10**9, signal=controller.signal).catch(log)
        await asyncio.to_thread(controller.abort, "reason")

    run(main, mode="browser")
    assert log == ["reason"]


def test_set_priority_moves_followers_and_keeps_posting_order(page, log, post):
    def main():
        controller = TaskController("background")
        post("visible")
        post("follower 1", signal=controller.signal)
        post("blocking", "user-blocking")
        post("fixed", "background", signal=controller.signal)
        post("follower 2", signal=controller.signal)
        controller.set_priority("user-blocking")

    page(main)
    assert log == ["follower 1", "blocking", "follower 2", "visible", "fixed"]


@pytest.mark.parametrize("count", [30, 3000])
def test_set_priority_merges_few_tasks_and_many_alike(page, log, post, count):
    def main():
        controller = TaskController("background")
        for number in range(0, count, 3):
            post(number, signal=controller.signal)
            post(number + 1, "background")
            post(number + 2)
        controller.set_priority("user-visible")

    page(main)
    assert log == sorted(range(count), key=lambda number: number % 3 == 1)


def test_prioritychange_is_synchronous_and_cannot_nest(log):
    controller = TaskController()

    def listener(event):
        log((event.previous_priority, controller.signal.priority))
        with pytest.raises(NotAllowedError):
            controller.set_priority("user-blocking")

    controller.signal.onprioritychange = listener
    controller.set_priority("user-visible")
    controller.set_priority("background")
    assert log == [("user-visible", "background")]
    with pytest.raises(TypeError, match="'urgent'"):
        controller.set_priority("urgent")


def via_await(go_on):
    async def hop():
        await jsloop.sleep(5)
        go_on()

    Promise.resolve(hop())


def via_event(go_on):
    target = jsloop.EventTarget()
    target.add_event_listener("x", go_on)
    target.post_event(jsloop.Event("x"))


@pytest.mark.parametrize(
    ("priority", "route", "place"),
    [
        ("user-blocking", lambda go_on: go_on(), 0),
        (None, lambda go_on: go_on(), 1),
        ("background", lambda go_on: go_on(), 2),
        ("background", jsloop.queue_microtask, 2),
        ("background", via_await, 2),
        ("background", set_timeout, 1),
        ("background", via_event, 1),
        ("background", scheduler.post_task, 1),
        ("user-blocking", jsloop.request_idle_callback, 2),
    ],
)
def test_yield_resumes_at_the_head_of_the_priority_it_inherits(
    page, log, post, priority, route, place
):
    def go_on():
        for each in ("user-blocking", "user-visible", "background"):
            post(each, each)
        scheduler.yield_().then(lambda: log("resumed"))

    page(scheduler.post_task, lambda: route(lambda: go_on()), priority)
    assert log.index("resumed") == place


def test_yield_inherits_from_where_it_waited_not_from_who_resolved(page, log, post):
    def main():
        gate, open_gate, _ = Promise.with_resolvers()

        async def waiter():
            await gate
            post("visible")
            await scheduler.yield_()
            log("resumed")

        scheduler.post_task(waiter, "background")
        scheduler.post_task(open_gate, "user-blocking", 5)

    page(main)
    assert log == ["visible", "resumed"]


def test_yield_follows_the_inherited_signal(page, log, post):
    controller = TaskController("user-blocking")

    async def work():
        post("visible")
        resumed = scheduler.yield_()
        controller.set_priority("background")
        await resumed
        log("resumed")
        scheduler.yield_().catch(log)
        controller.abort("reason")

    page(lambda: scheduler.post_task(work, signal=controller.signal))
    assert log == ["visible", "resumed", "reason"]


def test_priorities_work_as_a_guest(log, post):
    async def main():
        await Promise.all([post("background", "background"), post("blocking", "user-blocking")])

    asyncio.run(main())
    assert log == ["blocking", "background"]
