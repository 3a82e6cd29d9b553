"""The system's signals as events of `process`.

`loop.add_signal_handler` is not used: Windows lacks it, and it forgets the previous handler.
"""

import functools
import os
import signal
import threading
from contextvars import Context
from typing import Any, Literal

from jsloop.host import at_shutdown
from jsloop.kernel import Scheduler

type SignalName = Literal[
    "SIGALRM", "SIGBREAK", "SIGCHLD", "SIGCONT", "SIGHUP", "SIGINT", "SIGPIPE", "SIGQUIT",
    "SIGTERM", "SIGTSTP", "SIGUSR1", "SIGUSR2", "SIGWINCH",
]  # fmt: skip

# These modules handle Ctrl-C only while a loop runs, so their handler is stale once it has ended.
_RUNNERS = ("asyncio.runners", "jsloop.host.interrupts")


class SignalHandlers:
    """One loop's handlers. Each lasts while its event has a listener."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._pid = os.getpid()
        self._ours: dict[str, Any] = {}
        self._replaced: dict[str, Any] = {}
        scheduler.process.on_last_listener_gone = self._release
        scheduler.closers.append(self._release_all)
        at_shutdown(scheduler, self._on_shutdown)

    def catch(self, name: str) -> None:
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError(f"only a loop on the main thread can listen for {name}")
        if name in self._replaced:
            return
        self._ours[name] = functools.partial(self._on_signal, name)
        try:
            self._replaced[name] = signal.signal(signal.Signals[name], self._ours[name])
        except OSError, ValueError:
            raise ValueError(f"the system lets no program catch {name}") from None

    def _on_signal(self, name: str, number: int, _frame: object) -> None:
        scheduler = self._scheduler
        if scheduler.loop.is_closed() or os.getpid() != self._pid:  # a fork has no such loop
            self._release(name)
            signal.raise_signal(number)
        else:  # Python calls this in the middle of any code, so the loop has to be asked
            scheduler.loop.call_soon_threadsafe(self._post, name, number, context=Context())

    def _post(self, name: str, number: int) -> None:
        scheduler = self._scheduler
        scheduler.post(scheduler.own_job(name, scheduler.process.emit, name, name, number))

    def _release(self, name: str) -> None:
        if name in self._replaced:
            replaced, now = self._replaced.pop(name), signal.getsignal(signal.Signals[name])
            if now is self._ours[name]:  # or the program has set another since
                signal.signal(signal.Signals[name], replaced or signal.SIG_DFL)

    def _release_all(self) -> None:
        for name, replaced in list(self._replaced.items()):
            if getattr(getattr(replaced, "func", replaced), "__module__", None) in _RUNNERS:
                self._replaced[name] = signal.default_int_handler
            self._release(name)

    async def _on_shutdown(self) -> None:
        self._release_all()
