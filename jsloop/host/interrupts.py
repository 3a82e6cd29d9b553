"""Ctrl-C under `asyncio.Runner`, whose handler only cancels the main task.

A cancellation is never delivered while an endless chain of microtasks holds the loop, so a
checkpoint that outlasts the signal by a moment is ended with `KeyboardInterrupt`.
"""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from jsloop.kernel import Job, JobQueue, Scheduler, monotonic

GRACE = 0.1  # seconds


@contextmanager
def interruptible_checkpoints(scheduler: Scheduler) -> Iterator[None]:
    runners_handler = _runners_handler()
    if runners_handler is None:
        yield
        return

    def on_interrupt(number: int, frame: FrameType | None) -> None:
        runners_handler(number, frame)
        for queue in (scheduler.ticks, scheduler.microtasks):
            queue.jobs.append(_Interrupter(queue))

    signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is on_interrupt:
            signal.signal(signal.SIGINT, runners_handler)


def only_interrupts(handler: object) -> bool:
    """Whether this handler of a signal is the one above, which settles no promise."""
    return getattr(handler, "__module__", None) == __name__


def _runners_handler() -> Any:
    if threading.current_thread() is not threading.main_thread():
        return None
    handler = signal.getsignal(signal.SIGINT)
    owner = getattr(getattr(handler, "func", None), "__self__", None)
    return handler if isinstance(owner, asyncio.Runner) else None


class _Interrupter(Job):
    """Stays at the back of a queue for as long as anything else is in it."""

    def __init__(self, queue: JobQueue) -> None:
        super().__init__("interrupt", None, ())
        self._queue = queue
        self._deadline: float | None = None

    def run(self) -> None:
        if self._deadline is None:
            self._deadline = monotonic() + GRACE
        elif monotonic() > self._deadline:
            raise KeyboardInterrupt
        if self._queue.jobs:
            self._queue.jobs.append(self)
