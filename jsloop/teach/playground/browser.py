"""Fitting jsloop to Pyodide, which has no sockets, threads or processes.

The scheduler is untouched. It gets a host loop with nothing to poll, and whatever cannot work
here says so when it is called.
"""

from __future__ import annotations

import asyncio
import builtins
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from typing import Any

import jsloop
from jsloop.program import OwnThread

LONGEST_NAP = 0.02  # seconds; the time limit is noticed only between two

# What each of jsloop's names needs, and a browser does not give to Python.
LACKING = {
    "sockets": ["fetch", "Headers", "Response"],
    "processes": ["Worker", "WorkerPool", "SharedArrayBuffer", "compare"],
    "threads": ["monitor_event_loop_delay"],
}


class NotInBrowserError(RuntimeError):
    def __init__(self, name: str, needs: str) -> None:
        super().__init__(
            f"{name} needs {needs}, which a browser does not give to Python. "
            "Run this program on your own computer, with `jsloop run`."
        )


class _NothingToPoll:
    def select(self, timeout: float | None) -> list[object]:
        if timeout != 0:
            time.sleep(min(timeout or LONGEST_NAP, LONGEST_NAP))
        return []


class BrowserLoop(asyncio.BaseEventLoop):
    _selector = _NothingToPoll()

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:
        """Files are in memory, so their work is done on the spot."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def install() -> None:
    """Call this once, before the tracer is imported."""
    stand_in: Callable[[object, str, object], None] = setattr

    asyncio._set_running_loop(None)  # Pyodide's own, which counts as running for ever
    stand_in(asyncio, "run", asyncio.runners.run)
    stand_in(asyncio, "SelectorEventLoop", BrowserLoop)
    stand_in(time, "thread_time_ns", time.perf_counter_ns)
    stand_in(OwnThread, "start", lambda _: None)  # the tracer's watchdog; python.js has a timer

    loop = jsloop.new_event_loop()
    loop.close()
    stand_in(type(loop), "run_in_executor", _only_for_files(type(loop).run_in_executor))

    for needs, names in LACKING.items():
        for name in names:
            stand_in(jsloop, name, _refusing_class(name, needs))
    stand_in(jsloop, "FetchError", type("FetchError", (TypeError,), {}))
    stand_in(threading.Thread, "start", _refusing("Thread.start()", "threads"))
    stand_in(socket.socket, "__init__", _refusing("A connection or a server", "sockets"))
    stand_in(BrowserLoop, "getaddrinfo", _refusing("A connection or a server", "sockets"))
    stand_in(subprocess.Popen, "__init__", _refusing("A subprocess", "processes"))
    stand_in(BrowserLoop, "_make_subprocess_transport", _refusing("A subprocess", "processes"))
    stand_in(builtins, "input", _refusing("input()", "a terminal"))


def _refusing(name: str, needs: str) -> Callable[..., Any]:
    def refuse(*_: object, **__: object) -> None:
        raise NotInBrowserError(name, needs)

    return refuse


def _refusing_class(name: str, needs: str) -> type:
    """A class, so that it can still be imported, subclassed and named in annotations."""
    return type(name, (), {"__new__": _refusing(name, needs)})


def _only_for_files(run_in_executor: Callable[..., Any]) -> Callable[..., Any]:
    """Other work would block the loop here, and so show an order that a thread does not give."""

    def run(loop: object, executor: object, func: Callable[..., Any], *args: Any) -> Any:
        if getattr(func, "__module__", None) != jsloop.fs.__name__:
            raise NotInBrowserError("Work in an executor, as by to_thread(),", "threads")
        return run_in_executor(loop, executor, func, *args)

    return run
