import asyncio
import contextvars
import dataclasses
import json
import threading

import pytest
from engines import Chromium

import jsloop
from jsloop import AbortController, AbortSignal, CustomEvent, Event, EventTarget
from jsloop import queue_microtask as microtask

from support import in_both_modes


def target_with(*listeners, **options):
    target = EventTarget()
    for listener in listeners:
        target.add_event_listener("x", listener, **options)
    return target


def fail():
    raise ValueError("from the listener")


def test_a_listener_gets_the_event_and_can_prevent_the_default(log):
    def listener(event):
        log((event.detail, event.target, event.current_target, event.is_trusted))
        event.prevent_default()

    target, event = target_with(listener), CustomEvent("x", detail=5, cancelable=True)
    assert target.dispatch_event(event) is False
    assert (log, event.current_target) == ([(5, target, target, False)], None)
    assert target.dispatch_event(CustomEvent("x")) is True


def test_duplicates_go_by_identity_and_methods_by_their_object(log):
    @dataclasses.dataclass(frozen=True)
    class Handler:
        def handle_event(self):
            log("handled")

    one, equal = Handler(), Handler()
    target = target_with(one, one, equal, log.append, log.append)
    target.dispatch_event(Event("x"))
    assert list(map(str, log)) == ["handled", "handled", "<Event 'x'>"]
    for listener in (one, equal, log.append, print):
        target.remove_event_listener("x", listener)
    target.dispatch_event(Event("x"))
    assert len(log) == 3


def test_a_once_listener_is_removed_before_it_is_called(log):
    target = target_with(lambda: (log("once"), target.dispatch_event(Event("x"))), once=True)
    target.dispatch_event(Event("x"))
    assert log == ["once"]


def test_changes_during_a_dispatch(log):
    controller = AbortController()

    def change():
        target.remove_event_listener("x", log)
        controller.abort()
        target.add_event_listener("x", lambda: log("added"))

    target = target_with(change, log)
    target.add_event_listener("x", lambda: log("aborted"), signal=controller.signal)
    target.add_event_listener("x", lambda: log("never added"), signal=AbortSignal.abort())
    target.add_event_listener("x", lambda: log("kept"))
    target.dispatch_event(Event("x"))
    assert log == ["kept"]


def test_stopping_skips_the_rest_of_this_dispatch_only(log):
    target, event = target_with(Event.stop_immediate_propagation, once=True), Event("x")
    target.add_event_listener("x", log)
    target.dispatch_event(event)
    assert log == []
    target.dispatch_event(event)
    assert log == [event]


def test_a_handler_attribute_keeps_its_place_when_replaced(log):
    controller = AbortController()
    signal = controller.signal
    signal.add_event_listener("abort", lambda: setattr(signal, "onabort", lambda: log("new")))
    signal.onabort = lambda: log("old")
    signal.add_event_listener("abort", lambda: log("last"))
    controller.abort()
    signal.onabort = None
    assert (log, signal.onabort) == (["new", "last"], None)


@in_both_modes
@pytest.mark.parametrize(
    ("verb", "order"),
    [
        ("post_event", ["sent", "a", "after a", "b", "after b"]),
        ("dispatch_event", ["a", "b", "sent", "after a", "after b"]),
    ],
)
def test_only_a_real_event_has_a_checkpoint_between_listeners(run, log, mode, verb, order):
    def listener(name):
        return lambda: (log(name), microtask(log, f"after {name}"))

    def main():
        getattr(target_with(listener("a"), listener("b")), verb)(Event("x"))
        log("sent")

    run(main, mode=mode)
    assert log == order


@in_both_modes
def test_events_from_a_thread_arrive_in_order_on_the_loops_thread(run, log, mode):
    async def main():
        target = target_with(lambda event: log((event.detail, threading.get_ident())))
        await asyncio.to_thread(lambda: [target.post_event(CustomEvent("x", n)) for n in range(99)])

    run(main, mode=mode)
    assert log == [(n, threading.get_ident()) for n in range(99)]


def test_a_target_made_outside_any_loop_serves_one_loop_after_another(run, log):
    target = target_with(log)
    run(target.post_event, Event("x"))
    run(lambda: (target.add_event_listener("y", log), target.post_event(Event("y")))[1])
    run(target.post_event, Event("x"))
    assert [event.type for event in log] == ["x", "y", "x"]


