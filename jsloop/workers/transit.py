"""Under a seed, the clock chooses when each of a worker's messages reaches the parent."""

from collections import deque
from collections.abc import Callable
from typing import Any

from jsloop.kernel import Scheduler
from jsloop.workers.endpoint import Notice
from jsloop.workers.parcels import Packed


class Transit:
    def __init__(self, scheduler: Scheduler, arrive: Callable[[Packed | Notice], None]) -> None:
        self._clock: Any = scheduler.clock
        self._arrive = arrive
        self._items: deque[Packed | Notice] = deque()
        self._is_expecting = False
        self.has_ended = False

    def expect(self) -> None:
        """Take a place in the clock's line now, as the moment of a real arrival would vary."""
        if not self._is_expecting:
            self._is_expecting = True
            self._clock.when_quiet(self._pass_one_on)

    def add(self, item: Packed | Notice) -> None:
        self.has_ended |= type(item) is Notice and item.kind == "exit"
        self._items.append(item)
        self.expect()

    def _pass_one_on(self) -> None:
        self._is_expecting = False
        if self._items:
            self._arrive(self._items.popleft())
        if self._items:
            self.expect()
