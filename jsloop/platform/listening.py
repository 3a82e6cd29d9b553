"""Awaiting events, as Node's `events.once` and `events.on` do: the next one, or each in turn."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Callable, Hashable
from typing import Any

from jsloop.core.scheduler import current
from jsloop.platform.abort import AbortError, AbortSignal, require_signal
from jsloop.platform.emitter import EventEmitter
from jsloop.platform.events import EventTarget
from jsloop.promises.cell import REJECTED, Resolver
from jsloop.promises.promise import Promise, Resolvers


def once(
    source: EventEmitter | EventTarget, event: Hashable, signal: AbortSignal | None = None
) -> Promise[Any]:
    """A promise of the next event's arguments, as a list. An emitter's `"error"` rejects it."""
    wait = _EventWait("once", signal)
    wait.start(_listen("once", source, event, wait))
    if signal is not None and signal.aborted:
        return wait.promise
    # Node's is an async function that returns a promise, which takes two more ticks.
    outer = Promise._pending(current())
    outer._resolve(wait.promise)
    return outer


def on(
    source: EventEmitter | EventTarget, event: Hashable, signal: AbortSignal | None = None
) -> AsyncIterator[Any]:
    """Each event's arguments from now on, as a list, for an `async for`."""
    inbox = Inbox("on", signal)
    inbox.start(_listen("on", source, event, inbox))
    return inbox.reader()


class Receiver(ABC):
    """Takes values from a source until it closes, which a failure or an abort also does."""

    __slots__ = ("_scheduler", "_signal", "_stop_source")

    def __init__(self, api: str, signal: AbortSignal | None) -> None:
        self._scheduler = current()
        self._signal = None if signal is None else require_signal(api, signal)
        self._stop_source: Callable[[], object] | None = None

    def start(self, stop_source: Callable[[], object]) -> None:
        self._stop_source = stop_source
        if self._signal is not None:
            self._signal.subscribe(self._on_abort)

    @abstractmethod
    def deliver(self, value: Any) -> None: ...

    @abstractmethod
    def fail(self, reason: Any) -> None: ...

    def close(self) -> bool:
        """Stop the source, and return whether it was still going."""
        stop_source, self._stop_source = self._stop_source, None
        if stop_source is None:
            return False
        stop_source()
        if self._signal is not None:
            self._signal.unsubscribe(self._on_abort)
        return True

    def _on_abort(self, reason: Any) -> None:
        self._scheduler.call_from_any_thread(self.fail, AbortError(cause=reason))


class Wait(Receiver):
    """A promise of the first value."""

    __slots__ = ("promise",)

    def __init__(self, api: str, signal: AbortSignal | None) -> None:
        super().__init__(api, signal)
        self.promise = Promise._pending(self._scheduler)

    def deliver(self, value: Any) -> None:
        if self.close():
            self.promise._resolve(value)

    def fail(self, reason: Any) -> None:
        if self.close():
            self.promise._settle(REJECTED, reason)


class _EventWait(Wait):
    """Another thread may send the event, and `run` waits for threads while it sees a resolver."""

    __slots__ = ("_resolver",)

    def __init__(self, api: str, signal: AbortSignal | None) -> None:
        super().__init__(api, signal)
        self._resolver = Resolver(self.promise)


class Inbox(Receiver):
    """Keeps every value until it is read."""

    __slots__ = ("_ending", "_readers", "_unread")

    def __init__(self, api: str, signal: AbortSignal | None) -> None:
        super().__init__(api, signal)
        self._unread: deque[Any] = deque()
        self._readers: Resolvers[None] | None = None  # what they wait on while nothing is unread
        self._ending: list[Any] = []  # the reason, once there is one

    def deliver(self, value: Any) -> None:
        self._unread.append(value)
        self._wake_readers()

    def fail(self, reason: Any) -> None:
        if self.close():
            self._ending.append(reason)
            self._wake_readers()

    def reader(self) -> AsyncIterator[Any]:
        return _Reader(self)

    async def take(self) -> Any:
        if self._unread:
            await Promise.resolve()  # each step of JavaScript's `for await` takes a tick
        while not self._unread:
            if self._ending:
                await Promise.reject(self._ending.pop())
            if self._stop_source is None:
                raise StopAsyncIteration
            self._readers = self._readers or Promise.with_resolvers()
            await self._readers.promise
        return self._unread.popleft()

    def _wake_readers(self) -> None:
        readers, self._readers = self._readers, None
        if readers is not None:
            readers.resolve()


class _Reader:
    """Apart from its inbox, which the source holds, so that a `break` frees it at once."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def __aiter__(self) -> _Reader:
        return self

    async def __anext__(self) -> Any:
        return await self._inbox.take()

    async def aclose(self) -> None:
        self._inbox.close()
        self._inbox._wake_readers()

    def __del__(self) -> None:
        self._inbox._scheduler.call_from_any_thread(self._inbox.close)


def _listen(api: str, source: Any, event: Any, receiver: Receiver) -> Callable[[], object]:
    """Send the source's events to the receiver, and return the way to stop that."""
    # An emitter calls its listeners on whichever thread emits.
    tell = receiver._scheduler.call_from_any_thread

    def on_event(*args: Any) -> None:
        tell(receiver.deliver, list(args))

    def on_error(error: Any = None) -> None:
        tell(receiver.fail, error)

    if not hasattr(source, "off"):
        if not isinstance(source, EventTarget):
            kind = type(source).__name__
            raise TypeError(f"{api}() needs an EventEmitter or an EventTarget, not {kind}")
        source.add_event_listener(event, on_event)
        return functools.partial(source.remove_event_listener, event, on_event)
    listeners = {"error": on_error, event: on_event}
    for name, listener in listeners.items():
        source.on(name, listener)
    return lambda: [source.off(name, listener) for name, listener in listeners.items()]
