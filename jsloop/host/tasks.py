"""asyncio tasks that take their first step at once, and are kept until they end."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Coroutine
from contextvars import Context
from typing import Any

_PUBLIC_METHODS = frozenset(dir(asyncio.Task))


class KeptTask:
    """Holds the current task for the length of a `with` block, as asyncio holds tasks weakly."""

    __slots__ = ("_cancel", "_scheduler", "_was_left_over", "task")

    def __init__(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        self._was_left_over = False
        self.task: Any = None

    @property
    def is_abandoned(self) -> bool:
        """Whether its cancellation is the end of the program, which JavaScript never hears of."""
        return bool(self._was_left_over or self._scheduler.is_closing)

    def __enter__(self) -> KeptTask:
        self.task = asyncio.current_task(self._scheduler.loop)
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


def start_task(loop: Any, coroutine: Any, context: Context) -> asyncio.Task[None]:
    """Make a task, through the loop's task factory, and run it up to its first pause."""
    if loop.get_task_factory() is None and loop.is_running():
        return asyncio.Task(coroutine, loop=loop, context=context, eager_start=True)
    # A task asks `call_soon` for its first step, which is caught here and taken at once.
    attributes, plain = vars(loop), loop.call_soon
    steps: list[tuple[Context, Any]] = []
    shadowed = attributes.get("call_soon")

    def catch_first_step(callback: Any, *args: Any, context: Any = None) -> Any:
        if not (steps or coroutine.cr_running or coroutine.cr_suspended) and stepped_task(callback):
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
    is_task = isinstance(owner, asyncio.Task)
    return owner if is_task and getattr(callback, "__name__", "") not in _PUBLIC_METHODS else None


def is_unstarted(coroutine: Any) -> bool:
    return inspect.iscoroutine(coroutine) and inspect.getcoroutinestate(coroutine) == "CORO_CREATED"
