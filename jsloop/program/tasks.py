"""What asyncio's tasks are waiting for. asyncio has no public way to ask."""

import asyncio
from collections.abc import Iterator
from typing import Any

from jsloop.host import Waiter
from jsloop.kernel import Place, owner_of, place_of


def waiting_tasks(loop: asyncio.AbstractEventLoop) -> Iterator[asyncio.Task[Any]]:
    """The tasks that wait for something which may come without any promise being settled."""
    tasks: set[Any] = asyncio.all_tasks(loop)
    joins = None
    for task in tasks:
        if waits_on_asyncio(task):
            if joins is None:
                joins = {group._on_completed_fut for group in _groups_of(tasks)}
            if task._fut_waiter not in joins:
                yield task


def waits_on_asyncio(task: Any) -> bool:
    """False if it awaits a promise, or only other tasks, each of which answers for itself."""
    awaited = [task._fut_waiter]
    while awaited:
        future = awaited.pop()
        if future is None or isinstance(future, Waiter) or future.done():
            continue
        if isinstance(future, asyncio.tasks._GatheringFuture):  # type: ignore[attr-defined]
            awaited += future._children
        elif not (isinstance(future, asyncio.Task) and future.get_loop() is task.get_loop()):
            return True
    return False


def _groups_of(tasks: set[Any]) -> Iterator[Any]:
    for task in tasks:
        for callback, _ in task._callbacks or ():
            if isinstance(group := getattr(callback, "__self__", None), asyncio.TaskGroup):
                yield group


def paused_at(task: asyncio.Task[Any]) -> list[Place]:
    """Where a task is paused, outermost first, leaving out jsloop's and asyncio's own frames."""
    coroutine: Any = task.get_coro()
    places = []
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        if owner_of(frame) not in ("jsloop", "loop"):
            places.append(place_of(frame))
        coroutine = coroutine.cr_await
    return places
