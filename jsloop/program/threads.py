"""Other threads: which of them a program has started, which are at work, and waiting for them."""

import asyncio
import functools
import sys
import threading
import weakref
from concurrent.futures import thread as thread_pools
from types import FrameType
from typing import Any

from jsloop.kernel import Scheduler, monotonic

THREAD_CHECK = 0.02  # seconds between looks at the threads, which do not say when they end
HAND_OFF = 0.25  # seconds for a pool's thread to wake up and start on a job that it was given

# Each keeps a table of the threads that manage its process pools.
_PROCESS_POOLS = (
    "concurrent.futures.process",
    "loky.process_executor",
    "joblib.externals.loky.process_executor",
)
# The threads of a program, by each one of them: its threads' threads are its own too.
_families: weakref.WeakKeyDictionary[threading.Thread, weakref.WeakSet[threading.Thread]]
_families = weakref.WeakKeyDictionary()
accounted_for: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


class OwnThread(threading.Thread):
    """A thread of jsloop's. It acts only on work that is accounted for, so nobody waits for it."""

    def start(self) -> None:
        accounted_for.add(self)
        super().start()


def other_threads() -> dict[threading.Thread, FrameType]:
    """The threads that might call into this one's loop unannounced, and where each one is."""
    if threading.active_count() == 1:
        return {}
    this, frames = threading.current_thread(), sys._current_frames()
    return {
        thread: frames[thread.ident]
        for thread in threading.enumerate()
        if thread is not this and thread.ident in frames and thread not in accounted_for
    }


def is_pool_thread(thread: threading.Thread) -> bool:
    return thread in thread_pools._threads_queues


class ThreadWatch:
    """One loop's view of the other threads."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.started: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
        # For each pool: how many threads its own count is known to miss, or since when it is short.
        self._pools: weakref.WeakKeyDictionary[Any, tuple[int, float]] = weakref.WeakKeyDictionary()
        _note_who_starts_threads()

    def adopt_resting(self) -> None:
        """A pool's thread that rests now may get its next job from this program."""
        self.started.update(other_threads().keys() - self.at_work().keys())

    def at_work(self) -> dict[threading.Thread, FrameType]:
        """All other threads, except those of a pool that wait for a job."""
        # The queues come first. A job that has left one then shows in its thread's frame.
        with_jobs = {it for it in threading.enumerate() if _has_job_in_queue(it)}
        return {
            thread: frame
            for thread, frame in other_threads().items()
            if thread in with_jobs or self._is_at_work(thread, frame)
        }

    def keeping_alive(self) -> list[threading.Thread]:
        """Those at work that the program has started, and that are no daemons."""
        return [thread for thread in self.at_work() if thread in self.started and not thread.daemon]

    def _is_at_work(self, thread: Any, frame: FrameType) -> bool:
        if getattr(getattr(thread, "_target", None), "__qualname__", "") == "Queue._feed":
            return False  # multiprocessing's, which only writes to a pipe
        for name in _PROCESS_POOLS:
            if thread in getattr(sys.modules.get(name), "_threads_wakeups", ()):
                return bool(thread.pending_work_items)
        pool = _pool_that_rests(thread, frame)
        if pool is None:
            return True
        # A job may skip the queue, and at first only the pool's count shows it.
        now, missing = monotonic(), len(pool._threads) - pool._idle_semaphore._value
        miscounted, since = self._pools.get(pool, (0, float("inf")))
        if missing <= miscounted or now > since + HAND_OFF:
            self._pools[pool] = (max(missing, 0), float("inf"))
            return False
        self._pools[pool] = (miscounted, min(since, now))
        return True


def _has_job_in_queue(thread: threading.Thread) -> bool:
    queue = thread_pools._threads_queues.get(thread)
    return queue is not None and not queue.empty()


def _pool_that_rests(thread: Any, frame: FrameType) -> Any:
    """The `ThreadPoolExecutor` in which this thread waits for a job. There is no public way."""
    arguments = getattr(thread, "_args", None)  # gone once the thread has ended
    return arguments[0]() if arguments and frame.f_code is thread_pools._worker.__code__ else None


@functools.cache
def _note_who_starts_threads() -> None:
    """Python keeps no record of a thread's parent, and has no hook for that but the method."""
    plain_start = threading.Thread.start

    @functools.wraps(plain_start)
    def start(thread: threading.Thread) -> None:
        scheduler = getattr(asyncio._get_running_loop(), "jsloop_scheduler", None)
        if scheduler is not None:
            family = scheduler.service(ThreadWatch).started
        else:
            family = _families.get(threading.current_thread())
        if family is not None:
            family.add(thread)
            _families[thread] = family
        plain_start(thread)

    threading.Thread.start = start  # type: ignore[method-assign,assignment]


class WakeUpTimer:
    """Makes the loop look around again, in real time. The host's timers may be on virtual time."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._timer: _Timer | None = None
        self._due = float("inf")
        self.rings = 0
        scheduler.closers.append(self._cancel)

    def set(self, seconds: float) -> None:
        """Ring after `seconds` at the latest."""
        seconds = min(seconds, 3600)
        due = monotonic() + seconds
        if due < self._due:
            self._cancel()
            self._due = due
            self._timer = _Timer(seconds, self._scheduler.call_from_any_thread, (self._ring,))
            self._timer.name, self._timer.daemon = "jsloop-wake-up", True
            self._timer.start()

    def _ring(self) -> None:
        self._due = float("inf")
        self.rings += 1

    def _cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            if self._timer.is_alive():  # Ctrl-C may have cut its start short
                self._timer.join()


class _Timer(threading.Timer, OwnThread):
    pass
