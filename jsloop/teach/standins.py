"""What the scheduler is handed in place of a context or a microtask, so that its run is seen."""

from __future__ import annotations

from contextvars import Context
from typing import Any, Protocol

from jsloop.core.callbacks import Callback
from jsloop.core.origins import Place, Scheduled
from jsloop.core.scheduler import Scheduler
from jsloop.teach.journal import ASYNCIO_APIS, Work
from jsloop.teach.naming import add_arguments
from jsloop.teach.stopwatch import Stopwatch


class Runner(Protocol):
    scheduler: Scheduler
    stopwatch: Stopwatch

    def run(self, work: Work, function: Callback, *args: Any, settles: object = None) -> Any: ...


class Watched(Scheduled):
    __slots__ = ("runner", "work")

    def __init__(self, runner: Runner, work: Work, context: Context) -> None:
        self.runner, self.work, self.api, self.context = runner, work, work.api, context

    @property
    def place(self) -> Place:
        return self.work.place or Place("<unknown>", 0, self.work.name)

    def run(self, callback: Callback, *args: Any) -> Any:  # type: ignore[override]
        if self.api.startswith("call_"):  # asyncio's handles keep their arguments to themselves
            with self.runner.stopwatch:
                add_arguments(self.work, args)
        return self.runner.run(self.work, self._call, callback, args)

    def _call(self, callback: Callback, args: tuple[Any, ...]) -> Any:
        result = self.context.run(callback, *args)
        if result is None or self.api in ASYNCIO_APIS:
            return result
        # Started here, so that an async callback's first part is inside its run.
        return self.runner.scheduler.start_if_async(result, self)


class WatchedReaction:
    def __init__(self, runner: Runner, work: Work, reaction: Any) -> None:
        self._runner, self._work, self._reaction = runner, work, reaction

    def _react(self) -> None:
        self._runner.run(self._work, self._reaction._react, settles=self._reaction)
