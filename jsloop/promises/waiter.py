"""How an asyncio task awaits a promise and still resumes in a microtask.

A task accepts anything that looks like a future. This one wakes it from the microtask queue,
not through `call_soon`, and cancelling it leaves the promise alone.
"""

from __future__ import annotations

import asyncio
from typing import Any

from jsloop.core.callbacks import Callback
from jsloop.core.scheduler import Scheduler
from jsloop.promises.cell import PENDING, Cell


class NoLoop:
    """Stands in for a loop where asyncio's constructors only look at one."""

    def get_debug(self) -> bool:
        return False


# A task asks its waker for a result. A real future answers that without running Python code.
_DONE: asyncio.Future[None] = asyncio.Future(loop=NoLoop())  # type: ignore[arg-type]
_DONE.set_result(None)


class Waiter:
    __slots__ = (
        "_asyncio_future_blocking", "_loop", "_source", "context", "promise", "scheduler", "wake",
    )  # fmt: skip

    _asyncio_future_blocking: bool
    _loop: asyncio.AbstractEventLoop
    _source: Any
    promise: Cell
    scheduler: Scheduler
    wake: Callback | None
    context: Any

    def add_done_callback(self, wake: Callback, *, context: Any = None) -> None:
        scheduler = self.scheduler
        watch = scheduler.watch_asyncio
        self.wake = wake
        self.context = context if watch is None else watch("await", wake, context)
        self.promise._subscribe(self, scheduler)

    def cancel(self, msg: Any = None) -> bool:
        wake = self.wake
        if wake is None:
            return False
        self.wake = None
        self.promise._abandon(self)
        cancelled = self._loop.create_future()
        cancelled.cancel(msg)
        context = getattr(self.context, "context", self.context)
        self._loop.call_soon(wake, cancelled, context=context)
        return True

    def done(self) -> bool:
        return self.wake is None

    def _react(self) -> None:
        wake = self.wake
        if wake is not None:
            self.wake = None
            self.context.run(wake, _DONE)

    def __repr__(self) -> str:
        return repr(self.promise)


def park(promise: Cell, scheduler: Scheduler) -> asyncio.Task[Any] | None:
    """Leave the current task to the promise, so that it goes quietly if the promise does.

    Returns the task if the scheduler was holding it, and has to again once it wakes.
    """
    assert promise._state == PENDING
    task = asyncio.current_task(scheduler.loop)
    if task is not None:
        task._log_destroy_pending = False  # type: ignore[attr-defined]
    if task not in scheduler.async_calls:
        return None
    scheduler.async_calls.remove(task)
    return task
