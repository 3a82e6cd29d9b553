import asyncio
import threading
import time

import pytest
from engines import run_on_node

import jsloop
from jsloop import AbortController, AbortError, Event, EventEmitter, EventTarget, on, once


@pytest.fixture
def emitter():
    return EventEmitter()


def test_listeners_run_in_order_with_the_arguments_they_take(emitter, log):
    emitter.on("x", lambda *args: log(args)).on("x", log).on("x", lambda: log("none"))
    emitter.prepend_listener("x", lambda a, b: log(b))
    assert (emitter.emit("x", 1, 2), emitter.emit("other")) == (True, False)
    assert log == [2, (1, 2), 1, "none"]


def test_a_listener_added_twice_runs_twice_and_off_takes_the_latest(emitter, log):
    emitter.on("x", log).on("x", abs).on("x", log).emit("x", 1)
    emitter.off("x", log).off("x", print).off("other", log)
    assert (log, emitter.listeners("x")) == ([1, 1], [log, abs])


def test_off_tells_equal_listeners_apart(emitter, log):
    twin = type(log)()
    emitter.on("x", log).on("x", twin).on("x", twin.append)
    emitter.off("x", log).off("x", twin.append).emit("x", 1)
    assert (log, twin) == ([], [1])


def test_an_emit_calls_the_listeners_that_it_began_with(emitter, log):
    emitter.on("x", lambda: emitter.off("x", log).on("x", lambda: log("added"))).on("x", log)
    emitter.emit("x", "removed")
    assert log == ["removed"]


def test_a_once_listener_runs_once_under_a_nested_emit(emitter, log):
    emitter.once("x", lambda: emitter.emit("x", "inner")).once("x", log)
    emitter.prepend_once_listener("x", lambda: log("first")).emit("x", "outer")
    assert (log, emitter.event_names()) == (["first", "inner"], [])


def test_a_listeners_error_comes_out_of_emit_and_skips_the_rest(emitter, log):
    with pytest.raises(ZeroDivisionError):
        emitter.on("x", lambda: 1 / 0).on("x", log).emit("x", 1)
    assert log == []


def test_an_error_event_with_no_listener_is_raised(emitter):
    with pytest.raises(KeyError):
        emitter.emit("error", KeyError())
    with pytest.raises(jsloop.UnhandledErrorEvent, match="just text"):
        emitter.emit("error", "just text")


def test_coming_and_going_listeners_are_announced(emitter, log):
    emitter.on("remove_listener", lambda name: log(f"removed {name}"))
    emitter.on("new_listener", lambda name: log(f"new {name} {emitter.listener_count(name)}"))
    emitter.on("x", print).remove_all_listeners()
    assert log == ["new x 0", "removed new_listener", "removed x"]


def test_a_subclass_needs_no_super_init_and_on_decorates(log):
    class Door(EventEmitter):
        def __init__(self, name):
            self.name = name

    door = Door("front")

    @door.on("open")
    def greet():
        log(door.name)

    door.emit("open")
    assert (log, door.listeners("open"), Door("back").event_names()) == (["front"], [greet], [])
    with pytest.raises(TypeError, match="name first"):
        door.on(greet)


def test_an_async_listener_starts_during_emit(run, emitter, log):
    async def listener(value):
        log(value)
        await jsloop.Promise.resolve()
        log("resumed")

    run(lambda: log(emitter.on("x", listener).emit("x", "started")))
    assert log == ["started", True, "resumed"]


def test_once_promises_the_next_event_and_then_lets_go(run_virtual, emitter):
    async def main():
        jsloop.set_timeout(emitter.emit, 5, "x", 1, 2)
        assert await once(emitter, "x") == [1, 2]
        target, event = EventTarget(), Event("x")
        target.post_event(event)
        assert await once(target, "x") == [event]

    run_virtual(main)
    assert emitter.event_names() == []


def test_once_rejects_on_an_error_or_an_abort(run, emitter):
    async def main():
        controller, error = AbortController(), KeyError()
        aborted = once(emitter, "x", controller.signal)
        controller.abort("enough")
        waits = [aborted, once(emitter, "x"), once(emitter, "error")]
        emitter.emit("error", error)
        aborted, failed, awaited = await jsloop.Promise.all_settled(waits)
        assert (aborted.reason.cause, failed.reason, awaited.value) == ("enough", error, [error])

    run(main)
    assert emitter.event_names() == []


