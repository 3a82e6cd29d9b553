"""A thread that tells a busy loop when its deadline has passed, so it need not read the clock.

It has to wait for the GIL first, which Python hands over after 5 ms and between two items.
"""

import threading
from collections.abc import Callable

from jsloop.kernel import Scheduler, monotonic_ns
from jsloop.program import OwnThread

WATCH_INTERVAL = 0.001  # seconds
IDLE_WATCHES = 20  # in a row that find no deadline, after which the thread ends


class Watchdog:
    def __init__(self, scheduler: Scheduler) -> None:
        self.alarm: tuple[int, Callable[[], object]] | None = None
        self._thread: OwnThread | None = None
        self._idle_watches = 0
        self._has_threads = True
        self._lock = threading.Lock()
        self._is_closed = threading.Event()
        scheduler.closers.append(self._close)

    def watch(self, deadline: int, callback: Callable[[], object]) -> bool:
        """Watch until `alarm` is cleared. Return whether that is possible."""
        with self._lock:
            if self._has_threads and (self._thread is None or self._idle_watches > IDLE_WATCHES):
                thread = OwnThread(target=self._run, name="jsloop-chunks", daemon=True)
                try:
                    thread.start()
                    self._thread = thread
                except RuntimeError:  # as in a browser
                    self._has_threads = False
            self.alarm, self._idle_watches = (deadline, callback), 0
        return self._has_threads

    def _run(self) -> None:
        while not self._is_closed.wait(WATCH_INTERVAL):
            with self._lock:
                alarm = self.alarm
                if alarm is None:
                    self._idle_watches += 1
                    if self._idle_watches > IDLE_WATCHES:
                        return
                elif monotonic_ns() >= alarm[0]:
                    alarm[1]()

    def _close(self) -> None:
        self._is_closed.set()
        if self._thread is not None:
            self._thread.join()
