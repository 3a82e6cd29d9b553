"""One fetch on the network, from the request to the end of the body.

Each wait for the network is a step: an asyncio task that keeps the program alive and holds
virtual time. Between steps nothing does, so a body that nobody reads delays nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from typing import Any, TypeVar

import aiohttp

from jsloop.core.holds import Hold, in_background
from jsloop.core.scheduler import Scheduler
from jsloop.platform.abort import AbortSignal
from jsloop.promises.cell import FULFILLED, REJECTED
from jsloop.promises.eager import start_task
from jsloop.promises.promise import Promise

T = TypeVar("T")


class FetchError(ConnectionError, TypeError):
    """The network failed; `cause` says how. JavaScript has a `TypeError` for this."""

    @property
    def cause(self) -> BaseException | None:
        return self.__cause__


class Transfer:
    def __init__(self, scheduler: Scheduler, label: str, signal: AbortSignal | None) -> None:
        self.scheduler = scheduler
        self.signal = signal
        self.reply: aiohttp.ClientResponse | None = None
        self._label = label
        self._steps: dict[asyncio.Task[Any], Promise[Any]] = {}
        if signal is not None:
            signal.subscribe(self._on_abort)

    def step(self, work: Callable[[], Awaitable[T]]) -> Promise[T]:
        outcome = Promise._pending(self.scheduler)
        context = copy_context()
        context.run(in_background.set, True)
        hold = Hold(self.scheduler, "fetch", self._label, in_flight=True)
        start_task(self._run(work, outcome, hold), self.scheduler.loop, context)
        return outcome

    def receive(self, reply: aiohttp.ClientResponse) -> None:
        self.reply = reply
        if self.signal is not None:
            reply.content.on_eof(self._leave_signal)

    def close(self) -> None:
        """Hang up, unless the whole body has arrived and the connection is back in the pool."""
        self._leave_signal()
        if self.reply is not None:
            self.reply.close()

    def interrupt(self, state: int, value: Any) -> None:
        """Close, and give the steps that this cuts short another outcome."""
        for task in list(self._steps):
            task.cancel()
            self._finish(task, state, value)
        self.close()

    async def _run(self, work: Callable[[], Awaitable[T]], outcome: Promise[T], hold: Hold) -> None:
        task: Any = asyncio.current_task()
        self._steps[task] = outcome
        try:
            self._finish(task, FULFILLED, await work())
        except Exception as error:
            self.close()
            failure = FetchError(f"fetch failed: {self._label}: {_explain(error)}")
            failure.__cause__ = error
            self._finish(task, REJECTED, failure)
        except asyncio.CancelledError as cancellation:
            self.close()
            if not (task.is_abandoned or self.scheduler.is_closing):  # the program's end is silent
                self._finish(task, REJECTED, cancellation)
        finally:
            hold.release()
            self._steps.pop(task, None)

    def _finish(self, task: asyncio.Task[Any], state: int, value: Any) -> None:
        outcome = self._steps.pop(task, None)
        if outcome is not None:
            self.scheduler.call_from_any_thread(outcome._settle, state, value)

    def _on_abort(self, reason: Any) -> None:
        self.scheduler.call_from_any_thread(self.interrupt, REJECTED, reason)

    def _leave_signal(self) -> None:
        if self.signal is not None:
            self.signal.unsubscribe(self._on_abort)


def _explain(error: Exception) -> str:
    if type(error) is aiohttp.ClientConnectionError and error.__cause__ is not None:
        return repr(error.__cause__)  # what a request's stream raised, which aiohttp leaves out
    return str(error) or repr(error)
