"""The browser's task queues: three priorities, each with its continuations ahead of its tasks."""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from jsloop.core.checkpoint import Job

if TYPE_CHECKING:
    from jsloop.core.browser_timers import DueTimer
    from jsloop.core.scheduler import Scheduler

Priority: TypeAlias = Literal["user-blocking", "user-visible", "background"]
Task: TypeAlias = "Job | DueTimer"

PRIORITIES: tuple[Priority, ...] = ("user-blocking", "user-visible", "background")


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
        self._by_rank = [
            queues[name] for name in PRIORITIES for queues in (self.continuations, self.posted)
        ]
        self._ordinary = self.posted["user-visible"]
        self.count = 0

    def post(self, task: Task, queue: deque[Task] | None = None) -> None:
        task.order = next(self._order)
        self.count += 1
        (self._ordinary if queue is None else queue).append(task)

    def run_next(self) -> None:
        """Run the oldest task of the highest priority. Nothing ages, as in Chromium."""
        for queue in self._by_rank:
            if queue:
                self.count -= 1
                queue.popleft().run(self._scheduler)
                return

    def run_batch(self) -> None:
        """Run as many tasks as are queued now, so that a chain cannot hold up Node's phases."""
        for _ in range(self.count):
            self.run_next()

    def has_user_blocking(self) -> bool:
        return any(self._by_rank[:2])

    def has_urgent(self) -> bool:
        """Whether any task is ahead of the queue that timers and messages share."""
        return any(self._by_rank[:3])

    def move(self, tasks: Collection[Task], old: Priority, new: Priority) -> None:
        """Give queued tasks another priority, keeping the order in which they were posted."""
        for queues in (self.continuations, self.posted):
            source, target = queues[old], queues[new]
            moved = [task for task in source if task in tasks]
            if moved:
                kept = [task for task in source if task not in tasks]
                merged = list(heapq.merge(target, moved, key=attrgetter("order")))
                for queue, members in ((source, kept), (target, merged)):
                    queue.clear()
                    queue.extend(members)

    def __iter__(self) -> Iterator[Task]:
        return itertools.chain.from_iterable(self._by_rank)
