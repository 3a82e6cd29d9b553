"""Things outside the queues that keep a program alive: I/O in flight, ports, workers."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING

from jsloop.kernel.origins import calling_code

if TYPE_CHECKING:
    from jsloop.kernel.scheduler import Scheduler

# Set where a library works on jsloop's behalf. The connections and asyncio timers that are
# made there, such as those of fetch's pool, do not keep the program alive.
in_background: ContextVar[bool] = ContextVar("jsloop.in_background", default=False)


class Hold:
    """Keeps the program alive from now until `release`. Use it on the loop's thread.

    `in_flight` marks real work that will end by itself, which virtual time waits for.
    """

    __slots__ = ("_scheduler", "detail", "kind", "origin")

    def __init__(
        self, scheduler: Scheduler, kind: str, detail: object = "", *, in_flight: bool = False
    ) -> None:
        self._scheduler = scheduler
        self.kind = kind
        self.detail = detail
        self.origin = calling_code()
        scheduler.holds[self] = None
        if in_flight:
            scheduler.in_flight[self] = None
            if scheduler.hooks is not None:
                scheduler.hooks.work_started(self)

    def land(self) -> None:
        """The real work is over, although its result may still be on its way."""
        self._scheduler.in_flight.pop(self, None)

    def release(self, *_: object) -> None:
        self._scheduler.holds.pop(self, None)
        self.land()
        if self._scheduler.hooks is not None:
            self._scheduler.hooks.work_ended(self)

    def __enter__(self) -> None:
        pass

    __exit__ = release
