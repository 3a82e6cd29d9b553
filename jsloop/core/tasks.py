"""The browser's task queues: three priorities, each with its continuations ahead of its tasks."""

from __future__ import annotations

import itertools
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from jsloop.core.checkpoint import Job

if TYPE_CHECKING:
    from jsloop.core.browser_timers import DueTimer
    from jsloop.core.scheduler import Scheduler

Priority: TypeAlias = Literal["user-blocking", "user-visible", "background"]
Task: TypeAlias = "Job | DueTimer"

PRIORITIES: tuple[Priority, ...] = ("user-blocking", "user-visible", "background")
LONGEST_DELAYED_STREAK = 3  # Chromium then lets one task that had no delay go ahead
FEW_TASKS = 200  # up to here, looking for each is quicker than going through a long queue

_order_of = attrgetter("order")


class Inheritance(NamedTuple):
    """What a task hands on to `scheduler.yield_()`."""

    priority: Priority | None  # None follows the signal's
    signal: Any


class TaskQueues:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._order = itertools.count()
        self.continuations: dict[Priority, deque[Task]] = {name: deque() for name in PRIORITIES}
        self.posted: dict[Priority, deque[Task]] = {name: deque() for name in PRIORITIES}
        self.delayed: dict[Priority, deque[Task]] = {name: deque() for name in PRIORITIES}
        self._kinds = (self.continuations, self.posted, self.delayed)
        self._by_rank = [queues[name] for name in PRIORITIES for queues in self._kinds]
        self._undelayed = [queues[name] for name in PRIORITIES for queues in self._kinds[:2]]
        self._delayed_count = 0
        self._streak = 0  # delayed tasks run in a row while another was waiting
        self._ordinary = self.posted["user-visible"]
        self.count = 0

    def post(self, task: Task, queue: deque[Task] | None = None) -> None:
        task.order = next(self._order)
        self.count += 1
        (self._ordinary if queue is None else queue).append(task)

    @contextmanager
    def posting_delayed(self) -> Iterator[None]:
        """The tasks that are posted meanwhile are ones whose delay has just ended."""
        start = next(self._order)
        yield
        if not self._delayed_count:
            self._streak = 0
        for name, queue in self.posted.items():
            newest = []
            while queue and queue[-1].order > start:
                newest.append(queue.pop())
            self.delayed[name].extend(reversed(newest))
            self._delayed_count += len(newest)

    def run_next(self) -> None:
        """Run the oldest task of the highest priority. Nothing ages, as in Chromium."""
        for queue in (self._next_queue(),) if self._delayed_count else self._undelayed:
            if queue:
                self.count -= 1
                queue.popleft().run(self._scheduler)
                return

    def run_batch(self) -> None:
        """Run as many tasks as are queued now, so that a chain cannot hold up Node's phases."""
        for _ in range(self.count):
            self.run_next()

    def has_user_blocking(self) -> bool:
        return any(self._by_rank[:3])

    def has_urgent(self) -> bool:
        """Whether any task is ahead of the queue that timers and messages share."""
        return any(self._by_rank[:4])

    def move(self, tasks: Collection[Task], old: Priority, new: Priority) -> None:
        """Give queued tasks another priority, keeping the order in which they were posted."""
        move = _move_each if len(tasks) <= FEW_TASKS else _move_together
        for queues in self._kinds:
            move(tasks, queues[old], queues[new])

    def __iter__(self) -> Iterator[Task]:
        return itertools.chain.from_iterable(self._by_rank)

    def _next_queue(self) -> deque[Task]:
        for name in PRIORITIES:
            continuations = self.continuations[name]
            posted, delayed = self.posted[name], self.delayed[name]
            if continuations or posted or delayed:
                break
        is_oldest = delayed and not (posted and posted[0].order < delayed[0].order)
        if continuations or not is_oldest or (posted and self._streak >= LONGEST_DELAYED_STREAK):
            self._streak = 0
            return continuations or posted
        self._streak = self._streak + 1 if posted else 0
        self._delayed_count -= 1
        return delayed


def _move_each(tasks: Collection[Task], source: deque[Task], target: deque[Task]) -> None:
    for task in tasks:
        place = bisect_left(source, task.order, key=_order_of)
        if place < len(source) and source[place] is task:
            del source[place]
            insort(target, task, key=_order_of)


def _move_together(tasks: Collection[Task], source: deque[Task], target: deque[Task]) -> None:
    moved = [task for task in source if task in tasks]
    if not moved:
        return
    kept = [task for task in source if task not in tasks]
    merged = sorted([*target, *moved], key=_order_of)
    for queue, members in ((source, kept), (target, merged)):
        queue.clear()
        queue.extend(members)
