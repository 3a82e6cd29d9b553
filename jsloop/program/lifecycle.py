"""A program's life under `run`: it starts with `main`, and ends when nothing keeps it alive."""

import asyncio
import inspect
import itertools
import signal
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, overload

from jsloop.host import Backend, Promise, host_of, new_event_loop, scheduler_of
from jsloop.kernel import (
    HANDLER_FAILED,
    STOPS,
    Clock,
    Halt,
    ModeName,
    UnsettledError,
    hide_our_frames,
    not_callable,
    running,
)
from jsloop.program.liveness import Liveness
from jsloop.program.resources import resources_of
from jsloop.program.tasks import paused_at
from jsloop.program.unwinding import Unwinding

UNSETTLED = 13  # Node's exit code for a top-level await that never ends
MOST_LISTED = 20


class StillWaiting(Exception):  # noqa: N818 - it is only ever the context of a Ctrl-C
    """Lists what kept the program alive."""


@overload
def run[T](
    main: Callable[..., Awaitable[T]] | Coroutine[Any, Any, T],
    *args: Any,
    mode: ModeName = "node",
    backend: Backend | None = None,
    clock: Clock | None = None,
) -> T: ...
@overload
def run[T](
    main: Callable[..., T],
    *args: Any,
    mode: ModeName = "node",
    backend: Backend | None = None,
    clock: Clock | None = None,
) -> T: ...
def run(
    main: Any,
    *args: Any,
    mode: ModeName = "node",
    backend: Backend | None = None,
    clock: Clock | None = None,
) -> Any:
    """Run `main(*args)` as the first task, and return its result once the loop has emptied."""
    try:
        return start_program.get()(main, args, mode=mode, backend=backend, clock=clock)
    except BaseException as error:
        hide_our_frames(error)
        raise  # a bare raise does not add this frame back


