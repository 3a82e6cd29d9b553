"""Finding the scheduler of the loop that is running."""

from __future__ import annotations

import asyncio
from typing import Any

from jsloop.kernel import Clock, NoRunningLoopError, Scheduler, find_mode, running


def current() -> Scheduler:
    """The running loop's scheduler, ready to be given work."""
    scheduler: Scheduler | None = running.scheduler
    if scheduler is None:
        scheduler = peek()
        scheduler.host.wake()
    return scheduler


def peek() -> Scheduler:
    """The running loop's scheduler, for a caller that will queue nothing."""
    scheduler = scheduler_if_any()
    if scheduler is None:
        raise NoRunningLoopError
    return scheduler


def scheduler_if_any() -> Scheduler | None:
    scheduler: Scheduler | None = running.scheduler
    if scheduler is None and (loop := asyncio._get_running_loop()) is not None:
        return scheduler_of(loop)
    return scheduler


def scheduler_of(loop: Any) -> Scheduler:
    """The scheduler of any loop. One that is not ours gets a guest, which it then owns."""
    if not hasattr(loop, "jsloop_scheduler"):
        from jsloop.host.adapter import AsyncioHost  # which is built on this module

        loop.jsloop_scheduler = AsyncioHost(loop, loop, find_mode("node"), Clock()).scheduler
        loop.jsloop_scheduler.notes_origins = loop.get_debug()
    scheduler: Scheduler = loop.jsloop_scheduler
    return scheduler
