"""Hearing from wires and processes on a loop, and letting go of them when that loop ends."""

from collections.abc import Callable
from contextvars import Context

from jsloop.host import at_shutdown
from jsloop.kernel import Scheduler, in_background
from jsloop.workers import system


class _Watched:
    def __init__(self, scheduler: Scheduler) -> None:
        self.stops: dict[object, Callable[[], object]] = {}
        self.endings: dict[object, Callable[[], object]] = {}
        scheduler.closers.append(self._end_all)
        at_shutdown(scheduler, self._on_shutdown)

    def _end_all(self) -> None:
        while self.endings:
            self.endings.pop(next(iter(self.endings)))()

    async def _on_shutdown(self) -> None:
        self._end_all()


def endings(scheduler: Scheduler) -> dict[object, Callable[[], object]]:
    """What is called, in this order, when the loop shuts down."""
    return scheduler.service(_Watched).endings


def watch(
    scheduler: Scheduler,
    source: system.Link | system.Process,
    on_ready: Callable[[], object],
    on_shutdown: Callable[[], object],
) -> None:
    """Call `on_ready` for as long as there is news, without keeping the program alive by that."""
    context, watched = Context(), scheduler.service(_Watched)
    context.run(in_background.set, True)
    watched.stops[source] = context.run(system.watch, scheduler.loop, source, on_ready)
    watched.endings[source] = on_shutdown


def unwatch(scheduler: Scheduler, source: system.Link | system.Process) -> None:
    watched = scheduler.service(_Watched)
    watched.endings.pop(source, None)
    if stop := watched.stops.pop(source, None):
        stop()
