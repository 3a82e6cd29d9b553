"""The one answer to whether a program has work left. docs/running.md has these rules for users."""

from __future__ import annotations

import signal
import threading
from _signal import getsignal  # type: ignore[import-not-found]  # without the cost of an enum
from typing import Any

from jsloop.host import host_of
from jsloop.kernel import NEVER, Scheduler, monotonic
from jsloop.program.tasks import waiting_tasks, waits_on_asyncio
from jsloop.program.threads import THREAD_CHECK, ThreadWatch, WakeUpTimer

_SIGNALS = list(signal.valid_signals() & set(signal.Signals))
QUICK_SEARCH = 0.0002  # seconds; a longer search through the tasks is not repeated at once


class Liveness:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._host = host_of(scheduler)
        self._threads = scheduler.service(ThreadWatch)
        self._threads.adopt_resting()
        self._handlers = _signal_handlers()
        self._waiting_task: Any = None  # the last that was found, with the future that it awaited
        self._awaited: Any = None
        self._search_again_at = 0.0

    def is_alive(self, awaits_promise: bool, counts_unreferenced: bool = True) -> bool:
        """`awaits_promise` says that the program's result is still to come.

        Then whatever could bring it counts too: any thread, a signal, an unreferenced timer.
        """
        scheduler = self._scheduler
        if scheduler.has_work() or self._host.connections.has_open() or self._task_still_waits():
            return True
        if awaits_promise and counts_unreferenced and scheduler.timers.next_due() != NEVER:
            return True
        if self.threads_waited_for(awaits_promise):
            scheduler.service(WakeUpTimer).set(THREAD_CHECK)
            return True
        if self._find_waiting_task() or (awaits_promise and self.new_signal_handlers()):
            return True
        return self._host.is_busy()  # last, as a thread may hand over a result just before it ends

    def threads_waited_for(self, awaits_promise: bool) -> list[threading.Thread]:
        return self._threads.at_work() if awaits_promise else self._threads.keeping_alive()

    def new_signal_handlers(self) -> list[int]:
        handlers = _signal_handlers().items()
        return [number for number, it in handlers if it is not self._handlers.get(number)]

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


def _signal_handlers() -> dict[int, object]:
    handlers = {number: getsignal(number) for number in _SIGNALS}
    return {number: handler for number, handler in handlers.items() if callable(handler)}
