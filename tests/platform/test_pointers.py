"""JavaScript's spelling of a name gets an error that says what to write."""

import re

import pytest

import jsloop


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("setTimeout", "it is spelt set_timeout"),
        ("monitorEventLoopDelay", "it is spelt monitor_event_loop_delay"),
        ("Atomics", "SharedArrayBuffer"),
        ("ReadableStream", "async generators"),
        ("parentPort", "worker_scope"),
        ("parent_port", "worker_scope"),
    ],
)
def test_a_name_of_the_package(name, advice):
    with pytest.raises(ImportError, match=advice):
        exec(f"from jsloop import {name}", {})
    with pytest.raises(AttributeError, match=advice):
        getattr(jsloop, name)
    assert not hasattr(jsloop, name)


def test_any_other_name_gets_pythons_own_error():
    with pytest.raises(ImportError, match="cannot import name 'nonsense'"):
        exec("from jsloop import nonsense", {})


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("Promise.allSettled", "all_settled"),
        ("AbortController().signal.addEventListener", "add_event_listener"),
        ("AbortSignal.abort().throwIfAborted", "throw_if_aborted"),
        ("Event('x').timeStamp", "time_stamp"),
        ("EventEmitter().removeAllListeners", "remove_all_listeners"),
        ("Worker.postMessage", "post_message"),
        ("Response().statusText", "status_text"),
        ("Response('').body.getReader", "get_reader"),
        ("Response().blob", "bytes()"),
        ("scheduler.postTask", "post_task"),
        ("performance.timeOrigin", "time_origin"),
        ("process.nextTick", "next_tick"),
        ("process.exitCode = 1", "exit_code"),
        ("process.env", "os.environ"),
        ("fs.readFile", "read_file"),
    ],
)
def test_a_name_of_an_object(source, advice):
    with pytest.raises(AttributeError, match=f"has no attribute .*: .*{re.escape(advice)}"):
        exec(source, {name: getattr(jsloop, name) for name in jsloop.__all__})


def test_pointers_hide_nothing_of_a_users_class_and_are_not_listed():
    class Widget:
        addListener = "inherited"  # noqa: N815

    class Button(jsloop.EventEmitter, Widget):
        pass

    button = Button()
    button.eventNames = "own"
    assert (button.addListener, Button.addListener) == ("inherited", "inherited")
    assert button.eventNames == "own"
    assert [name for name in dir(button) if not name.islower()] == ["addListener", "eventNames"]
