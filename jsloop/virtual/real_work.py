"""Threads, files, requests, subprocesses and worker calls: what virtual time cannot skip.

Time stands still while any is in flight. But the work may itself be waiting for a timer, so
after the clock's patience time runs on, at the real rate. A timeout therefore never beats work
that it would not have beaten on the real clock. All times here are real seconds.
"""

from __future__ import annotations

import logging
import threading
from _thread import _count as count_threads  # as `threading.active_count`, without its lock

from jsloop.host import host_of
from jsloop.kernel import SECOND, Hold, Scheduler, monotonic, place_at
from jsloop.program import ThreadWatch, WakeUpTimer
from jsloop.virtual.threads import BusyThreads

THREAD_CHECK = 0.005  # a thread does not say when it ends
LONGEST_FREEZE = 5  # in patiences: new work renews the patience, but a polling loop is endless
STALL_CHECKS = 10  # in one patience

_log = logging.getLogger("jsloop")


class RealWork:
    def __init__(self, scheduler: Scheduler, patience: float) -> None:
        self._scheduler = scheduler
        self._host = host_of(scheduler)
        self._patience = patience
        self._freeze: _Freeze | None = None
        self._threads = BusyThreads(scheduler, patience)
        self._watches_threads = False
        self._stalled_for = self._last_look = 0.0
        self._rings = 0
        self._has_warned = False

    def lets_time_pass(self, due: int, duration: int) -> bool:
        """Whether time may move by `duration`, to `due`. If not, the loop is woken when it may."""
        if not (count_threads() or self._scheduler.in_flight or self._host.watches_io):
            self._freeze = None
            return not self._host.is_busy()
        remaining = self.wait_before(due, duration)
        if remaining > 0:
            check = THREAD_CHECK if self._watches_threads else remaining
            self._scheduler.service(WakeUpTimer).set(min(remaining, check))
            return False
        # A thread may have called in, and ended, since the scheduler last looked.
        return not self._host.is_busy()

    def wait_before(self, due: int, duration: int) -> float:
        work = self.newest()
        if not work:
            self._freeze = None
            return 0
        if self._freeze is None:
            self._freeze = _Freeze(self._patience)
        remaining = self._freeze.remaining(work, due, duration / SECOND)
        if not self._has_warned and self._freeze.has_thawed():
            self._has_warned = True
            _log.warning(
                "virtual time runs at the real rate, as it has waited %g ms for %s",
                self._patience * 1000,
                " and ".join(map(_describe, work)),
            )
        return remaining

    def has_stalled(self) -> bool:
        """Whether a program whose clock stands still has waited in vain for anything real."""
        scheduler = self._scheduler
        if self.newest():
            allowed = self._patience * LONGEST_FREEZE
        elif self._host.watches_io or scheduler.holds or scheduler.service(ThreadWatch).at_work():
            allowed = self._patience
        else:
            return not self._host.is_busy()
        alarm, now = scheduler.service(WakeUpTimer), monotonic()
        step = self._patience / STALL_CHECKS
        if alarm.rings == self._rings:  # so something else woke the loop: a sign of life
            self._stalled_for = 0
        else:  # at most a step, or one long callback would pass for a stall
            self._stalled_for += min(step, now - self._last_look)
        self._rings, self._last_look = alarm.rings, now
        alarm.set(step)
        return self._stalled_for >= allowed

    def newest(self) -> list[object]:
        """Enough of what is in flight to tell whether any of it is new."""
        scheduler = self._scheduler
        work = self._threads.at_work() if count_threads() else []
        self._watches_threads = bool(work)
        if scheduler.in_flight:
            work.append(next(reversed(scheduler.in_flight)))
        elif self._host.watches_io and self._host.connections.runs_subprocess():
            work.append("subprocess")
        return work


def _describe(work: object) -> str:
    if isinstance(work, threading.Thread):
        return f"the thread {work.name}"
    if isinstance(work, Hold):
        return f"the {work.kind} from {place_at(*work.origin)}"
    return f"a {work}"


class _Freeze:
    """One unbroken stretch of real work."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._thaw = monotonic()
        self._latest_thaw = self._thaw + patience * LONGEST_FREEZE
        self._seen: set[object] = set()
        self._awaited_since: dict[int, float] = {}

    def has_thawed(self) -> bool:
        return self._patience > 0 and self._thaw <= monotonic()

    def remaining(self, work: list[object], due: int, duration: float) -> float:
        now = monotonic()
        if now < self._latest_thaw and not self._seen.issuperset(work):
            self._seen.update(work)
            self._thaw = min(now + self._patience, self._latest_thaw)
        if not duration:
            return self._thaw - now
        # Counted for each due time, so that a new timer gains nothing from the wait before it.
        since = self._awaited_since.setdefault(due, now)
        remaining = max(self._thaw, since) + duration - now
        if remaining <= 0:
            self._awaited_since.clear()
        return remaining
