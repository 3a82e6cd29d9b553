"""The browser's task queues: three priorities, each with its continuations ahead of its tasks."""

from __future__ import annotations

import itertools
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias

from jsloop.kernel.checkpoint import Checkpoint
from jsloop.kernel.jobs import Job, JobQueue

Priority: TypeAlias = Literal["user-blocking", "user-visible", "background"]

PRIORITIES: tuple[Priority, ...] = ("user-blocking", "user-visible", "background")
LONGEST_DELAYED_STREAK = 3  # Chromium then lets one task that had no delay go ahead
FEW_TASKS = 200  # up to here, looking for each is quicker than going through a long queue

_order_of = attrgetter("order")


class Inheritance(NamedTuple):
    """What a task hands on to `scheduler.yield_()`."""

    priority: Priority | None  # None follows the signal's
    signal: Any


class TaskQueues:
    def __init__(self, scheduler: Checkpoint) -> None:
        self._scheduler = scheduler
        self._order = 0
        self.continuations = {name: JobQueue(f"{name} yield") for name in PRIORITIES}
        self.posted = {name: JobQueue(name) for name in PRIORITIES}
        self.delayed = {name: JobQueue(name) for name in PRIORITIES}
        self._kinds = (self.continuations, self.posted, self.delayed)
        self._by_rank = [queues[name].jobs for name in PRIORITIES for queues in self._kinds]
        self._ordinary = self.posted["user-visible"]
        self._delayed_count = 0
        self._streak = 0  # delayed tasks run in a row while another was waiting
        self.count = 0

    def post(self, task: Job, queue: JobQueue | None = None) -> None:
        self._order += 1
        task.order = self._order
        self._scheduler.enqueue(task, self._ordinary if queue is None else queue)
        self.count += 1  # last, so that Ctrl-C cannot leave it too high

    @contextmanager
    def posting_delayed(self) -> Iterator[None]:
        """The tasks that are posted meanwhile are ones whose delay has just ended."""
        start = self._order
        yield
        if not self._delayed_count:
            self._streak = 0
        for name in PRIORITIES:
            jobs, newest = self.posted[name].jobs, []
            while jobs and jobs[-1].order > start:
                newest.append(jobs.pop())
            self.delayed[name].jobs.extend(reversed(newest))
            self._delayed_count += len(newest)

    def run_next(self) -> None:
        """Run the oldest task of the highest priority. Nothing ages, as in Chromium."""
        if self.count:
            queue = self._next_queue()
            self.count -= 1
            self._scheduler.run(queue.popleft())

    def run_batch(self) -> None:
        """Run as many tasks as are queued now, so that a chain cannot hold up Node's phases."""
        for _ in range(self.count):
            self.run_next()

    def has_user_blocking(self) -> bool:
        return any(self._by_rank[:3])

    def has_urgent(self) -> bool:
        """Whether any task is ahead of the queue that timers and messages share."""
        return any(self._by_rank[:4])

    def move(self, tasks: Collection[Job], old: Priority, new: Priority) -> None:
        """Give queued tasks another priority, keeping the order in which they were posted."""
        move, hooks = (
            _move_each if len(tasks) <= FEW_TASKS else _move_together,
            self._scheduler.hooks,
        )
        for queues in self._kinds:
            move(tasks, queues[old].jobs, queues[new].jobs)
            if hooks is not None and not set(tasks).isdisjoint(queues[new]):
                for task in queues[new]:  # all of them, as their order has changed
                    hooks.job_queued(task.subject(), queues[new].name, None)

    def __iter__(self) -> Iterator[Job]:
        return itertools.chain.from_iterable(self._by_rank)

    def _next_queue(self) -> deque[Job]:
        if len(self._ordinary.jobs) == self.count:  # the usual case: all the others are empty
            self._streak = 0
            return self._ordinary.jobs
        ranks, rank = self._by_rank, 0
        while not (ranks[rank] or ranks[rank + 1] or ranks[rank + 2]):
            rank += 3
        continuations, posted, delayed = ranks[rank], ranks[rank + 1], ranks[rank + 2]
        is_oldest = delayed and not (posted and posted[0].order < delayed[0].order)
        if continuations or not is_oldest or (posted and self._streak >= LONGEST_DELAYED_STREAK):
            self._streak = 0
            return continuations or posted
        self._streak = self._streak + 1 if posted else 0
        self._delayed_count -= 1
        return delayed


def _move_each(tasks: Collection[Job], source: deque[Job], target: deque[Job]) -> None:
    for task in tasks:
        place = bisect_left(source, task.order, key=_order_of)
        if place < len(source) and source[place] is task:
            del source[place]
            insort(target, task, key=_order_of)


def _move_together(tasks: Collection[Job], source: deque[Job], target: deque[Job]) -> None:
    moved = [task for task in source if task in tasks]
    if not moved:
        return
    kept = [task for task in source if task not in tasks]
    merged = sorted([*target, *moved], key=_order_of)
    for queue, members in ((source, kept), (target, merged)):
        queue.clear()
        queue.extend(members)
