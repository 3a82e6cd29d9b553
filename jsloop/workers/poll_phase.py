"""The order in which Node delivers the messages of several ports."""

from __future__ import annotations

import heapq
import itertools
from typing import TYPE_CHECKING

from jsloop.kernel import Scheduler

if TYPE_CHECKING:
    from jsloop.workers.endpoint import Endpoint

next_age = itertools.count().__next__


class PollPhase:
    """Node visits ports in the order of their making, whichever was sent to first."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._this_turn: list[tuple[int, Endpoint]] = []
        self._next_turn: list[tuple[int, Endpoint]] = []
        self._visiting: int | None = None

    def add(self, endpoint: Endpoint) -> None:
        if self._visiting is not None and endpoint._age > self._visiting:
            heapq.heappush(self._this_turn, (endpoint._age, endpoint))
            return
        if not self._next_turn:
            self._scheduler.post(self._scheduler.own_job("message", self._visit))
        heapq.heappush(self._next_turn, (endpoint._age, endpoint))

    def _visit(self) -> None:
        ready = self._this_turn = self._next_turn
        self._next_turn = []
        newest = next_age()
        try:
            while ready and ready[0][0] < newest:  # or a chain of new ports would never end
                self._visiting, endpoint = heapq.heappop(ready)
                endpoint._deliver_batch()
        finally:
            self._visiting = None
        for _, endpoint in ready:
            self.add(endpoint)
