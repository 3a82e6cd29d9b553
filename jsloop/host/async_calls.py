"""Async functions: real asyncio tasks that take their first step at once, and give a promise.

`asyncio.timeout`, `TaskGroup` and anyio all work on the current task, so an async function
needs one of its own even before its first `await`.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Coroutine
from contextvars import Context, copy_context
from typing import Any, ParamSpec, TypeVar

from jsloop.host.current import current
from jsloop.host.promise import Promise, deferred_promise
from jsloop.host.tasks import KeptTask, start_task
from jsloop.kernel import (
    Deferred,
    Job,
    Scheduler,
    UnexpectedCancellation,
    is_async,
    note_origin,
    reason_of,
)

P = ParamSpec("P")
T = TypeVar("T")


def async_function(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Promise[T]]:
    """Make an `async def` JavaScript's: a call runs to the first `await` and gives a promise."""
    if not is_async(function):
        raise TypeError(f"@async_function goes on an `async def`, and {function!r} is not one")

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Promise[T]:
        # This is copied to a worker with `function`, so it may name only what can be imported.
        return start_async_call(current(), function(*args, **kwargs), copy_context(), None)

    return call


def start_async_call(
    scheduler: Scheduler, coroutine: Coroutine[Any, Any, T], context: Context, origin: Job | None
) -> Promise[T]:
    promise, deferred = deferred_promise(scheduler, "async function")
    task = start_task(
        scheduler.loop, _drive(scheduler, coroutine, deferred, origin), context.copy()
    )
    if task.done():
        task.result()  # raises only if the stack was too full even to reject the promise
    else:
        promise._producer = task
    return promise


async def _drive(
    scheduler: Scheduler, coroutine: Coroutine[Any, Any, Any], deferred: Deferred, origin: Any
) -> None:
    with KeptTask(scheduler) as kept:
        try:
            result = await coroutine
        except GeneratorExit:
            raise
        except asyncio.CancelledError as error:
            if not kept.is_abandoned:
                deferred.reject(error if kept.task.cancelling() else _unexpected(error))
        except BaseException as error:
            if origin is not None:
                note_origin(error, origin.api, origin.place)
            deferred.reject(reason_of(error))
        else:
            deferred.resolve(result)


def _unexpected(error: asyncio.CancelledError) -> BaseException:
    if type(error) is UnexpectedCancellation:
        return error
    unexpected = UnexpectedCancellation(*error.args).with_traceback(error.__traceback__)
    unexpected.add_note("This async function was not cancelled, but something that it awaited was.")
    return unexpected
