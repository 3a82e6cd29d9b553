"""A timeout has to leave a promise free, also where asyncio has wrapped it.

jsloop's own work stops when its promise is freed. But asyncio's wrappers have the promise in a
variable, and their frames live on in the traceback of a `TimeoutError`.
"""

from __future__ import annotations

import asyncio
import gc
import traceback
import weakref
from functools import partial
from types import FrameType
from typing import Any

from jsloop.kernel import BasePromise, Detached, Job, Scheduler, abandon_unawaited, owner_of

TASK_WRAPPER = "_wrap_awaitable"  # the coroutine in which `ensure_future` awaits a promise


def note_timeout(scheduler: Scheduler, promise: BasePromise, error: BaseException) -> None:
    """`error` has just ended a wait for jsloop's own work."""
    scheduler.service(_timed_out).add(promise)
    # Once the task's step is over, so are the wrappers. The hooks do not hear of this job.
    scheduler.microtasks.push(Job("timeout", _clear_wrappers, (error,)))
    scheduler.replan()


def watch_wrapper(scheduler: Scheduler, task: asyncio.Task[Any], wrapper: Any) -> None:
    """A task that is cancelled before it starts, as by `wait_for(promise, 0)`, awaits nothing."""
    frame = wrapper.cr_frame
    for each in gc.get_referents(wrapper):  # `f_locals` would keep a copy that nothing clears
        if isinstance(each, BasePromise) and each._scheduler is scheduler:
            task.add_done_callback(partial(_on_wrapper_done, scheduler, each, frame))


def has_timed_out_work(scheduler: Scheduler) -> bool:
    """Whether any work goes on only because something still holds its promise."""
    promises = scheduler.service(_timed_out)
    while promises:
        promise = promises.pop()
        if isinstance(promise._work, Detached) and not promise._reactions:
            promises.add(promise)
            return True
    return False


def _timed_out(scheduler: Scheduler) -> weakref.WeakSet[BasePromise]:
    return weakref.WeakSet()


def _clear_wrappers(error: BaseException) -> None:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in reversed(frames):
        if owner_of(frame) != "jsloop":
            if owner_of(frame) == "loop" and frame.f_code.co_name in (TASK_WRAPPER, "wait_for"):
                frame.clear()
            return


def _on_wrapper_done(
    scheduler: Scheduler, promise: BasePromise, frame: FrameType, task: asyncio.Task[Any]
) -> None:
    if task.cancelled():
        frame.clear()
        abandon_unawaited(promise)
        if promise._work is not None:
            scheduler.service(_timed_out).add(promise)
