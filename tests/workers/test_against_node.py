"""A worker's events and exit code, beside those of the same worker on a real Node."""

import pytest
from engines import run_on_node

import jsloop

from support import write_script

pytestmark = pytest.mark.slow

PARENT = """
const worker = new (require("worker_threads").Worker)("./worker.js");
worker.on("online", () => worker.postMessage("hello"));
worker.on("message", text => { console.log(text); if (text == "stop me") worker.terminate() });
worker.on("error", () => console.log("error")).on("exit", code => console.log("exit", code));
"""
JS_PRELUDE = """
const scope = require("worker_threads").parentPort, post = text => scope.postMessage(text);
"""
PY_PRELUDE = """
from jsloop import *
scope = worker_scope()
post = scope.post_message
"""
WORKERS = {
    "a listener holds it until it is used up": (
        "scope.once('message', text => setTimeout(post, 1, text))",
        "scope.once('message', lambda text: set_timeout(post, 1, text))",
    ),
    "ticks, microtasks and immediates": (
        "setImmediate(post, 'c'); queueMicrotask(() => post('b')); process.nextTick(post, 'a')",
        "set_immediate(post, 'c'); queue_microtask(post, 'b'); next_tick(post, 'a')",
    ),
    # Not after an error: Node sends that on another port, so it races with the message.
    "an exit listener can still post": (
        "process.on('exit', () => post('bye')); setTimeout(() => process.exit(2), 1)",
        "process.on('exit', lambda: post('bye')); set_timeout(lambda: process.exit(2), 1)",
    ),
    "an unhandled rejection": (
        "Promise.reject(Error()); setTimeout(post, 50, 'late')",
        "Promise.reject(Exception()); set_timeout(post, 50, 'late')",
    ),
    "it handles its own error": (
        "process.on('uncaughtException', () => post('caught')); throw Error()",
        "process.on('uncaught_exception', lambda: post('caught')); 1 / 0",
    ),
    "exit drops what is queued": (
        "post('first'); process.nextTick(post, 'tick'); process.exit(3)",
        "post('first'); next_tick(post, 'tick'); process.exit(3)",
    ),
    "a closed scope posts nothing, and its timers go on": (
        "post('a'); scope.close(); setTimeout(() => { post('b'); process.exit(4) }, 5)",
        "post('a'); scope.close(); set_timeout(lambda: (post('b'), process.exit(4)), 5)",
    ),
    "a closed scope gets one close event, later": (
        "let code = 1; scope.on('close', () => process.exit(code)); scope.close(); code = 5",
        "code = 1; scope.on('close', lambda: process.exit(code)); scope.close(); code = 5",
    ),
    "an exit code beyond a byte": ("process.exit(256)", "process.exit(256)"),
    "its own error handler fails": (
        "process.on('uncaughtException', () => { throw Error() }); throw Error()",
        "process.on('uncaught_exception', lambda: 1 / 0); 1 / 0",
    ),
    "terminate runs no exit listener": (
        "process.on('exit', () => post('bye')); post('stop me'); while (true);",
        "process.on('exit', lambda: post('bye')); post('stop me')\nwhile True: pass",
    ),
}


@pytest.mark.parametrize("name", WORKERS)
def test_a_worker_lives_and_ends_as_on_node(node, name, tmp_path, log):
    in_javascript, in_python = WORKERS[name]

    def parent():
        worker = jsloop.Worker(write_script(tmp_path, PY_PRELUDE + in_python))
        worker.on("online", lambda: worker.post_message("hello"))
        worker.on("message", lambda text: (log(text), text == "stop me" and worker.terminate()))
        worker.on("error", lambda: log("error")).on("exit", lambda code: log(f"exit {code}"))

    jsloop.run(parent)
    assert log == run_on_node(node, PARENT, {"worker.js": JS_PRELUDE + in_javascript})


def test_what_an_exit_listener_posts_comes_before_the_error(tmp_path, log):
    """That is Node's usual order."""
    source = "process.on('exit', lambda: post('bye')); set_timeout(lambda: 1 / 0, 1)"

    def parent():
        worker = jsloop.Worker(write_script(tmp_path, PY_PRELUDE + source))
        worker.on("message", log).on("error", lambda: log("error")).on("exit", log)

    jsloop.run(parent)
    assert log == ["bye", "error", 1]


def test_both_kinds_of_listener_run_in_the_order_of_their_adding(node, log):
    source = """
        const { port1, port2 } = new MessageChannel(), log = console.log;
        port1.addEventListener("message", event => queueMicrotask(() => log("microtask")));
        port1.once("message", value => log("once", value));
        port1.addEventListener("message", event => log("web", event.data));
        port1.on("message", value => log("on", value));
        port1.addEventListener("close", () => log("web close"));
        port1.on("close", () => log("on close"));
        port2.postMessage("a"), port2.postMessage("b"), port2.close();
    """

    def main():
        channel = jsloop.MessageChannel()
        port1, port2 = channel.port1, channel.port2
        port1.add_event_listener("message", lambda: jsloop.queue_microtask(log, "microtask"))
        port1.once("message", lambda value: log(f"once {value}"))
        port1.add_event_listener("message", lambda event: log(f"web {event.data}"))
        port1.on("message", lambda value: log(f"on {value}"))
        port1.add_event_listener("close", lambda: log("web close"))
        port1.on("close", lambda: log("on close"))
        port2.post_message("a"), port2.post_message("b"), port2.close()

    jsloop.run(main)
    assert log == run_on_node(node, source)
