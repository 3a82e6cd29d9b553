"""Threads that no `Hold` accounts for, and whether they are at work."""

from __future__ import annotations

import itertools
import math
import weakref

from jsloop.kernel import Scheduler, monotonic
from jsloop.program import ThreadWatch, is_pool_thread
from jsloop.virtual.idle_threads import waits_for_a_job


class BusyThreads:
    def __init__(self, scheduler: Scheduler, patience: float) -> None:
        self._patience = patience
        self._watch = scheduler.service(ThreadWatch)
        # When each thread stops counting. Those that are busy already do not work for this loop.
        busy = (each for each in self._watch.at_work() if not waits_for_a_job(each, False))
        self._ignored_from = weakref.WeakKeyDictionary(dict.fromkeys(busy, 0.0))

    def at_work(self) -> list[object]:
        now = monotonic()
        working: list[object] = []
        for thread in itertools.filterfalse(waits_for_a_job, self._watch.at_work()):
            if thread not in self._ignored_from:
                # A daemon that outlasts the patience is a server, and is not meant to end.
                is_server = thread.daemon and not is_pool_thread(thread)
                self._ignored_from[thread] = now + (self._patience if is_server else math.inf)
            if now < self._ignored_from[thread]:
                working.append(thread)
        return working
