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
from jsloop.promises.promise import Promise, Resolvers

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
        self._steps: dict[asyncio.Task[Any], Resolvers[Any]] = {}
        if signal is not None:
            signal.subscribe(self._on_abort)

    def step(self, work: Callable[[], Awaitable[T]]) -> Promise[T]:
        outcome: Resolvers[T] = Promise.with_resolvers()
        context = copy_context()
        context.run(in_background.set, True)
        self.scheduler.start_coroutine(self._run(work, outcome), context)
        return outcome.promise

    def receive(self, reply: aiohttp.ClientResponse) -> None:
        self.reply = reply
        if self.signal is not None:
            reply.content.on_eof(self._leave_signal)

    def close(self) -> None:
        """Hang up, unless the whole body has arrived and the connection is back in the pool."""
        self._leave_signal()
        if self.reply is not None:
            self.reply.close()

    def interrupt(self) -> list[Resolvers[Any]]:
        """Close, and hand over the outcomes of the steps that were cut short."""
        steps, self._steps = self._steps, {}
        for task in steps:
            task.cancel()
        self.close()
        return list(steps.values())

    async def _run(self, work: Callable[[], Awaitable[T]], outcome: Resolvers[T]) -> None:
        task = asyncio.current_task()
        assert task is not None
        self._steps[task] = outcome
        try:
            with Hold(self.scheduler, "fetch", self._label, in_flight=True):
                outcome.resolve(await work())
        except Exception as error:
            self.close()
            failure = FetchError(f"fetch failed: {self._label}: {str(error) or repr(error)}")
            failure.__cause__ = error
            outcome.reject(failure)
        except asyncio.CancelledError:  # by `interrupt`, or by the end of the program
            self.close()
        finally:
            self._steps.pop(task, None)

    def _on_abort(self, reason: Any) -> None:
        self.scheduler.call_from_any_thread(self._abort, reason)

    def _abort(self, reason: Any) -> None:
        for outcome in self.interrupt():
            outcome.reject(reason)

    def _leave_signal(self) -> None:
        if self.signal is not None:
            self.signal.unsubscribe(self._on_abort)
