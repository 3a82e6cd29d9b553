"""Listening in on a scheduler's queues, which go on working as they did."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from jsloop.core.scheduler import Scheduler
from jsloop.core.tasks import PRIORITIES
from jsloop.core.timers import Deadline, Entry, Timeout
from jsloop.teach.journal import Work
from jsloop.teach.stopwatch import Stopwatch


class Listener(Protocol):
    stopwatch: Stopwatch

    def on_microtask(self, job: Any, queue: str) -> Any:
        """A job joins the ticks or the microtasks. Return what to queue in its place."""

    def on_queued(self, job: Any, queue: str, due: int | None = None) -> None: ...

    def on_turn(self, is_starting: bool) -> None: ...

    def on_dropping(self) -> None:
        """The program is ending, and what is still queued will never run."""


def listen_to(scheduler: Scheduler, listener: Listener) -> None:
    def after(owner: object, method: str, hear: Callable[..., None]) -> None:
        original = getattr(owner, method)

        def both(*args: Any) -> None:
            with listener.stopwatch:
                original(*args)
                hear(*args)

        setattr(owner, method, both)

    def joins(queue: str) -> Callable[[Any], None]:
        return lambda job: listener.on_queued(job, queue)

    def on_task(task: Any, queue: object = None) -> None:
        job = getattr(task, "timer", task) if hasattr(task, "is_current") else task
        listener.on_queued(job, names.get(id(queue), "user-visible"))

    def on_move(moved: Iterable[Any], old: str, new: Any) -> None:
        for queue in (tasks.continuations[new], tasks.posted[new]):
            if any(task in moved for task in queue):
                for task in queue:
                    on_task(task, queue)

    def on_timer(timer: Timeout) -> None:
        if queue_of(timer) == "timers":
            listener.on_queued(timer, "timers", timer.due)

    def on_push(entry: Entry) -> None:
        due, *_, source = entry
        if isinstance(source, Deadline):
            listener.on_queued(source, "timers", due)

    def turn(_: Scheduler) -> None:
        listener.on_turn(True)
        plain_turn(scheduler)
        listener.on_turn(False)

    tasks, plain_turn = scheduler.tasks, scheduler.mode.turn
    names: dict[int, str] = {id(tasks.posted[each]): each for each in PRIORITIES}
    names |= {id(tasks.continuations[each]): f"{each} yield" for each in PRIORITIES}

    scheduler.mode = scheduler.mode._replace(turn=turn)
    scheduler.ticks = _CheckpointQueue("ticks", listener)
    scheduler.microtasks = _CheckpointQueue("microtasks", listener)
    after(tasks, "post", on_task)
    after(tasks, "move", on_move)
    for method, queue in (("arrival", "poll"), ("immediate", "check"), ("closing", "close")):
        in_node = scheduler.mode.name == "node"
        after(scheduler, f"post_{method}", joins(queue if in_node else "user-visible"))
    after(scheduler.timers, "start", on_timer)
    after(scheduler.timers, "push", on_push)
    after(scheduler.frames, "request", joins("frame"))
    after(scheduler.idle, "request", joins("idle"))


def queue_of(timer: Timeout) -> str:
    """In the browser a timer with no delay is a task from the start."""
    return "user-visible" if timer._next is None else "timers"


def context_of(job: Any) -> Any:
    return job._context if isinstance(job, Deadline) else job.context


def arguments_of(job: Any) -> tuple[Any, ...]:
    return tuple(job._args if isinstance(job, Deadline) else getattr(job, "args", ()))


def cancelled(jobs: dict[Work, Any]) -> list[Work]:
    return [
        work
        for work, job in jobs.items()
        if (job.cancelled() if type(job) is Deadline else job.callback is None)
    ]


class _CheckpointQueue(deque[Any]):
    def __init__(self, name: str, listener: Listener) -> None:
        super().__init__()
        self._name = name
        self._listener = listener

    def append(self, job: Any) -> None:
        with self._listener.stopwatch:
            super().append(self._listener.on_microtask(job, self._name))

    def extend(self, jobs: Iterable[Any]) -> None:
        for job in jobs:
            self.append(job)

    def clear(self) -> None:
        with self._listener.stopwatch:
            self._listener.on_dropping()
            super().clear()
