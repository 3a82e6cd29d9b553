"""What keeps a program alive."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Iterator
from typing import Any

from jsloop.core.callbacks import name_of
from jsloop.core.checkpoint import Job
from jsloop.core.holds import Resource
from jsloop.core.origins import Place, place_of
from jsloop.core.scheduler import Scheduler, current
from jsloop.core.timers import Deadline, Timeout


def active_resources() -> list[Resource]:
    """What keeps the loop alive now, and where each thing was made."""
    return list(resources_of(current()))


def resources_of(scheduler: Scheduler) -> Iterator[Resource]:
    yield from pending_timers(scheduler)
    queues = (scheduler.arrivals, scheduler.immediates, scheduler.closings, scheduler.tasks)
    for job in itertools.chain(*queues, scheduler.frames.requests, scheduler.idle.requests):
        if not isinstance(job, Job):
            if job.is_current:
                yield describe_timer(job.timer)
        elif job.callback is not None and job.referenced:
            yield Resource(job.api, name_of(job.callback), place_of(job.callback, job.context))
    for hold in scheduler.holds:
        name = name_of(hold.detail) if callable(hold.detail) else str(hold.detail)
        yield Resource(hold.kind, name, hold.place)
    yield from scheduler.host.open_resources()
    for task in waiting_tasks(scheduler):
        yield Resource("task", task.get_name(), _where_it_waits(task))


def pending_timers(scheduler: Scheduler) -> Iterator[Resource]:
    for timer in scheduler.timers:
        if timer.keeps_alive if isinstance(timer, Deadline) else timer.has_ref():
            yield describe_timer(timer)


def describe_timer(timer: Timeout | Deadline) -> Resource:
    if isinstance(timer, Deadline):
        callback = timer._callback
        return Resource("call_later", name_of(callback), place_of(callback, timer._context))
    return Resource(timer.api, name_of(timer.callback), place_of(timer.callback, timer.context))


def has_own_work(scheduler: Scheduler) -> bool:
    """Whether anything but asyncio's tasks and connections keeps the program alive."""
    return bool(
        scheduler.timers.referenced
        or scheduler.holds
        or scheduler.frames.requests
        or scheduler.idle.requests
        or scheduler.has_tasks()
    )


def waiting_tasks(scheduler: Scheduler) -> Iterator[asyncio.Task[Any]]:
    return filter(waits_on_asyncio, asyncio.all_tasks(scheduler.loop))


def waits_on_asyncio(task: asyncio.Task[Any]) -> bool:
    """False for a task that awaits a promise, as a pending promise keeps nothing alive."""
    awaited = task._fut_waiter  # type: ignore[attr-defined]  # asyncio has no public way to ask
    return awaited is not None and not hasattr(awaited, "promise")


def _where_it_waits(task: asyncio.Task[Any]) -> Place | None:
    coroutine: Any = task.get_coro()
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        if not frame.f_globals.get("__name__", "").startswith("jsloop."):
            return Place(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
        coroutine = coroutine.cr_await
    return None
