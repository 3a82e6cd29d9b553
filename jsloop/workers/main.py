"""A worker's life, in its own process."""

from __future__ import annotations

import asyncio
import functools
import importlib
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType, SimpleNamespace
from typing import Any

from jsloop.core.callbacks import arity
from jsloop.core.errors import UnsettledError
from jsloop.core.process import HANDLER_FAILED
from jsloop.core.scheduler import current
from jsloop.program import Program, exit_code_of, start_program
from jsloop.script import Script, UsageError
from jsloop.workers import nested
from jsloop.workers.calls import CallServer
from jsloop.workers.descriptors import Descriptor
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure
from jsloop.workers.lifetimes import PoolLifetime, RestReporter
from jsloop.workers.output import forward_output
from jsloop.workers.parcels import unpack
from jsloop.workers.process import Assignment, Start
from jsloop.workers.scope import WorkerScope
from jsloop.workers.wire import Wire, backlogged


def warm_up() -> None:
    """Do once, in the fork server, what would cost every worker time."""
    importlib.import_module("cloudpickle")
    Program(bool).run()


def live(end: Descriptor) -> None:
    wire = Wire(end)
    items = wire.wait_for_items()
    if items:
        sys.exit(_Life(wire, items[0], items[1:]).run())


class _Life:
    def __init__(self, wire: Wire, start: Start, early: list[Any]) -> None:
        self._wire = wire
        self._start = start
        self._early = early
        self._is_script = False
        self._program: Program
        self._options: dict[str, Any] = {"mode": start.mode, "backend": start.backend}

    def run(self) -> int:
        signal.signal(signal.SIGTERM, _hand_over_and_stop)
        forward_output(self._wire)
        start_program.set(self._inner_program)
        asyncio.run = nested.allowing_a_running_loop(asyncio.run)
        if isinstance(self._start.work, Assignment):
            self._wire.put(Notice("online"))
        program = None
        try:
            _take_on_surroundings(self._start)
            program = self._program = self._make_program()
            program.run()
            code = program.exit_code
        except SystemExit as stop:
            if not isinstance(stop.code, int | None):
                print(stop.code, file=sys.stderr)
            code = exit_code_of(stop)
        except BaseException as error:
            code = (program and program.exit_code) or 1
            if code == HANDLER_FAILED:  # Node has this code for its main thread only
                code = 1
            if code == 1 or not isinstance(error, UnsettledError):
                self._wire.put(Notice("fatal", Failure.of(error)))
        status = code & 0xFF  # all that the system passes on
        if status != code:
            self._wire.put(Notice("exit code", code))
        _hand_over()
        return status

    def _make_program(self) -> Program:
        program = Program(self._load(), is_script=True, **self._options)
        if self._start.mode == "browser":
            program.scheduler.process.add("uncaught_exception", self._survive, once=False)
        return self._watched(program)

    def _watched(self, program: Program) -> Program:
        if isinstance(self._start.work, Assignment) and self._start.work.reports_rest:
            program.loop.call_soon(RestReporter, program, self._wire)
        return program

    def _inner_program(self, main: Any, args: tuple[Any, ...], **options: Any) -> Any:
        """For `jsloop.run` in a worker. In a script, it starts what is in effect the worker."""
        if self._is_script:
            options |= self._options

        def make() -> Program:
            program = Program(main, args, **options)
            return self._watched(program) if self._is_script else program

        return SimpleNamespace(run=functools.partial(nested.run_program, make))

    def _load(self) -> Callable[[], object]:
        work = self._start.work
        if isinstance(work, Descriptor):
            return functools.partial(self._serve_calls, work)
        if isinstance(work.target, str):
            try:
                script = Script(work.target)
            except UsageError as error:
                raise FileNotFoundError(str(error)) from None
            code = script.compile()
            self._is_script = True
            path = sys.path.copy()
            script.become_main(sys.argv[1:])
            sys.path += [entry for entry in path if entry not in sys.path]
            return functools.partial(self._begin, work, lambda: script.start(code))
        return functools.partial(self._begin, work, unpack(work.target))

    def _serve_calls(self, tickets: Descriptor) -> None:
        server = CallServer(self._wire, tickets)
        PoolLifetime(self._program, server)
        server.receive(self._early)

    def _begin(self, work: Assignment, target: Callable[..., object]) -> object:
        scope = WorkerScope(self._wire, self._start.name, work.data)
        scope.receive(self._early)
        self._early.clear()
        return target(scope) if arity(target) else target()

    def _survive(self, error: BaseException, origin: str) -> None:
        """A browser's worker tells its parent of an error, but not of a rejection, and goes on."""
        if len(current().process.listeners("uncaught_exception")) > 1:
            return
        if origin == "unhandled_rejection":
            print("Unhandled promise rejection", file=sys.stderr)
            traceback.print_exception(error)
        else:
            self._wire.put(Notice("error", Failure.of(error)))


def _take_on_surroundings(start: Start) -> None:
    multiprocessing.current_process().name = start.name
    os.chdir(start.folder)
    if start.environment != os.environ:
        os.environ.clear()
        os.environ.update(start.environment)
    sys.path[:], sys.argv[:] = start.path, start.argv
    sys.modules["__main__"] = ModuleType("__main__")
    importlib.invalidate_caches()


def _hand_over() -> bool:
    for stream in (sys.stdout, sys.stderr):
        with suppress(RuntimeError, ValueError):  # it is closed, or a signal came during a write
            stream.flush()
    return all(wire.flush() for wire in list(backlogged))


def _hand_over_and_stop(number: int, _: object) -> None:
    """No `finally` block runs, as in Node. If this is a bad moment, the signal comes again."""
    if _hand_over():
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
