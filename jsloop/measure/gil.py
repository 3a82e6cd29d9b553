"""Which other thread has kept the loop waiting for the GIL.

Python does not say who holds it, and nothing can look while a C call does. But the first look
afterwards finds the holder still on its line, since it now waits for the GIL itself. Linux tells
it from the other threads by their processor time. Elsewhere it has to be the only one at work.
"""

import sys
import threading
import time
from threading import Thread
from types import FrameType

from jsloop.kernel import MILLISECOND, SECOND, monotonic_ns
from jsloop.program import OwnThread

if sys.platform == "linux":
    import resource

LEAST_WORK = MILLISECOND  # of processor time; waiting for the GIL takes a little too
TIME_TO_STOP = MILLISECOND // 5  # for a thread that has just handed over the GIL
MARKS_APART = 1000  # times as long as one takes, so that a thousand threads cost no more than ten
_WAITING_ROOMS = frozenset({"threading", "queue", "selectors", "concurrent.futures.thread"})


class GilWatch:
    """Made on the loop's thread. That thread and the monitor's both look, one at a time."""

    def __init__(self) -> None:
        self._loop_thread = threading.current_thread()
        self._times = _processor_times()
        self._next_mark = 0
        self._sleeps: dict[int, int | None] = {}  # of each thread that looks

    def mark(self) -> None:
        """All is well, so what the threads have done up to now is not held against them."""
        self.note_wake_up()
        if (now := monotonic_ns()) >= self._next_mark:
            self._times = _processor_times()
            self._next_mark = now + MARKS_APART * (monotonic_ns() - now)
        elif (own := _processor_time(self._loop_thread)) is not None:
            self._times[self._loop_thread] = own

    def note_wake_up(self) -> None:
        self._sleeps[threading.get_ident()] = _count_sleeps()

    def holder(self, frames: dict[int, FrameType], gap: int, is_loop_free: bool) -> Thread | None:
        """The thread to blame for the last `gap` ns. A free loop is outside any callback."""
        before, self._times = self._times, _processor_times()
        used = {thread: now - before.get(thread, 0) for thread, now in self._times.items()}
        own = used.get(self._loop_thread)
        # A callback that used no time at all is blocked in a call of its own.
        if not self._has_waited(gap) or (own == 0 and not is_loop_free):
            return None
        suspects = [
            thread
            for thread in threading.enumerate()
            if thread is not self._loop_thread
            and not isinstance(thread, OwnThread)
            and used.get(thread) != 0
            and not _is_running(thread, self._times.get(thread))
        ]
        busiest = max(suspects, key=lambda thread: used.get(thread, 0), default=None)
        if busiest is not None and used.get(busiest, 0) > max(own or 0, LEAST_WORK):
            return busiest
        at_work = [thread for thread in suspects if is_at_work(frames.get(thread.ident or 0))]
        was_idle = is_loop_free and (own or 0) < gap / 2
        return at_work[0] if was_idle and len(at_work) == 1 else None

    def _has_waited(self, gap: int) -> bool:
        """A thread that waits for the GIL wakes again and again. One of a stopped process not."""
        before, now = self._sleeps.get(threading.get_ident()), _count_sleeps()
        self.note_wake_up()
        if before is None or now is None:
            return True
        return now - before >= max(2, gap / SECOND / sys.getswitchinterval() / 5)


def is_at_work(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_globals.get("__name__") not in _WAITING_ROOMS


def _is_running(thread: Thread, used: int | None) -> bool:
    """Whether it goes on while we have the GIL, as C code does that has let go of it."""
    end = monotonic_ns() + TIME_TO_STOP
    while used != (used := _processor_time(thread)):
        if monotonic_ns() > end:
            return True
    return False


def _processor_times() -> dict[Thread, int]:
    times = ((thread, _processor_time(thread)) for thread in threading.enumerate())
    return {thread: used for thread, used in times if used is not None}


def _processor_time(thread: Thread) -> int | None:
    if sys.platform != "linux" or thread.native_id is None:
        return None
    try:
        # What `pthread_getcpuclockid` gives, without its crash if the thread has just ended.
        return time.clock_gettime_ns(~thread.native_id << 3 | 6)
    except OSError:
        return None


def _count_sleeps() -> int | None:
    if sys.platform != "linux":
        return None
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
