"""Fitting jsloop to Pyodide, which has no sockets, threads or processes.

The scheduler is untouched. It gets a host loop with nothing to poll, and whatever cannot work
here says so when it is called.
"""

import asyncio
import builtins
import multiprocessing.process
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from types import ModuleType
from typing import Any

import jsloop

LONGEST_NAP = 0.02  # seconds; the time limit is noticed only between two

# What each of jsloop's names needs, and a browser does not give to Python.
LACKING = {
    "sockets": ["fetch", "Headers", "Request", "Response"],
    "processes": ["Worker", "WorkerPool", "SharedArrayBuffer", "compare"],
    "threads": ["monitor_event_loop_delay"],
}

_nap = time.sleep


class NotInBrowserError(RuntimeError):
    def __init__(self, name: str, needs: str) -> None:
        super().__init__(
            f"{name} needs {needs}, which a browser does not give to Python. "
            "Run this program on your own computer, with `jsloop run`."
        )


class _NothingToPoll:
    def __init__(self, on_turn: Callable[[], None]) -> None:
        self._on_turn = on_turn

    def select(self, timeout: float | None) -> list[object]:
        self._on_turn()
        if timeout != 0:
            _nap(min(timeout or LONGEST_NAP, LONGEST_NAP))
        return []


class BrowserLoop(asyncio.BaseEventLoop):
    _selector: _NothingToPoll

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass


class _OnTheSpot(Executor):
    """For the work of `jsloop.fs`, which takes no time, as the files are in memory."""

    def submit(self, work: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        future = Future[Any]()
        try:
            future.set_result(work(*args, **options))
        except Exception as error:
            future.set_exception(error)
        return future


class _NoSystem(ModuleType):
    """Messages share their code with workers, but within one process they never call this part."""

    NAME = "jsloop.workers.system"

    def __getattr__(self, name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        return _refusing_class("Worker", "processes")


def install(on_turn: Callable[[], None]) -> None:
    """Call this once, before a loop is made. `on_turn` hears that the program is not stuck."""
    stand_in: Callable[[object, str, object], None] = setattr

    BrowserLoop._selector = _NothingToPoll(on_turn)
    asyncio._set_running_loop(None)  # Pyodide's own, which counts as running for ever
    stand_in(asyncio, "run", asyncio.runners.run)
    stand_in(asyncio, "sleep", asyncio.tasks.sleep)
    stand_in(asyncio, "SelectorEventLoop", BrowserLoop)
    stand_in(time, "sleep", _sleep)
    sys.modules[_NoSystem.NAME] = _NoSystem(_NoSystem.NAME)

    loop = jsloop.new_event_loop()
    loop.close()
    stand_in(type(loop), "run_in_executor", _only_for_files(type(loop).run_in_executor))

    for needs, names in LACKING.items():
        for name in names:
            stand_in(jsloop, name, _refusing_class(name, needs))
    stand_in(jsloop, "FetchError", type("FetchError", (TypeError,), {}))
    stand_in(threading.Thread, "start", _refusing("`Thread.start()`", "threads"))
    stand_in(socket.socket, "__init__", _refusing("A connection or a server", "sockets"))
    stand_in(BrowserLoop, "getaddrinfo", _refusing("A connection or a server", "sockets"))
    stand_in(socket, "getaddrinfo", _refusing("A connection or a server", "sockets"))
    stand_in(subprocess.Popen, "__init__", _refusing("A subprocess", "processes"))
    stand_in(BrowserLoop, "_make_subprocess_transport", _refusing("A subprocess", "processes"))
    stand_in(multiprocessing.process.BaseProcess, "start", _refusing("A `Process`", "processes"))
    stand_in(builtins, "input", _refusing("`input()`", "a terminal"))


def _sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    _nap(min(seconds, LONGEST_NAP))
    while (left := end - time.monotonic()) > 0:
        _nap(min(left, LONGEST_NAP))


def _refusing(name: str, needs: str) -> Callable[..., Any]:
    def refuse(*_: object, **__: object) -> None:
        raise NotInBrowserError(name, needs)

    return refuse


def _refusing_class(name: str, needs: str) -> type:
    """A class, so that it can still be imported, subclassed and named in annotations."""
    refuse = _refusing(f"`{name}`", needs)

    class Refusing(type):
        __call__ = refuse

        def __getattr__(cls, member: str) -> Any:
            if member.startswith("_"):  # Python itself looks for such names
                raise AttributeError(member)
            return refuse

    return Refusing(name, (), {})


def _only_for_files(run_in_executor: Callable[..., Any]) -> Callable[..., Any]:
    """Other work would block the loop here, and so show an order that a thread does not give."""
    on_the_spot = _OnTheSpot()

    def run(loop: object, executor: object, func: Callable[..., Any], *args: Any) -> Any:
        if getattr(func, "__module__", None) != jsloop.fs.__name__:
            raise NotInBrowserError("Work in an executor, as by `to_thread()`,", "threads")
        return run_in_executor(loop, on_the_spot, func, *args)

    return run
