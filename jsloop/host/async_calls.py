"""Async functions: real asyncio tasks that take their first step at once, and give a promise.

`asyncio.timeout`, `TaskGroup` and anyio all work on the current task, so an async function
needs one of its own even before its first `await`.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import sys
from collections.abc import Callable, Coroutine
from contextvars import Context, copy_context
from typing import Any, ParamSpec, TypeVar

from jsloop.host.current import current
from jsloop.host.promise import Promise, deferred_promise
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


class KeptTask:
    """Holds the current task for the length of a `with` block, as asyncio holds tasks weakly."""

    __slots__ = ("_cancel", "_scheduler", "_was_left_over", "task")

    task: Any

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._was_left_over = False

    @property
    def is_abandoned(self) -> bool:
        """Whether its cancellation is the end of the program, which JavaScript never hears of."""
        return bool(self._was_left_over or self._scheduler.is_closing)

    def __enter__(self) -> KeptTask:
        self.task = asyncio.current_task()
        self.task._log_destroy_pending = False  # it may never end, and that is normal here
        self._cancel, self.task.cancel = self.task.cancel, self._note_cancel
        self._scheduler.host.async_calls.add(self.task)
        return self

    def __exit__(self, *_: object) -> None:
        self._scheduler.host.async_calls.discard(self.task)
        del self.task.cancel
        self.task = self._cancel = None  # a traceback holds this, and need not hold the task

    def _note_cancel(self, msg: Any = None) -> Any:
        # Runners cancel what is left once the loop has stopped.
        self._was_left_over |= not self._scheduler.loop.is_running()
        return self._cancel(msg)


def start_task(
    loop: Any, coroutine: Coroutine[Any, Any, None], context: Context
) -> asyncio.Task[None]:
    """Make a task, through the loop's task factory, and run it up to its first pause."""
    if sys.version_info >= (3, 12) and loop.get_task_factory() is None and loop.is_running():
        return asyncio.Task(coroutine, loop=loop, context=context, eager_start=True)
    # A task asks `call_soon` for its first step, which is caught here and taken at once.
    attributes, plain = vars(loop), loop.call_soon
    steps: list[tuple[Context, Any]] = []
    shadowed = attributes.get("call_soon")

    def catch_first_step(callback: Any, *args: Any, context: Any = None) -> Any:
        if not steps and stepped_task(callback) and is_unstarted(coroutine):
            return steps.append((context, callback))
        return plain(callback, *args, context=context)

    attributes["call_soon"] = catch_first_step
    try:
        task: asyncio.Task[None] = _create_task(loop, coroutine, context)
    finally:
        del attributes["call_soon"]
        if shadowed is not None:
            attributes["call_soon"] = shadowed
    for own_context, step in steps:  # none if the factory has started it
        caller = asyncio.current_task(loop)
        if caller is not None:
            asyncio._leave_task(loop, caller)
        try:
            own_context.run(step)
        finally:
            if caller is not None:
                asyncio._enter_task(loop, caller)
    return task


def _create_task(loop: Any, coroutine: Coroutine[Any, Any, None], context: Context) -> Any:
    if loop.get_task_factory() is None:
        return asyncio.Task(coroutine, loop=loop, context=context)
    return context.run(loop.create_task, coroutine)  # not every factory takes a context


def stepped_task(callback: object) -> asyncio.Task[Any] | None:
    """The task that a callback would start or resume. Those are all but its public methods."""
    owner = getattr(callback, "__self__", None)
    if isinstance(owner, asyncio.Task) and not hasattr(
        asyncio.Task, getattr(callback, "__name__", "")
    ):
        return owner
    return None


def is_unstarted(coroutine: Any) -> bool:
    if inspect.isgenerator(coroutine):  # which Python 3.11 wraps an awaitable in
        return inspect.getgeneratorstate(coroutine) == "GEN_CREATED"
    return inspect.iscoroutine(coroutine) and inspect.getcoroutinestate(coroutine) == "CORO_CREATED"
