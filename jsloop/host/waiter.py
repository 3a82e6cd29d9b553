"""How an asyncio task awaits a promise and still resumes in a microtask.

A task accepts anything that looks like a future. This one wakes it from the microtask queue,
not through `call_soon`, and cancelling it leaves the promise alone.
"""

from __future__ import annotations

import asyncio
from collections.abc import Generator
from types import SimpleNamespace
from typing import Any

from jsloop.host.current import current
from jsloop.host.pump import Pump
from jsloop.host.timeouts import note_timeout
from jsloop.kernel.errors import RejectionError
from jsloop.kernel.promises import FULFILLED, PENDING, BasePromise, Reaction
from jsloop.kernel.scheduler import Scheduler

# A task asks its waker for a result. A real future answers that without running Python code.
_DONE: asyncio.Future[None] = asyncio.Future(loop=SimpleNamespace(get_debug=bool))  # type: ignore[arg-type]
_DONE.set_result(None)


def awaiting(awaited: BasePromise, native: Any) -> Generator[Any, None, Any]:
    """`anext(it, default)` calls `__await__` anew at each step, so this may start half way."""
    pump = _current_pump()
    waiter = _resumed_by(awaited, pump)
    if waiter is None:
        waiter = Waiter(
            awaited if type(awaited) is native else native.resolve(awaited), awaited, pump
        )
        try:
            yield waiter
        except asyncio.CancelledError as error:
            if awaited._work is not None:
                note_timeout(pump.scheduler, awaited, error)
            del awaited, waiter  # or the traceback would hold the promise, and its work go on
            raise
    pump.resumed = None
    source = waiter.source
    if source._state == FULFILLED:
        return source._value
    if source._state == PENDING:
        raise RuntimeError("a promise can be awaited only in an asyncio task")
    if isinstance(source._value, BaseException):
        raise source._value.with_traceback(source._rejection.traceback)
    raise RejectionError(source._value)


def _current_pump() -> Pump:
    scheduler: Scheduler = current()
    return scheduler.host  # type: ignore[return-value]


def _resumed_by(promise: BasePromise, pump: Pump) -> Waiter | None:
    waiter: Waiter | None = pump.resumed  # type: ignore[assignment]
    return waiter if waiter is not None and waiter.promise is promise else None


class Waiter(Reaction):
    """What a task is given as the future to wait for. Its `promise` is the one that is awaited."""

    __slots__ = ("_asyncio_future_blocking", "_loop", "parked", "pump", "shown")

    def __init__(self, source: BasePromise, awaited: BasePromise, pump: Pump) -> None:
        self.link("await", source, awaited)
        self._asyncio_future_blocking = True
        self._loop = pump.loop
        self.pump = pump
        self.parked: Any = None  # an async function's task, which only the promise holds for now
        self.shown: Any = None  # the futures that the task is shown to be waiting for

    def add_done_callback(self, wake: Any, *, context: Any = None) -> None:
        self.callback = wake
        self.context = context
        self.pump.scheduler.announce(self)
        if self.source._state == PENDING:
            self._park(wake.__self__)
        self.source._subscribe(self)

    def run(self) -> None:
        wake = self._take_wake()
        self.pump.resumed = self
        try:
            self.get_context().run(wake, _DONE)
        finally:
            self.pump.resumed = None

    def cancel(self, msg: Any = None) -> Any:
        if self.callback is None:
            return False
        context, wake = self.context, self._take_wake()
        self.discard()
        self.source._abandon(self)
        cancelled = self._loop.create_future()
        cancelled.cancel(msg)
        self._loop.call_soon(wake, cancelled, context=context)
        return True

    def done(self) -> bool:
        return self.callback is None

    def __repr__(self) -> str:
        return repr(self.source)

    def _park(self, task: Any) -> None:
        """Leave the task to the promise, so that it goes quietly if the promise does."""
        task._log_destroy_pending = False
        calls = self.pump.async_calls
        if task in calls:
            calls.remove(task)
            self.parked = task
        if self.source._producer is not None:
            self.shown = _futures_behind(self.source)
            for future in self.shown:
                asyncio.future_add_to_awaited_by(future, task)

    def _take_wake(self) -> Any:
        wake: Any = self.callback
        self.callback = None
        if self.parked is not None:
            self.pump.async_calls.add(self.parked)
        if self.shown is not None:
            for future in self.shown:
                asyncio.future_discard_from_awaited_by(future, wake.__self__)
        self.parked = self.shown = None
        return wake


def _futures_behind(promise: BasePromise) -> list[Any]:
    """The tasks and futures that a promise is known to wait for."""
    futures, seen, producers = [], set(), [promise._producer]
    while producers:
        producer = producers.pop()
        if producer is not None and id(producer) not in seen:
            seen.add(id(producer))
            if type(producer) is list:
                producers += [each._producer for each in producer]
            else:
                futures.append(producer)
    return futures
