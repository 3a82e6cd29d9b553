"""Whether a promise may yet be settled by something that keeps no program alive."""

from __future__ import annotations

import asyncio
import gc
import sys
import traceback

from jsloop.core.clock import NEVER
from jsloop.core.scheduler import Scheduler
from jsloop.core.threads import THREAD_CHECK, RealAlarm, other_threads
from jsloop.promises.cell import Cell, Resolver


class Hope:
    """Lies in another thread, or in an unref'd timer such as that of `AbortSignal.timeout`."""

    def __init__(self, scheduler: Scheduler, in_timers: bool = True) -> None:
        self._scheduler = scheduler
        self._in_timers = in_timers
        self._in_threads = False

    def is_known(self) -> bool:
        if self._in_timers and self._scheduler.timers.next_due() != NEVER:
            return True
        if not (self._in_threads and other_threads()):
            return False
        self._scheduler.service(RealAlarm).set(THREAD_CHECK)
        return True

    def is_found(self) -> bool:
        """The last resort, as it may go through every object."""
        if not (self._in_threads or self.is_known()) and other_threads():
            self._in_threads = _a_promise_may_be_resolved()
        # In this order: a thread may hand over its last result while we look at the threads.
        return self.is_known() or self._scheduler.host_busy


def _a_promise_may_be_resolved() -> bool:
    """Whether any `resolve` has yet to be called, or is being called in another thread."""
    if any(map(_is_open_to_threads, gc.get_objects())):
        return True
    stacks = map(traceback.walk_stack, sys._current_frames().values())
    return any(frame.f_code is Resolver.resolve.__code__ for stack in stacks for frame, _ in stack)


def _is_open_to_threads(each: object) -> bool:
    """A `resolve` that is unused, or a promise that follows a bare future."""
    if type(each) is Resolver:
        return hasattr(each, "promise")
    return issubclass(type(each), Cell) and type(getattr(each, "_source", None)) is asyncio.Future
