"""The skeleton of a run: which task asked for which, without the program's own code.

It can be run again under any seed, on the real scheduler, and has no side effect.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from jsloop.host import current, set_interval, set_timeout
from jsloop.kernel import MILLISECOND, Hold, Job
from jsloop.platform.priorities import scheduler as task_scheduler
from jsloop.teach.trace.explain.scene import TASK_QUEUES, TIMER_APIS
from jsloop.teach.trace.record.journal import CHECKPOINT, WAITING, Event, Spot, Work

REAL_WORK = "outside"


@dataclass(eq=False)
class Task:
    """One run of a callback together with its microtasks, which nothing can come between."""

    number: int
    request: Request
    has_run: bool
    start: Event | None = None  # of the first of its callbacks that the recording shows
    actions: list[tuple[str, Any]] = field(default_factory=list)  # a method of `Rehearsal` each


@dataclass(eq=False)
class Request:
    """A callback that was asked for. An interval has many runs."""

    work: Work | None
    spot: Spot
    asked_by: Task | None  # None if it came from outside, for no reason that the journal has
    priority: str = "user-visible"  # once its delay is over
    runs: list[Task] = field(default_factory=list)


class Skeleton:
    """A callback that never ran is a task too, at the place where it was cancelled."""

    def __init__(self, events: Iterable[Event], shown: set[Work], most_tasks: int) -> None:
        self.tasks: list[Task] = []
        self._shown = shown
        self._pending: dict[Work, Request] = {}
        self._in_flight: dict[object, Request] = {}
        self._task = self._add_run(Request(None, Spot("script"), None))
        self._outside: Task | None = None
        self._is_running = False
        self._time = 0
        for event in events:
            if event.kind == "stop" or len(self.tasks) > most_tasks:
                break
            self._take(event)
        for work in list(self._pending):
            self._add_run(self._pending.pop(work), has_run=False)

    def _take(self, event: Event) -> None:
        kind, work, detail = event.kind, event.work, event.detail
        if self._is_running and event.time > self._time and kind != "stall":
            self._task.actions.append(("spin", (event.time - self._time) / MILLISECOND))
        self._time = event.time
        if kind == "depart" or (kind == "promise" and detail.is_outside):
            self._in_flight[detail] = self._ask(None, Spot(REAL_WORK), self._task)
        elif kind in ("arrive", "settle") and detail in self._in_flight:
            self._arrive(self._in_flight.pop(detail))
        elif work is None:
            return
        elif kind in ("schedule", "move"):
            self._place(work, detail)
        elif kind == "cancel":
            self._cancel(work)
        elif kind == "start":
            self._start(event, work)
        elif kind == "end":
            self._is_running = False

    def _place(self, work: Work, spot: Spot) -> None:
        known = self._pending.get(work)
        if spot.queue in (*CHECKPOINT, *WAITING) and spot.queue != "timers":
            return
        if known and spot.queue != "timers" and known.spot.queue not in TASK_QUEUES:
            known.priority = spot.queue  # its delay is over
        else:
            self._cancel(work)  # it is refreshed, or given another priority
            is_ours = work.api != "call_soon_threadsafe"
            if is_ours and not self._is_running and self._task is not self._outside:
                # What is asked for between two callbacks has one cause, which came from outside.
                self._task = self._outside = self._add_run(self._ask(None, Spot("asyncio"), None))
            self._pending[work] = self._ask(work, spot, self._task if is_ours else None)

    def _ask(self, work: Work | None, spot: Spot, asked_by: Task | None) -> Request:
        request = Request(work, spot, asked_by)
        self._task.actions.append(("ask", request))
        return request

    def _cancel(self, work: Work) -> None:
        if request := self._pending.pop(work, None):
            self._task.actions.append(("cancel", request))
            self._add_run(request, has_run=False)

    def _start(self, event: Event, work: Work) -> None:
        if work in self._pending:
            repeats = work.api == "set_interval"
            self._task = self._add_run(self._pending[work] if repeats else self._pending.pop(work))
        elif work.api == "outside":
            self._task = self._add_run(self._ask(None, Spot("poll"), None))
        if self._task.start is None and work in self._shown:
            self._task.start = event
        self._is_running = True

    def _arrive(self, real_work: Request) -> None:
        """The task that came from outside, and has led here, is that work's result."""
        if not self._is_running:
            self._task = self._add_run(real_work)
            return
        assert real_work.asked_by is not None
        task = self._task
        while task.request.asked_by is not None and task.number > real_work.asked_by.number:
            task = task.request.asked_by
        if task.number > real_work.asked_by.number:
            task.request.runs.remove(task)
            task.request = real_work
            real_work.runs.append(task)

    def _add_run(self, request: Request, has_run: bool = True) -> Task:
        task = Task(len(self.tasks), request, has_run)
        self.tasks.append(task)
        request.runs.append(task)
        return task


class Rehearsal:
    """One run of a skeleton, on the running loop. `order` gets the tasks' numbers."""

    def __init__(self, skeleton: Skeleton) -> None:
        self.order: list[int] = []
        self._scheduler = current()
        self._clock: Any = self._scheduler.clock
        self._handles: dict[Request, Any] = {}
        self._left: dict[Request, list[Task]] = {}
        self._play(skeleton.tasks[0])

    def spin(self, delay: float) -> None:
        self._clock.spin(delay)

    def ask(self, request: Request) -> None:
        if request.runs:
            self._left[request] = request.runs[::-1]
            self._handles[request] = self._schedule(request, functools.partial(self._run, request))

    def cancel(self, request: Request) -> None:
        self.order += (task.number for task in reversed(self._left.pop(request, ())))
        if (handle := self._handles.get(request)) is not None:
            handle.cancel()

    def _run(self, request: Request, *_: object) -> None:
        if left := self._left.get(request):
            self._play(left.pop())
        if not left:
            self.cancel(request)

    def _play(self, task: Task) -> None:
        self.order.append(task.number)
        for name, argument in task.actions:
            getattr(self, name)(argument)

    def _schedule(self, request: Request, callback: Callable[..., None]) -> object:
        scheduler, api = self._scheduler, request.work.api if request.work else ""
        queue, delay = request.spot.queue, request.spot.delay or 0
        if queue == REAL_WORK:
            hold = Hold(scheduler, REAL_WORK)
            self._clock.when_quiet(functools.partial(_arrive, hold, callback))
            return None
        if queue == "asyncio":
            return scheduler.loop.call_soon(callback)
        if api == "call_later":
            return scheduler.loop.call_later(delay / 1000, callback)
        if api == "post_task" and queue == "timers":
            priority: Any = request.priority
            task_scheduler.post_task(callback, priority=priority, delay=delay)
            return None
        if queue == "timers" or api in TIMER_APIS:
            return (set_interval if api == "set_interval" else set_timeout)(callback, delay)
        if queue in ("frame", "idle"):
            return (scheduler.frames if queue == "frame" else scheduler.idle).request(callback)
        job, tasks = Job(api, callback, ()), scheduler.tasks
        scheduler.schedule_task(job)
        for each in (*tasks.posted.values(), *tasks.continuations.values()):
            if each.name == queue:
                tasks.post(job, each)
                return job
        scheduler.post(job, next(each for each in scheduler.phases if each.name == queue))
        return job


def _arrive(hold: Hold, callback: Callable[[], None]) -> None:
    hold.release()
    callback()
