"""One fetch on the network, from the request to the end of the body.

Each wait for the network is a step: an asyncio task that keeps the program alive and holds
virtual time. Between steps nothing does, so a body that nobody reads delays nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextvars import copy_context
from typing import Any

import aiohttp

from jsloop.host import KeptTask, Promise, deferred_promise, start_task
from jsloop.kernel import Deferred, Hold, Scheduler, in_background
from jsloop.platform.abort import AbortSignal
from jsloop.platform.fetching.codings import Decoder, decode, decoders_for
from jsloop.platform.fetching.outgoing import Outgoing
from jsloop.platform.fetching.pool import is_real_work


class FetchError(ConnectionError, TypeError):
    """The network failed; `cause` says how. JavaScript has a `TypeError` for this."""

    @property
    def cause(self) -> BaseException | None:
        return self.__cause__


class Transfer:
    def __init__(self, scheduler: Scheduler, request: Outgoing, signal: AbortSignal | None) -> None:
        self.scheduler = scheduler
        self.signal = signal
        self.reply: aiohttp.ClientResponse | None = None
        self._request = request
        self._label = f"{request.method} {request.address.label}"
        self._decoders: list[Decoder] = []
        self._decoded: Iterator[bytes] = iter(())
        self._steps: dict[asyncio.Task[Any], Deferred] = {}
        if signal is not None:
            signal.subscribe(self._on_abort)

    @property
    def is_busy(self) -> bool:
        return bool(self._steps)

    def step[T](self, work: Callable[[], Awaitable[T]]) -> Promise[T]:
        promise, outcome = deferred_promise(self.scheduler, "fetch")
        outcome.stop_with(self.cancel)
        context = copy_context()
        context.run(in_background.set, True)
        hold = Hold(
            self.scheduler,
            "fetch",
            self._label,
            in_flight=is_real_work(self.scheduler, self._request),
        )
        start_task(self.scheduler.loop, self._run(work, outcome, hold), context)
        return promise

    def receive(self, reply: aiohttp.ClientResponse) -> None:
        self.reply = reply
        if codings := reply.headers.getall("Content-Encoding", None):
            self._decoders = decoders_for(",".join(codings))
        if self.signal is not None:
            reply.content.on_eof(self._leave_signal)

    def rest_if_here(self) -> bytes | None:
        """All that is left of the body, if that needs no step."""
        assert self.reply is not None
        content = self.reply.content
        is_here = content.is_eof() and content.exception() is None and not self._decoders
        return content.read_nowait() if is_here else None

    async def read(self) -> bytes:
        """The next piece of the body, which is empty only at its end. Cancelling loses none."""
        assert self.reply is not None
        while not (piece := next(self._decoded, b"")):
            if not (chunk := await self.reply.content.readany()):
                break
            self._decoded = decode([chunk], self._decoders)
        return piece

    def close(self) -> None:
        """Hang up, unless the whole body has arrived and the connection is back in the pool."""
        self._leave_signal()
        if self.reply is not None:
            self.reply.close()

    def pause(self) -> list[Deferred]:
        """Stop waiting for the network. Returns the outcomes of the steps that this cuts short."""
        steps, self._steps = self._steps, {}
        for task in steps:
            task.cancel()
        return list(steps.values())

    def cancel(self) -> None:
        self.pause()
        self.close()

    async def _run[T](
        self, work: Callable[[], Awaitable[T]], outcome: Deferred, hold: Hold
    ) -> None:
        with hold, KeptTask(self.scheduler) as kept:
            self._steps[kept.task] = outcome
            try:
                # How many steps a body takes is up to the network, so only the head has a turn.
                outcome.resolve(await (work() if self.reply else self._in_turn(work(), hold)))
            except Exception as error:
                self.close()
                failure = FetchError(f"fetch failed: {self._label}: {_explain(error)}")
                failure.__cause__ = error
                outcome.reject(failure)
            except asyncio.CancelledError as cancellation:
                if kept.task in self._steps:
                    self.close()
                    if not kept.is_abandoned:
                        outcome.reject(cancellation)
            finally:
                self._steps.pop(kept.task, None)

    async def _in_turn[T](self, work: Awaitable[T], hold: Hold) -> T:
        clock = self.scheduler.clock
        if not clock.is_virtual or hold in self.scheduler.in_flight:
            return await clock.await_in_turn(work, hold)
        # This loop's own server may need later results to answer, so it holds no place meanwhile.
        return await clock.await_in_turn(_ready(await work), hold)

    def _on_abort(self, reason: Any) -> None:
        self.scheduler.call_from_any_thread(self._abort, reason)

    def _abort(self, reason: Any) -> None:
        for outcome in self.pause():
            outcome.reject(reason)
        self.close()

    def _leave_signal(self) -> None:
        if self.signal is not None:
            self.signal.unsubscribe(self._on_abort)


async def _ready[T](value: T) -> T:
    return value


def _explain(error: Exception) -> str:
    if type(error) is aiohttp.ClientConnectionError and error.__cause__ is not None:
        return repr(error.__cause__)  # what a request's stream raised, which aiohttp leaves out
    return str(error) or repr(error)
