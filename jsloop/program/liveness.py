"""The one answer to whether a program has work left. docs/running.md has these rules for users."""

from __future__ import annotations

import gc
import signal
import threading
from _signal import getsignal  # type: ignore[import-not-found]  # without the cost of an enum
from typing import Any

from jsloop.host import has_timed_out_work, host_of, only_interrupts
from jsloop.kernel import NEVER, Scheduler, monotonic, owner_of_code, unwrap
from jsloop.program.tasks import waiting_tasks, waits_on_asyncio
from jsloop.program.threads import THREAD_CHECK, ThreadWatch, WakeUpTimer

_SIGNALS = list(signal.valid_signals() & set(signal.Signals))
QUICK_SEARCH = 0.0002  # seconds; a longer search through the tasks is not repeated at once
PAUSE_PER_COLLECTION = 50  # times as long as it took


class Liveness:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._host = host_of(scheduler)
        self._threads = scheduler.service(ThreadWatch)
        self._threads.adopt_resting()
        # Those of libraries, such as a test runner's, know nothing of the program's promises.
        self._handlers = {n: it for n, it in _signal_handlers().items() if not _is_users(it)}
        self._waiting_task: Any = None  # the last that was found, with the future that it awaited
        self._awaited: Any = None
        self._search_again_at = self._collect_again_at = 0.0

    def is_alive(self, awaits_promise: bool, counts_unreferenced: bool = True) -> bool:
        """`awaits_promise` says that the program's result is still to come.

        Then whatever could bring it counts too: any thread, a signal, an unreferenced timer.
        """
        scheduler = self._scheduler
        if scheduler.has_work():
            if not awaits_promise:
                self._free_timed_out_work()
            return True
        if self._host.connections.has_open() or self._task_still_waits():
            return True
        if awaits_promise and counts_unreferenced and scheduler.timers.next_due() != NEVER:
            return True
        if self.threads_waited_for(awaits_promise):
            scheduler.service(WakeUpTimer).set(THREAD_CHECK)
            return True
        if self._find_waiting_task() or (awaits_promise and self.signals_waited_for()):
            return True
        return self._host.is_busy()  # last, as a thread may hand over a result just before it ends

    def threads_waited_for(self, awaits_promise: bool) -> list[threading.Thread]:
        return list(self._threads.at_work()) if awaits_promise else self._threads.keeping_alive()

    def signals_waited_for(self) -> list[int]:
        handlers = _signal_handlers().items()
        return [number for number, it in handlers if it is not self._handlers.get(number)]

    def _free_timed_out_work(self) -> None:
        """A reference cycle may hold its promise, and Python collects none in an idle program."""
        if not has_timed_out_work(self._scheduler) or self._host.connections.has_open():
            return
        began = monotonic()
        if began < self._collect_again_at:
            self._scheduler.service(WakeUpTimer).set(self._collect_again_at - began)
        else:
            gc.collect()
            self._collect_again_at = began + PAUSE_PER_COLLECTION * (monotonic() - began)

    def _task_still_waits(self) -> bool:
        task = self._waiting_task
        return task is not None and task._fut_waiter is self._awaited and waits_on_asyncio(task)

    def _find_waiting_task(self) -> bool:
        """Searching at every pause would take quadratic time, so a slow search is put off."""
        began = monotonic()
        if began < self._search_again_at and self._scheduler.next_due() == NEVER:
            self._scheduler.service(WakeUpTimer).set(self._search_again_at - began)
            return True
        self._waiting_task = task = next(waiting_tasks(self._scheduler.loop), None)
        if task is None:
            return False
        self._awaited = task._fut_waiter  # type: ignore[attr-defined]
        spent = monotonic() - began
        self._search_again_at = began + 10 * spent if spent > QUICK_SEARCH else 0
        return True


def _is_users(handler: object) -> bool:
    function: Any = unwrap(handler)
    if not hasattr(function, "__code__"):
        function = type(function).__call__
    code = getattr(function, "__code__", None)
    return code is not None and owner_of_code(code, function.__globals__) == "user"


def _signal_handlers() -> dict[int, object]:
    handlers = {number: getsignal(number) for number in _SIGNALS}
    return {n: it for n, it in handlers.items() if callable(it) and not only_interrupts(it)}
