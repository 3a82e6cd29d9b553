"""Waiting for other threads, in real time whatever the loop's clock."""

from __future__ import annotations

import threading
import time

from jsloop.core.scheduler import Scheduler

THREAD_CHECK = 0.05  # seconds between looks at whether other threads have ended

# These only ever act on work that a `Hold` accounts for. Threads that jsloop starts say so.
_ACCOUNTED_FOR = ("asyncio_", "uvloop_", "jsloop")


def other_threads() -> list[threading.Thread]:
    """The threads that might call into this one's loop unannounced."""
    this = threading.current_thread()
    others = (thread for thread in threading.enumerate() if thread is not this)
    return [thread for thread in others if not thread.name.startswith(_ACCOUNTED_FOR)]


class RealAlarm:
    """Makes the scheduler look around again. The host's own timers may be on virtual time."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._timer: threading.Timer | None = None
        self._due = float("inf")
        self.rings = 0
        scheduler.closers.append(self._cancel)

    def set(self, seconds: float) -> None:
        """Ring after `seconds` at the latest."""
        seconds = min(seconds, 3600)
        due = time.monotonic() + seconds
        if due < self._due:
            self._cancel()
            self._due = due
            self._timer = threading.Timer(
                seconds, self._scheduler.call_from_any_thread, (self._ring,)
            )
            self._timer.name, self._timer.daemon = "jsloop-alarm", True
            self._timer.start()

    def _ring(self) -> None:
        self._due = float("inf")
        self.rings += 1
        self._scheduler.wake()

    def _cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()
