"""asyncio's callbacks as jobs. They start no coroutine, and asyncio reports their errors."""

from __future__ import annotations

import asyncio
import os
import reprlib
import traceback
from contextvars import Context
from typing import Any

from jsloop.host.pump import Pump
from jsloop.kernel.callbacks import Callback
from jsloop.kernel.jobs import Job
from jsloop.kernel.origins import definition_of, hide_our_frames

_run_in = Context.run


class Handle(Job):
    """What `call_soon` returns. It passes for an `asyncio.Handle`, which it cannot inherit from."""

    __slots__ = ("__weakref__",)

    def __init__(
        self, api: str, callback: Callback, args: tuple[Any, ...], context: Context | None
    ) -> None:
        self.prepare(api, callback, args)
        self.context = context

    def run(self) -> None:
        callback: Any = self.callback
        context = self.get_context()
        _run_in(context, callback, *self.args) if self.args else _run_in(context, callback)

    def fail(self, error: BaseException) -> None:
        self.scheduler.process.log(self.details(error), self.context)

    def details(self, error: BaseException) -> dict[str, Any]:
        return {
            "message": f"Exception in callback {self.callback!r}",
            "exception": hide_our_frames(error),
            "handle": self,
        }

    def cancelled(self) -> bool:
        return self.is_cancelled

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return asyncio.TimerHandle if self.api == "call_later" else asyncio.Handle

    def __repr__(self) -> str:
        if self.is_cancelled:
            return f"<{self.__class__.__name__} cancelled>"
        name = getattr(self.callback, "__qualname__", None) or repr(self.callback)
        call = f"{name}({', '.join(map(reprlib.repr, self.args))})"
        place = definition_of(self.callback)
        return f"<{self.__class__.__name__} {call}{f' at {place}' if place else ''}>"


class TimerHandle(Handle):
    __slots__ = ("_source_traceback", "_when", "pump")

    def __init__(
        self, callback: Callback, args: tuple[Any, ...], context: Any, when: float, pump: Pump
    ) -> None:
        self.prepare("call_later", callback, args)
        self.context = context
        self._when = when
        self._source_traceback: Any = None
        self.pump = pump

    def note_creation(self) -> None:
        self._source_traceback = frames = traceback.extract_stack(limit=14)
        drop_our_frames(frames)

    def details(self, error: BaseException) -> dict[str, Any]:
        details = Handle.details(self, error)
        if self._source_traceback:
            details["source_traceback"] = self._source_traceback
        return details

    def when(self) -> float:
        return self._when

    def run(self) -> None:
        if self._when > self.pump.latest_deadline:
            self.pump.latest_deadline = self._when
        Handle.run(self)

    def cancel(self) -> None:
        self.pump.scheduler.timers.release(self)
        self.discard()


class DirectCall(Job):
    """A callback whose result or error goes back to the host, as a protocol's does."""

    __slots__ = ("error", "result")

    def __init__(self, api: str, callback: Callback, args: tuple[Any, ...]) -> None:
        self.prepare(api, callback, args)
        self.result: Any = None
        self.error: Any = None

    def run(self) -> None:
        self.result = self.callback(*self.args)  # type: ignore[misc]

    def fail(self, error: BaseException) -> None:
        self.error = error


def drop_our_frames(frames: Any) -> None:
    """So that asyncio's "created at" is the caller's line."""
    while frames and os.path.dirname(frames[-1].filename) == os.path.dirname(__file__):
        frames.pop()


def call_directly(pump: Pump, api: str, callback: Callback, args: tuple[Any, ...]) -> Any:
    """Call a function, and then run its checkpoint."""
    job = DirectCall(api, callback, args)
    pump.scheduler.adopt(job)
    pump.enter(job)
    if job.error is None:
        return job.result
    try:
        raise job.error
    finally:
        job.error = None  # or its traceback would keep it in a cycle
