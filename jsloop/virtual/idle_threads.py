"""Telling a thread that waits for its next job from one that is at work."""

from __future__ import annotations

import dis
import functools
import queue
import sys
import threading
import time
import weakref
from types import CodeType, FrameType

from jsloop.kernel import monotonic, thread_frames

WAKE_UP = 0.001  # seconds that a thread gets to show that it was woken, where nothing tells

_CALLING = ("PRECALL", "CALL")
_last_stirred: weakref.WeakKeyDictionary[threading.Thread, tuple[bytes, float]]
_last_stirred = weakref.WeakKeyDictionary()


def waits_for_a_job(thread: threading.Thread, is_proved: bool = True) -> bool:
    """In a queue's `get`, or without a time limit on an event or a condition."""
    frame = thread_frames().get(thread.ident or 0)
    if frame is None:
        return False
    if frame.f_code is threading.Condition.wait.__code__:
        return _waits_to_be_notified(frame)
    offset = frame.f_lasti
    if offset not in _bare_gets(frame.f_code) or (is_proved and not _is_asleep(thread)):
        return False
    return thread_frames().get(thread.ident or 0) is frame and frame.f_lasti == offset


def _waits_to_be_notified(frame: FrameType) -> bool:
    """Whoever notifies takes the waiter off the list, so a job that is on its way shows at once."""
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


def _is_asleep(thread: threading.Thread) -> bool:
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
