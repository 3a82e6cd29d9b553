"""Running a loop while another, such as a notebook's or a worker's, stands still."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from jsloop.kernel import running


@contextmanager
def outside_any_loop() -> Iterator[None]:
    """Set this thread's running loop aside, if it has one."""
    loop = asyncio._get_running_loop()
    if loop is None:
        yield
        return
    task, scheduler = asyncio.current_task(), running.scheduler
    if task is not None:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    running.scheduler = None
    try:
        yield
    finally:
        running.scheduler = scheduler
        asyncio._set_running_loop(loop)
        if task is not None:
            asyncio._enter_task(loop, task)
