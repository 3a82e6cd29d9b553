"""`async for` over a port, a worker or a worker's scope."""

from __future__ import annotations

import weakref
from collections import deque
from typing import TYPE_CHECKING, Any, Self

from jsloop.host import current, deferred_promise
from jsloop.kernel import Deferred

if TYPE_CHECKING:
    from jsloop.workers.endpoint import Endpoint


class MessageIterator:
    """It takes a message only when asked, so a slow reader holds back `drain()`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._values: deque[Any] = deque()
        self._sleepers: deque[Deferred] = deque()
        endpoint._iterators.append(weakref.ref(self, endpoint._iterators.remove))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        endpoint = self._endpoint
        while not self._values:
            if endpoint._has_ended and not endpoint._inbox:
                if endpoint._failure is not None:
                    raise endpoint._failure
                raise StopAsyncIteration
            promise, sleeper = deferred_promise(current(), "")
            self._sleepers.append(sleeper)
            endpoint._waiting += 1
            if endpoint._hold is None:
                endpoint._update_hold()
            if not endpoint._scheduled:
                endpoint._wake()
            try:
                await promise
            finally:
                if not sleeper.is_used:  # cancelled
                    self._sleepers.remove(sleeper)
                    endpoint._waiting -= 1
                endpoint._update_hold()
        return self._values.popleft()

    def push(self, value: Any) -> None:
        self._values.append(value)
        self.wake()

    def wake(self) -> None:
        while self._sleepers:
            self._endpoint._waiting -= 1
            self._sleepers.popleft().resolve(None)
