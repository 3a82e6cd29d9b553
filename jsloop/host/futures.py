"""A promise that follows a future, of this loop, of another loop, or of `concurrent.futures`."""

from __future__ import annotations

import asyncio
import functools
from typing import Any

from jsloop.kernel import BasePromise, Deferred, Hold, RejectionError, Scheduler


def follow_future(scheduler: Scheduler, promise: BasePromise, future: Any) -> None:
    take_outcome = functools.partial(_take_outcome, scheduler, Deferred(promise))
    if future.done():
        take_outcome(future)
    elif isinstance(future, asyncio.Future) and future.get_loop() is scheduler.loop:
        promise._producer = future  # a task is kept by whoever waits for it
        if _stands_for_a_thread(future):
            future.add_done_callback(Hold(scheduler, "future").release)
        future.add_done_callback(take_outcome)
    else:
        hold = Hold(scheduler, "future", in_flight=True)

        def arrive(done: Any) -> None:
            hold.release()
            take_outcome(done)

        on_done = functools.partial(scheduler.call_from_any_thread, arrive)
        if isinstance(future, asyncio.Future):
            future.get_loop().call_soon_threadsafe(future.add_done_callback, on_done)
        else:
            scheduler.clock.when_done(future, on_done, hold)


def _take_outcome(scheduler: Scheduler, deferred: Deferred, future: Any) -> None:
    if future.cancelled():
        if not scheduler.is_closing:
            deferred.reject(asyncio.CancelledError())
    elif (error := future.exception()) is not None:
        deferred.reject(error.reason if type(error) is RejectionError else error)
    else:
        deferred.resolve(future.result())


def _stands_for_a_thread(future: Any) -> bool:
    """Whether it is from `wrap_future`, the only user of a callback from `asyncio.futures`."""
    if type(future) is not asyncio.Future or not (callbacks := future._callbacks):
        return False
    return getattr(callbacks[0][0], "__globals__", None) is vars(asyncio.futures)
