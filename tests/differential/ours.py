"""A program's order on jsloop, by each way of getting a loop."""

import asyncio
import importlib
import time
from contextlib import ExitStack
from unittest import mock

import jsloop

WAYS = ("run", "new_event_loop", "policy", "guest")
LONGEST_PROGRAM = 3000  # ms
REAL_PAUSE = 10


def ways_for(mode):
    return WAYS if mode == "node" else WAYS[:-1]  # a guest always follows Node


def order_of(
    program,
    way="run",
    backend=None,
    *,
    real_time=False,
    length=None,
    clock=None,
    code=None,
    watcher=None,
):
    """The lines that the program logs, joined by spaces.

    Only `run` ends by itself. The other ways wait for `length` lines, and a little longer.
    """
    clock = None if real_time else clock or jsloop.VirtualClock()
    namespace, lines = {"__file__": __file__}, []
    exec(code or program.py, namespace)

    def log(number, value=None):
        shown = _show(value)
        lines.append(f"{number}:{shown}" if shown else f"{number}")

    def main():
        if program.mode == "node":
            jsloop.set_immediate(lambda: None)  # as node_driver.js has to
        elif program.may_leave_timers:
            jsloop.set_timeout(lambda: None, 500)  # a page stays open
        watched = watcher.watch(namespace, log) if watcher else log
        namespace["main"](watched, clock.spin if clock else lambda ms: time.sleep(ms / 1000))

    async def main_and_wait():
        main()
        await jsloop.sleep(REAL_PAUSE if real_time else LONGEST_PROGRAM)
        for _ in range(LONGEST_PROGRAM // REAL_PAUSE):
            if len(lines) < length:
                await jsloop.sleep(REAL_PAUSE)

    if way == "run":
        jsloop.run(main, mode=program.mode, backend=backend, clock=clock)
        return " ".join(lines)
    with ExitStack() as stack:
        if clock and way != "new_event_loop":  # these take no clock, so it is slipped in
            for name in ("jsloop.host.loop", "jsloop.host.current"):
                module = importlib.import_module(name)
                stack.enter_context(mock.patch.object(module, "Clock", lambda: clock))
        with asyncio.Runner(
            loop_factory=lambda: _loop(way, program.mode, backend, clock)
        ) as runner:
            runner.run(main_and_wait())
            # This loop was kept alive, so it went on to the timers that Node had left.
            return " ".join(lines[:length] if program.may_leave_timers else lines)


def _loop(way, mode, backend, clock):
    if way == "guest":
        return importlib.import_module(backend).new_event_loop()
    if way == "policy":
        return jsloop.EventLoopPolicy(mode, backend).new_event_loop()
    return jsloop.new_event_loop(mode, backend, clock)


def _show(value):
    """As `show` in recorder.js."""
    match value:
        case None:
            return ""
        case int():
            return str(value)
        case list():
            return f"[{','.join(map(_show, value))}]"
        case Exception():
            return f"!{value}" if str(value).isdigit() else "!"
        case jsloop.SettledResult():
            return _show(value.value if value.status == "fulfilled" else value.reason)
    return "?"