def test_the_time_stamp_shows_how_long_an_event_waited(run, log):
    clock = jsloop.VirtualClock()

    async def main():
        target = target_with(lambda event: log(event.time_stamp))
        await jsloop.sleep(5)
        early = Event("x")
        await jsloop.sleep(5)
        target.dispatch_event(early)
        target.post_event(Event("x"))

    run(main, clock=clock)
    assert log == [5, 10]


@pytest.mark.parametrize(
    ("mode", "order"),
    [("node", ["next", "returned", "reported"]), ("browser", ["reported", "next", "returned"])],
)
def test_a_listeners_error_is_reported_and_the_dispatch_goes_on(run, log, mode, order):
    def main():
        jsloop.process.on("uncaught_exception", lambda: log("reported"))
        target_with(fail, lambda: log("next")).dispatch_event(Event("x"))
        log("returned")

    run(main, mode=mode)
    assert log == order


def test_a_listeners_error_ends_a_node_program(run):
    with pytest.raises(ValueError, match="from the listener"):
        run(lambda: target_with(fail).dispatch_event(Event("x")))


def test_without_a_loop_a_listeners_error_reaches_the_caller():
    with pytest.raises(ValueError, match="from the listener"):
        target_with(fail).dispatch_event(Event("x"))


@pytest.mark.parametrize(
    ("mode", "route"), [("node", "uncaught_exception"), ("browser", "unhandled_rejection")]
)
def test_an_async_listener_starts_at_once_and_its_error_is_reported(run, log, mode, route):
    async def listener():
        log("started")
        await jsloop.Promise.resolve()
        fail()

    def main():
        for event in ("uncaught_exception", "unhandled_rejection"):
            jsloop.process.on(event, lambda _, __, event=event: log(event))
        target_with(listener).dispatch_event(Event("x"))
        log("returned")

    run(main, mode=mode)
    assert log == ["started", "returned", route]


def test_a_real_event_runs_in_the_context_of_the_listener(run, log):
    user = contextvars.ContextVar("user")

    def main():
        user.set("listening")
        target = target_with(lambda: log(user.get()))
        user.set("sending")
        target.post_event(Event("x"))
        target.dispatch_event(Event("x"))

    run(main)
    assert log == ["sending", "listening"]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda target: target.dispatch_event("x"), r"Write Event\('x'\)"),
        (lambda target: target.add_event_listener("x", None), "needs a function"),
        (lambda target: target.add_event_listener(print, "x"), "type first"),
        (lambda t: t.add_event_listener("x", print, signal=AbortController()), "controller.signal"),
    ],
)
def test_slips_are_explained(slip, message):
    with pytest.raises(TypeError, match=message):
        slip(EventTarget())


def test_an_event_cannot_be_dispatched_from_its_own_listener():
    target = target_with(lambda event: target.dispatch_event(event))
    with pytest.raises(RuntimeError, match="already being dispatched"):
        target.dispatch_event(Event("x"))


OPTIONS = """
const target = new EventTarget(), both = () => console.log("both"), gone = () => console.log("gone");
target.addEventListener("x", () => console.log("plain"));
target.addEventListener("x", () => console.log("capture"), { capture: true });
for (const capture of [false, true, true]) target.addEventListener("x", both, { capture });
target.addEventListener("x", gone, { capture: true });
target.removeEventListener("x", gone);
target.addEventListener("x", event => event.preventDefault(), { passive: true });
console.log(`${target.dispatchEvent(new Event("x", { cancelable: true }))}`);
target.removeEventListener("x", gone, { capture: true });
target.addEventListener("x", event => event.preventDefault());
console.log(`${target.dispatchEvent(new Event("x", { cancelable: true }))}`);
"""  # noqa: E501


@pytest.mark.slow
def test_capture_and_passive_are_as_in_chromium(log):
    target, both, gone = EventTarget(), lambda: log("both"), lambda: log("gone")
    target.add_event_listener("x", lambda: log("plain"))
    target.add_event_listener("x", lambda: log("capture"), capture=True)
    for capture in (False, True, True):
        target.add_event_listener("x", both, capture=capture)
    target.add_event_listener("x", gone, capture=True)
    target.remove_event_listener("x", gone)
    target.add_event_listener("x", lambda event: event.prevent_default(), passive=True)
    log(json.dumps(target.dispatch_event(Event("x", cancelable=True))))
    target.remove_event_listener("x", gone, capture=True)
    target.add_event_listener("x", lambda event: event.prevent_default())
    log(json.dumps(target.dispatch_event(Event("x", cancelable=True))))
    with Chromium() as chromium:
        assert log == chromium.run(OPTIONS, lines=len(log))
