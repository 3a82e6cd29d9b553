"""A worker's life, in its own process."""

import asyncio
import atexit
import functools
import importlib
import multiprocessing
import sys
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from jsloop.host import current
from jsloop.kernel import HANDLER_FAILED, UnsettledError, arity
from jsloop.program import Program, exit_code_of, start_program
from jsloop.program.script import Script, UsageError
from jsloop.workers import nested
from jsloop.workers.broadcast import network
from jsloop.workers.calls import CallServer
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure
from jsloop.workers.files import keep_files_whole
from jsloop.workers.lifetimes import PoolLifetime, RestReporter
from jsloop.workers.output import forward_output
from jsloop.workers.parcels import Parcel, unpack
from jsloop.workers.process import Assignment, Start
from jsloop.workers.scope import WorkerScope
from jsloop.workers.system import loans
from jsloop.workers.wire import Wire


def warm_up() -> None:
    """Import all that a worker may need, before its parent's path could shadow any of it.

    In the fork server, this also saves every worker the time.
    """
    for module in ("cloudpickle", "concurrent.futures.thread", "ctypes", "tempfile"):
        importlib.import_module(module)
    Program(bool).run()


def live(wire: Wire) -> None:
    atexit.register(loans.settle_all)  # first, so that it runs after the program's own
    keep_files_whole()
    network.parent = wire
    if items := wire.wait_for_items():
        start = items.pop(0)
        if isinstance(start, Parcel):
            unpack(start)  # it was lost, and this says why
        sys.exit(_Life(wire, start, items).run())


class _Life:
    def __init__(self, wire: Wire, start: Start, early: list[Any]) -> None:
        self._wire = wire
        self._start = start
        self._early = early
        self._is_script = False
        self._program: Program
        self._options: dict[str, Any] = {"mode": start.mode, "backend": start.backend}

    def run(self) -> int:
        forward_output(self._wire, self._start.surroundings.streams)
        multiprocessing.current_process().name = self._start.name
        sys.modules["__main__"] = ModuleType("__main__")
        start_program.set(self._inner_program)
        asyncio.run = nested.allowing_a_running_loop(asyncio.run)
        if self._start.work is not None:
            self._wire.put(Notice("online"))
        program = None
        try:
            self._start.surroundings.adopt()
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
        return status

    def _make_program(self) -> Program:
        program = Program(self._load(), is_script=True, **self._options)
        if self._start.mode == "browser":
            program.scheduler.process.add("uncaught_exception", self._survive, once=False)
        return self._watched(program)

    def _watched(self, program: Program) -> Program:
        if self._start.work is not None and self._start.work.reports_rest:
            program.loop.call_soon(RestReporter, program, self._wire)
        return program

    def _inner_program(self, main: Any, args: tuple[Any, ...], **options: Any) -> Any:
        """For `jsloop.run` in a worker. In a script, it starts what is in effect the worker."""
        if self._is_script:
            options |= self._options

        def make() -> Program:
            program = Program(main, args, **options)
            return self._watched(program) if self._is_script else program

        return nested.run_program(make)

    def _load(self) -> Callable[[], object]:
        work = self._start.work
        if work is None:
            return self._serve_calls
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

    def _serve_calls(self) -> None:
        server = CallServer(self._wire)
        PoolLifetime(self._program, server)
        server.receive(self._early)

    def _begin(self, work: Assignment, target: Callable[..., object]) -> object:
        scope = WorkerScope(self._wire, self._start.name, work.data)
        scope.receive(self._early)
        self._early.clear()
        return target(scope) if arity(target) else target()

    def _survive(self, error: BaseException, origin: str) -> None:
        """A browser's worker tells its parent of an error, but not of a rejection, and goes on."""
        if current().process.listener_count("uncaught_exception") > 1:
            return
        if origin == "unhandled_rejection":
            print("Unhandled promise rejection", file=sys.stderr)
            traceback.print_exception(error)
        else:
            self._wire.put(Notice("error", Failure.of(error)))
