"""No error is swallowed, and each says what went wrong and where."""

import asyncio
import traceback

import pytest

import jsloop
from jsloop import Promise, next_tick, process, queue_microtask, set_immediate, set_timeout


def fail():
    raise ValueError("boom")


async def fail_later():
    await Promise.resolve()
    fail()


FAILURES = {
    "main": fail,
    "timer": lambda: set_timeout(fail),
    "immediate": lambda: set_immediate(fail),
    "microtask": lambda: queue_microtask(fail),
    "tick": lambda: next_tick(fail),
    "handler": lambda: Promise.resolve().then(fail) and None,
    "async callback": lambda: set_timeout(fail_later),
    "file callback": lambda: jsloop.fs.read_file(__file__, fail),
    "listener": lambda: process.on("before_exit", fail),
}


@pytest.mark.parametrize("where", FAILURES)
def test_in_node_mode_an_error_ends_the_run_and_shows_no_frame_of_ours(run, log, where):
    def main():
        process.on("exit", log)
        set_timeout(log, 60_000, "never").unref()
        FAILURES[where]()

    with pytest.raises(ValueError, match="boom") as caught:
        run(main)
    assert {frame.filename for frame in traceback.extract_tb(caught.tb)} == {__file__}
    assert log == [1]


def test_a_fatal_error_drops_the_queues_but_lets_tasks_unwind(run, log):
    def thrower():
        next_tick(log, "tick")
        queue_microtask(log, "microtask")
        fail()

    async def main():
        set_immediate(thrower)
        set_immediate(log, "immediate")
        try:
            await asyncio.sleep(60)
        finally:
            log("finally")

    with pytest.raises(ValueError, match="boom"):
        run(main)
    assert log == ["finally"]


def listen(log):
    loop = asyncio.get_running_loop()
    loop.set_exception_handler(lambda _, context: log(str(context["exception"])))


@pytest.mark.parametrize("where", [name for name in FAILURES if name != "main"])
def test_in_browser_mode_the_exception_handler_hears_and_the_loop_goes_on(run, log, where):
    def main():
        listen(log)
        process.on("exit", log)
        FAILURES[where]()

    run(main, mode="browser")
    assert log == ["boom", 0]


def test_in_browser_mode_mains_own_error_is_still_raised(run):
    with pytest.raises(ValueError, match="boom"):
        run(fail, mode="browser")


@pytest.mark.parametrize("factory", [jsloop.new_event_loop, asyncio.new_event_loop])
def test_on_a_loop_that_others_drive_errors_go_to_the_exception_handler(factory, log):
    async def main():
        listen(log)
        set_immediate(fail)
        Promise.reject(KeyError("lost"))
        await Promise(lambda resolve: set_immediate(resolve))

    with asyncio.Runner(loop_factory=factory) as runner:
        runner.run(main())
    assert log == ["'lost'", "boom"]


def test_an_error_in_a_plain_asyncio_callback_is_asyncios_to_report(run, log):
    def main():
        listen(log)
        asyncio.get_running_loop().call_soon(fail)
        asyncio.get_running_loop().call_later(0.001, fail)

    run(main)
    assert log == ["boom", "boom"]


def test_a_handled_error_is_followed_by_its_checkpoint(run, log):
    def main():
        process.on("uncaught_exception", lambda error, origin: log(origin))
        set_immediate(lambda: (queue_microtask(log, "microtask"), fail()))
        set_immediate(log, "next")

    run(main)
    assert log == ["uncaught_exception", "microtask", "next"]


def test_a_handler_that_raises_ends_the_run_without_an_exit_event(run, log):
    def main():
        process.on("uncaught_exception", lambda: 1 / 0).on("exit", log)
        set_immediate(fail)

    with pytest.raises(ZeroDivisionError):
        run(main)
    assert log == []


def test_rejections_are_reported_at_the_end_of_the_checkpoint(run, log):
    def main():
        process.on("unhandled_rejection", lambda reason: log(f"unhandled {reason}"))
        process.on("rejection_handled", lambda promise: log(promise is late))
        in_time, late = Promise.reject("in time"), Promise.reject("late")
        queue_microtask(next_tick, in_time.catch, log)
        set_immediate(late.catch, log)

    run(main)
    assert log == ["in time", "unhandled late", "late", True]


def test_without_its_own_listener_a_rejection_is_an_uncaught_exception(run, log):
    def main():
        process.on("uncaught_exception", lambda error, origin: log((error.reason, origin)))
        Promise.reject(7)

    run(main)
    assert log == [(7, "unhandled_rejection")]


@pytest.mark.parametrize("where", ["timer", "immediate", "microtask", "tick", "handler"])
def test_debug_mode_shows_where_the_callback_was_scheduled(run, where):
    def main():
        asyncio.get_running_loop().set_debug(True)
        FAILURES[where]()

    with pytest.raises(ValueError, match="boom") as caught:
        run(main)
    assert f'"{where}": lambda' in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: set_timeout(None, 10), r"Write set_timeout\(f\), not set_timeout\(f\(\)\)"),
        (lambda: set_timeout(10, print), "The callback is the first argument"),
        (lambda: set_timeout(fail_later()), r"set_timeout\(fail_later\), not"),
        (lambda: set_timeout(print, "10"), "must be a number of milliseconds"),
        (lambda: jsloop.set_interval(print, print), "The callback comes first"),
        (lambda: set_immediate("x"), "set_immediate.. needs a function"),
        (lambda: queue_microtask(None), "queue_microtask.. needs a function"),
        (lambda: next_tick(None), "next_tick.. needs a function"),
        (lambda: Promise(None), "Promise.. needs a function"),
        (lambda: Promise.resolve().then(fail_later()), "got a coroutine"),
        (lambda: jsloop.async_function(fail), "goes on an `async def`"),
    ],
)
def test_a_wrong_argument_fails_at_the_call_and_names_the_cause(mistake, message):
    def main():
        with pytest.raises(TypeError, match=message):
            mistake()

    jsloop.run(main)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: jsloop.run(print, mode="deno"), "'node' or 'browser'"),
        (lambda: jsloop.run(fail_later(), backend="trio"), "'uvloop' or 'asyncio'"),
        (lambda: jsloop.run(lambda: process.on("uncaughtException", print)), "uncaught_exception"),
        (lambda: jsloop.run(jsloop.run, print), "inside a running event loop"),
        (lambda: set_timeout(print), r"jsloop.run\(main\)"),
        (Promise.resolve, r"jsloop.run\(main\)"),
    ],
)
def test_a_wrong_start_says_how_to_start(mistake, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        mistake()
