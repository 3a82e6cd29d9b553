"""The end of a program: its tasks are cancelled, and get to run their `finally` blocks."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from jsloop.host import host_of
from jsloop.kernel import Scheduler, monotonic
from jsloop.program.tasks import waits_on_asyncio
from jsloop.program.threads import THREAD_CHECK, ThreadWatch, WakeUpTimer

type Tasks = Collection[asyncio.Task[Any]]

MOST_CANCELS = 10  # of a task whose clean-up waits for something that will never come
THREAD_GRACE = 1  # seconds in which a thread may settle the promise that a clean-up awaits


class Unwinding:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._host = host_of(scheduler)
        self._loop: Any = scheduler.loop
        self._cancelled: set[asyncio.Task[Any]] = set()
        self._unfinished: Callable[[], Tasks] = tuple
        self._is_waiting = False
        self._threads_have_until = 0.0

    def cancel(self, tasks: Tasks) -> None:
        self._cancelled.update(tasks)
        for task in tasks:
            task.cancel()

    def finish(self, main: asyncio.Task[Any], is_in_a_hurry: bool) -> None:
        """Wait for all tasks to end, then close what `asyncio.run` closes."""
        loop = self._loop
        self._threads_have_until = monotonic() + THREAD_GRACE
        if self._cancelled == {main}:
            main.add_done_callback(self._stop_waiting)
            self._wait_for(lambda: [main])
            main.remove_done_callback(self._stop_waiting)
            self.cancel(asyncio.all_tasks(loop))
        # Each start of a loop costs more than a short program does, so none is made for nothing.
        has_loose_ends = asyncio.all_tasks(loop) or self._host.is_busy() or self._host.watches_io
        for _ in range(MOST_CANCELS if has_loose_ends else 0):
            self._wait_for(lambda: asyncio.all_tasks(loop))
            if not (stuck := asyncio.all_tasks(loop)):
                break
            self.cancel(stuck)
        self._report_failures()
        if self._host.connections.close_exited_processes():
            loop.run_until_complete(asyncio.sleep(0))  # a pipe closes in a callback
        if loop.has_used_generators:
            loop.run_until_complete(loop.shutdown_asyncgens())
        if loop.has_used_executor and not is_in_a_hurry:
            loop.run_until_complete(loop.shutdown_default_executor())

    def is_alive(self) -> bool:
        """Whether anything may yet wake an unfinished task."""
        scheduler = self._scheduler
        # A task without a waiter has lost its wake-up to Ctrl-C, which can land anywhere.
        paused: list[Any] = [*self._unfinished()]
        if not any(task._fut_waiter for task in paused):
            return False
        on_asyncio = any(map(waits_on_asyncio, asyncio.all_tasks(self._loop)))
        if scheduler.has_work() or (on_asyncio and self._host.watches_io):
            return True
        is_patient = on_asyncio or monotonic() < self._threads_have_until
        if is_patient and scheduler.service(ThreadWatch).at_work():
            scheduler.service(WakeUpTimer).set(THREAD_CHECK)
            return True
        return self._host.is_busy()

    def on_empty(self) -> None:
        self._stop_waiting()

    def on_stop(self, stop: BaseException) -> None:
        pass

    def _wait_for(self, unfinished: Callable[[], Tasks]) -> None:
        self._unfinished, self._is_waiting = unfinished, True
        self._host.lifetime = self
        while self._is_waiting:  # after Ctrl-C, an earlier `stop` may still be queued
            self._loop.run_forever()
        self._host.lifetime = None

    def _stop_waiting(self, *_: object) -> None:
        if self._is_waiting:
            self._is_waiting = False
            self._loop.stop()

    def _report_failures(self) -> None:
        for task in self._cancelled:
            if not task.done():
                task._log_destroy_pending = False  # type: ignore[attr-defined]
            elif not task.cancelled() and (error := task.exception()):
                message = "Unhandled exception in a task during shutdown"
                context = {"message": message, "exception": error, "task": task}
                self._loop.call_exception_handler(context)
