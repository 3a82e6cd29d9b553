"""Threads that no `Hold` accounts for: which are at work, and which wait for their next job."""

import dis
import functools
import math
import queue
import sys
import time
import weakref
from collections.abc import Callable
from threading import Condition, Thread
from types import CodeType, FrameType

from jsloop.kernel import Scheduler, monotonic
from jsloop.program import ThreadWatch, is_pool_thread

WAKE_UP = 0.001  # seconds that a thread gets to show that it was woken, where nothing tells

_CALLING = ("PRECALL", "CALL")
_last_stirred: weakref.WeakKeyDictionary[Thread, tuple[bytes, float]]
_last_stirred = weakref.WeakKeyDictionary()


class BusyThreads:
    def __init__(self, scheduler: Scheduler, patience: float) -> None:
        self._patience = patience
        self._watch = scheduler.service(ThreadWatch)
        # When each thread stops counting. Those that are busy already do not work for this loop.
        busy = self._without_the_idle(is_asleep=lambda thread: True)
        self._ignored_from = weakref.WeakKeyDictionary(dict.fromkeys(busy, 0.0))

    def at_work(self) -> list[object]:
        now, busy = monotonic(), self._without_the_idle(_is_asleep)
        for thread in busy:
            # A daemon that outlasts the patience is a server, and is not meant to end.
            is_server = thread.daemon and not is_pool_thread(thread)
            self._ignored_from.setdefault(thread, now + (self._patience if is_server else math.inf))
        return [thread for thread in busy if now < self._ignored_from[thread]]

    def _without_the_idle(self, is_asleep: Callable[[Thread], bool]) -> list[Thread]:
        """An idle thread is in a queue's `get`, or waits for an event with no time limit."""
        busy, asleep = [], {}
        for thread, frame in self._watch.at_work().items():
            if (offset := frame.f_lasti) in _bare_gets(frame.f_code) and is_asleep(thread):
                asleep[thread] = (frame, offset)
            elif not _waits_to_be_notified(frame):
                busy.append(thread)
        # One may have gone on, and be asleep elsewhere.
        frames = sys._current_frames() if asleep else {}
        for thread, (frame, offset) in asleep.items():
            if frames.get(thread.ident or 0) is not frame or frame.f_lasti != offset:
                busy.append(thread)
        return busy


def _waits_to_be_notified(frame: FrameType) -> bool:
    """Whoever notifies takes the waiter off the list, so a job that is on its way shows at once."""
    if frame.f_code is not Condition.wait.__code__:
        return False
    variables, caller = frame.f_locals, frame.f_back
    is_in_get = caller is not None and caller.f_code is queue.Queue.get.__code__
    is_listed = variables.get("waiter") in variables["self"]._waiters
    return is_listed and (is_in_get or variables["timeout"] is None)


@functools.lru_cache(256)
def _bare_gets(code: CodeType) -> set[int]:
    """The offsets in its calls of `.get()`. That of a `SimpleQueue` has no frame to be seen in."""
    offsets: set[int] = set()
    start = None
    for each in dis.get_instructions(code):
        if start is not None and each.opname not in _CALLING:
            offsets.update(range(start + 1, each.offset))
            start = None
        if each.opname in ("LOAD_ATTR", "LOAD_METHOD") and each.argval == "get":
            start = each.offset
    return offsets


def _is_asleep(thread: Thread) -> bool:
    """One that only waits for the GIL sleeps too, but it stirs once in each switch interval."""
    if sys.platform != "linux":
        time.sleep(WAKE_UP)
        return True
    try:
        with open(f"/proc/self/task/{thread.native_id}/status", "rb", 0) as file:
            status = file.read()
    except OSError:  # it has ended
        return False
    switches, now = status.partition(b"voluntary_ctxt_switches")[2], monotonic()
    if b"State:\tS" not in status:
        _last_stirred.pop(thread, None)
        return False
    seen, since = _last_stirred.get(thread, (None, now))
    if switches != seen:
        _last_stirred[thread] = (switches, since := now)
    return now - since > 1.5 * sys.getswitchinterval()
