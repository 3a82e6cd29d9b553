"""The kernel's `Host`: the pump, and all that the kernel needs of asyncio's tasks and futures."""

from __future__ import annotations

import asyncio
import gc
from collections import deque
from collections.abc import Coroutine, Sequence
from contextvars import Context
from typing import Any

from jsloop.host.async_calls import start_async_call
from jsloop.host.connections import Connections
from jsloop.host.futures import follow_future
from jsloop.host.pump import Pump
from jsloop.host.tasks import is_unstarted, stepped_task
from jsloop.kernel import Clock, Job, Mode, Scheduler


class AsyncioHost(Pump):
    def __init__(self, loop: Any, bare: Any, mode: Mode, clock: Clock) -> None:
        Pump.__init__(self, loop, bare, ())
        self.ended_by: BaseException | None = None
        self.notes_origins = False  # even outside debug mode
        self.connections = Connections(self)
        self.scheduler = Scheduler(self, mode, clock)

    def start_coroutine(
        self, coroutine: Coroutine[Any, Any, Any], context: Context, origin: Job | None = None
    ) -> Any:
        return start_async_call(self.scheduler, coroutine, context, origin)

    def follow_future(self, promise: Any, future: Any) -> None:
        follow_future(self.scheduler, promise, future)

    def task_of(self, job: Job | None) -> asyncio.Task[Any] | None:
        stepped = None if job is None else stepped_task(job.callback)
        is_here = asyncio._get_running_loop() is self.loop
        return stepped or (asyncio.current_task() if is_here else None)

    def has_new_tasks(self) -> bool:
        return any(is_unstarted(task.get_coro()) for task in asyncio.all_tasks(self.loop))

    def find_host_queue(self) -> Sequence[object]:
        """The host's ready callbacks, or nothing for a loop that keeps them out of sight."""
        if isinstance(self.loop, asyncio.BaseEventLoop):
            return self.loop._ready  # type: ignore[attr-defined,no-any-return]
        # uvloop has no name for its queue, so it is found as the one that a new callback lands in.
        probe = self.bare.call_soon(bool)
        queues = (each for each in gc.get_referents(self.loop) if type(each) is deque)
        return next((queue for queue in queues if probe in queue), ())


def host_of(scheduler: Scheduler) -> AsyncioHost:
    host: Any = scheduler.host
    return host  # type: ignore[no-any-return]