def test_once_hears_an_emit_from_another_thread(run, emitter):
    async def main():
        heard = once(emitter, "x")
        await asyncio.to_thread(emitter.emit, "x", 1)
        return await heard

    assert run(main) == [1]


def test_on_keeps_events_until_they_are_read_and_a_break_stops_it(run_virtual, emitter, log):
    async def main():
        jsloop.set_timeout(lambda: [emitter.emit("x", n) for n in range(5)], 5)
        async for [n] in on(emitter, "x"):
            log(n)
            if n == 3:
                break
        log(emitter.event_names())

    run_virtual(main)
    assert log == [0, 1, 2, 3, []]


def test_on_gives_earlier_events_before_an_abort(run, emitter, log):
    async def main():
        controller = AbortController()
        events = on(emitter, "x", controller.signal)
        emitter.emit("x", 1)
        controller.abort()
        with pytest.raises(AbortError):
            async for args in events:
                log(args)
        assert [args async for args in events] == []

    run(main)
    assert log == [[1]]


def test_only_an_emitter_or_a_target_can_be_awaited(run):
    with pytest.raises(TypeError, match="EventEmitter or an EventTarget, not int"):
        run(once, 5, "x")


@pytest.mark.parametrize("wait", [once, lambda *args: anext(on(*args))], ids=["once", "on"])
def test_main_waits_for_an_event_that_only_a_thread_will_send(run, emitter, wait):
    def emit_once_the_loop_is_quiet():
        time.sleep(0.1)
        emitter.emit("x", 1)

    async def main():
        event = wait(emitter, "x")
        threading.Thread(target=emit_once_the_loop_is_quiet).start()
        return await event

    assert run(main) == [1]


@pytest.mark.slow
@pytest.mark.parametrize("is_aborted", [False, True])
def test_once_takes_as_many_ticks_as_in_node(run, node, is_aborted):
    source = f"""
        const events = require("events"), emitter = new events(), stop = new AbortController();
        if ({int(is_aborted)}) stop.abort();
        let ticks = 0;
        const count = () => ++ticks < 9 && queueMicrotask(count), show = () => console.log(ticks);
        events.once(emitter, "x", {{ signal: stop.signal }}).then(show, show);
        emitter.emit("x");
        queueMicrotask(count);
    """

    def main():
        emitter, stop, ticks = EventEmitter(), AbortController(), []
        if is_aborted:
            stop.abort()

        def count():
            ticks.append(None)
            if len(ticks) < 9:
                jsloop.queue_microtask(count)

        heard = once(emitter, "x", stop.signal).then(ticks.__len__, ticks.__len__)
        emitter.emit("x")
        jsloop.queue_microtask(count)
        return heard

    assert [str(run(main))] == run_on_node(node, source)


def test_a_break_stops_an_on_that_is_still_held(run, emitter):
    async def main():
        events = on(emitter, "x")
        emitter.emit("x")
        async for _ in events:
            break
        return emitter.event_names()

    assert run(main) == []


def test_the_next_event_is_a_promise_that_can_race_twice(run_virtual, emitter):
    async def main():
        event = anext(on(emitter, "x"))
        first = await jsloop.Promise.race([event, jsloop.sleep(5, "late")])
        emitter.emit("x", 1)
        return first, await jsloop.Promise.race([event, jsloop.sleep(5, "late")])

    assert run_virtual(main) == ("late", [1])
    assert emitter.event_names() == []


def test_reads_are_answered_in_order_and_closing_ends_the_rest_quietly(run, emitter):
    async def main():
        events = on(emitter, "x")
        first, second, _unheeded = anext(events), anext(events), anext(events)
        emitter.emit("x", 1)
        emitter.emit("x", 2)
        await events.aclose()
        return await second, await first

    assert run(main) == ([2], [1])


def test_once_takes_process(run, log):
    run(lambda: once(jsloop.process, "before_exit").then(log) and None)
    assert log == [[0]]


def test_one_listeners_registrations_can_be_counted(emitter):
    emitter.on("x", print).once("x", print).on("x", abs)
    assert [emitter.listener_count("x", each) for each in (print, abs, len, None)] == [2, 1, 0, 3]


def test_anext_with_a_default_waits_for_the_event(run_virtual, emitter):
    async def main():
        jsloop.set_timeout(emitter.emit, 5, "x", 1)
        return await anext(on(emitter, "x"), None)

    assert run_virtual(main) == [1]
