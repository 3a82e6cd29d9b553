"""Threads that no `Hold` accounts for, and whether they are at work."""

from __future__ import annotations

import math
import sys
import threading
import time
import weakref
from concurrent.futures.thread import _threads_queues
from typing import Any

from jsloop.core.threads import other_threads

HAND_OFF = 0.25  # seconds for a pool's thread to wake up and start on a job that it was given


class BareThreads:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        # For each pool: how many threads its own count is known to miss, or since when it is short.
        self._pools: weakref.WeakKeyDictionary[Any, tuple[int, float]] = weakref.WeakKeyDictionary()
        # When each thread stops counting. Those that are busy already do not work for this loop.
        earlier = (thread for thread in threading.enumerate() if not _waits_for_a_job(thread))
        self._ignored_from = weakref.WeakKeyDictionary(dict.fromkeys(earlier, 0.0))

    def at_work(self) -> list[object]:
        now = time.monotonic()
        working: list[object] = []
        for thread in other_threads():
            if thread not in self._ignored_from:
                # A daemon that outlasts the patience is a server, and is not meant to end.
                is_daemon = thread.daemon and thread not in _threads_queues
                self._ignored_from[thread] = now + (self._patience if is_daemon else math.inf)
            if now < self._ignored_from[thread] and self._is_busy(thread, now):
                working.append(thread)
        return working

    def _is_busy(self, thread: threading.Thread, now: float) -> bool:
        """Since Python 3.13 a job skips the queue, and at first only the pool's count shows it."""
        pool = _waits_for_a_job(thread)
        if pool is None:
            return True
        missing = len(pool._threads) - pool._idle_semaphore._value
        miscounted, since = self._pools.get(pool, (0, math.inf))
        if missing <= miscounted or now > since + HAND_OFF:
            self._pools[pool] = (max(missing, 0), math.inf)
            return False
        self._pools[pool] = (miscounted, min(since, now))
        return True


def _waits_for_a_job(thread: threading.Thread) -> Any:
    """The `ThreadPoolExecutor` in which this thread is idle, if any. There is no public way."""
    queue = _threads_queues.get(thread)
    if queue is None or not queue.empty():
        return None
    frame = sys._current_frames().get(thread.ident or 0)
    if frame is None or frame.f_code.co_name != "_worker" or frame.f_locals.get("work_item"):
        return None
    return frame.f_locals["executor_reference"]()