class Program:
    """One run of `main`.

    With `is_script`, `main` is an engine's top level, not a function whose result is wanted.
    With `ends_with_main`, nothing else keeps the program alive, as under `asyncio.run`.
    """

    def __init__(
        self,
        main: Any,
        args: tuple[Any, ...] = (),
        *,
        mode: ModeName = "node",
        backend: Backend | None = None,
        clock: Clock | None = None,
        is_script: bool = False,
        ends_with_main: bool = False,
    ) -> None:
        try:
            _check_main(main, args)
            self.loop = new_event_loop(mode, backend, clock)
        except Exception:
            if inspect.iscoroutine(main):
                main.close()
            raise
        self.scheduler = scheduler_of(self.loop)
        self.host = host_of(self.scheduler)
        self.exit_code = 0
        self.is_script = is_script
        self._main, self._args = main, args
        self._ends_with_main = ends_with_main
        self._result: Any = None
        self.failure: BaseException | None = None
        self._has_ended = False
        self.liveness = Liveness(self.scheduler)
        self._unwinding = Unwinding(self.scheduler)

    def run(self) -> Any:
        self.host.lifetime = self
        self.scheduler.process.errors_are_fatal = self.scheduler.in_node
        self._task = self.loop.create_task(self._run_main(), name="main")
        try:
            try:
                self.loop.run_forever()
            except STOPS as stop:
                self.on_stop(stop)  # in case it came while the host was waiting
                if isinstance(stop, KeyboardInterrupt) and self.host.ended_by is not stop:
                    # uvloop finishes its pass first, which may have seemed to end the program.
                    self.exit_code = exit_code_of(stop)
                    self.failure = self.host.ended_by = stop
            if not self._has_ended:
                self._stop_early()
            self._unwinding.finish(self._task, is_in_a_hurry=self.failure is not None)
        except KeyboardInterrupt as interrupt:  # during a clean-up, which must not hide its cause
            interrupt.__context__ = interrupt.__context__ or self.failure
            raise
        finally:
            self.loop.close()
        if self.failure is not None:
            raise self.failure
        return self._result

    async def _run_main(self) -> None:
        try:
            result = self._main(*self._args) if callable(self._main) else self._main
            if isinstance(result, Future):
                result = Promise.resolve(result)
            self._result = await result if inspect.isawaitable(result) else result
        except GeneratorExit:
            raise
        except BaseException as error:
            if not self._has_ended:
                # Ahead of everything else, and outside this task, which a stop would mark failed.
                job = self.scheduler.own_job("main", self._main_failed, error)
                self.scheduler.ticks.jobs.appendleft(job)
            elif not isinstance(error, asyncio.CancelledError):
                self.failure = self.failure or error
                if self.failure is not error:
                    self.scheduler.process.report(error)
        else:
            if self._ends_with_main and isinstance(self.failure, KeyboardInterrupt):
                self.failure, self.exit_code = None, 0  # main has dealt with its cancellation
            elif self._ends_with_main:
                self.loop.stop()

    def _main_failed(self, error: BaseException) -> None:
        process = self.scheduler.process
        if isinstance(error, STOPS):
            raise error
        if not (self.is_script or process.listener_count("uncaught_exception")):
            raise Halt(error)
        if not process.listener_count("uncaught_exception"):
            process.exit_code = 1
        process.report(error)

    def is_alive(self) -> bool:
        # Node does not wait for a script's unref'd timers.
        counts_unreferenced = not (self.is_script and self.scheduler.in_node)
        return self._has_ended or self.liveness.is_alive(not self._task.done(), counts_unreferenced)

    def on_empty(self) -> None:
        scheduler = self.scheduler
        if scheduler.process.emit("before_exit", scheduler.process.exit_code or 0):
            scheduler.checkpoint()
            if self.is_alive():
                self.host.wake()
                return
        if self._task.done():
            self._end(scheduler.process.exit_code or 0, None, is_natural=True)
        else:
            self._end(UNSETTLED, self._unsettled(), is_natural=True)
        self.loop.stop()

    def on_stop(self, stop: BaseException) -> None:
        if isinstance(stop, KeyboardInterrupt) and not (self._has_ended or stop.__context__):
            stop.__context__ = self._waiting_list()
        self._end(exit_code_of(stop), stop.error if isinstance(stop, Halt) else stop)

    def _waiting_list(self) -> StillWaiting | None:
        lines = list(map(str, itertools.islice(resources_of(self.scheduler), MOST_LISTED)))
        if not (lines or self._task.done()):
            lines += [f"the await at {place}" for place in paused_at(self._task)[-1:]]
            for thread in self.liveness.threads_waited_for(awaits_promise=True):
                lines.append(f"thread {thread.name}, which might settle its promise")
            for number in self.liveness.signals_waited_for():
                lines.append(f"the handler of {signal.Signals(number).name}, which might settle it")
        listed = "".join(f"\n  {line}" for line in lines)
        return StillWaiting(f"Ctrl-C came while the program waited for:{listed}") if lines else None

    def _unsettled(self) -> UnsettledError:
        where = "".join(f" at {place}" for place in paused_at(self._task)[-1:])
        return UnsettledError(f"the await{where} never ends: nothing is left to settle its promise")

    def _stop_early(self) -> None:
        unfinished = RuntimeError("the event loop was stopped before main had finished")
        self._end(0, None) if self._task.done() else self._end(1, unfinished)

    def _end(self, code: int, failure: BaseException | None, is_natural: bool = False) -> None:
        """Tell the `exit` listeners, drop JavaScript's pending work, and cancel the tasks."""
        if self._has_ended:
            return
        self._has_ended, self.exit_code, self.failure = True, code, failure
        scheduler = self.scheduler
        self.host.ended_by = failure
        scheduler.drop_everything()
        outer, running.scheduler = running.scheduler, scheduler
        try:
            if code != HANDLER_FAILED or isinstance(failure, SystemExit):
                self._emit_exit(is_natural)
        except Halt as halt:
            self.exit_code, self.failure = exit_code_of(halt), failure or halt.error
        except STOPS as stop:
            self.exit_code, self.failure = exit_code_of(stop), stop
        finally:
            running.scheduler = outer
            scheduler.drop_everything()
            scheduler.is_closing = True
            scheduler.process.errors_are_fatal = False
            # As under `asyncio.run`, Ctrl-C lets main wind up the tasks that it has started.
            main_first = isinstance(failure, KeyboardInterrupt) and not self._task.done()
            self._unwinding.cancel([self._task] if main_first else asyncio.all_tasks(self.loop))

    def _emit_exit(self, is_natural: bool) -> None:
        scheduler = self.scheduler
        scheduler.process.exit_code = self.exit_code
        scheduler.process.emit("exit", self.exit_code)
        if is_natural:  # Node runs the listeners' microtasks then, but never their ticks
            scheduler.drain(scheduler.microtasks)
        self.exit_code = scheduler.process.exit_code or 0


def _start(main: Any, args: tuple[Any, ...], **options: Any) -> Any:
    return Program(main, args, **options).run()


# What `run` calls. The command line and workers step in here, as a loop is running there already.
start_program: ContextVar[Callable[..., Any]] = ContextVar("start_program", default=_start)


def exit_code_of(stop: BaseException) -> int:
    if not isinstance(stop, SystemExit):
        return 130  # what shells report for Ctrl-C
    return stop.code if isinstance(stop.code, int) else int(stop.code is not None)


def _check_main(main: object, args: tuple[Any, ...]) -> None:
    if asyncio._get_running_loop() is not None:
        raise RuntimeError(
            "jsloop.run() cannot start inside a running event loop. Under `jsloop run` or in a "
            "notebook there is one already, so call or await your main function directly."
        )
    if inspect.iscoroutine(main):
        if args:
            raise TypeError("run() got arguments for a coroutine, which already has its own")
    elif not callable(main):
        raise not_callable("run", main)
