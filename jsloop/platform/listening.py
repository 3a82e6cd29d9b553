"""Awaiting events, as Node's `events.once` and `events.on` do: the next one, or each in turn."""

import functools
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Hashable
from typing import Any, NamedTuple

from jsloop.host import Promise, current, deferred_promise, queue_microtask
from jsloop.kernel import Deferred, Read, Reads, as_exception
from jsloop.platform.abort import AbortError, AbortSignal, require_signal
from jsloop.platform.emitter import EventEmitter
from jsloop.platform.events import EventTarget
from jsloop.platform.globals import Process

type Source = EventEmitter | EventTarget | Process


def once(source: Source, event: Hashable, signal: AbortSignal | None = None) -> Promise[Any]:
    """A promise of the next event's arguments, as a list. An emitter's `"error"` rejects it."""
    promise, inner = deferred_promise(current(), "once")
    wait = Wait("once", signal, inner)
    wait.start(_listen("once", source, event, wait))
    if signal is not None and signal.aborted:
        return promise
    # Node's is an async function that returns a promise, which takes two more ticks.
    outer, deferred = deferred_promise(current(), "once")
    deferred.stop_with(wait.close)
    queue_microtask(promise.then, deferred.resolve, deferred.reject)
    return outer


def on(source: Source, event: Hashable, signal: AbortSignal | None = None) -> Reader:
    """Each event's arguments from now on, as a list, for an `async for`."""
    inbox = Inbox("on", signal)
    inbox.start(_listen("on", source, event, inbox))
    return Reader(inbox)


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
    """Settles a promise with the first value."""

    __slots__ = ("_deferred",)

    def __init__(self, api: str, signal: AbortSignal | None, deferred: Deferred) -> None:
        super().__init__(api, signal)
        self._deferred = deferred
        deferred.stop_with(self.close)

    def deliver(self, value: Any) -> None:
        if self.close():
            self._deferred.resolve(value)

    def fail(self, reason: Any) -> None:
        if self.close():
            self._deferred.reject(reason)


class Inbox(Receiver):
    """Keeps every value until it is read."""

    __slots__ = ("_open_source", "_reads")

    def __init__(self, api: str, signal: AbortSignal | None) -> None:
        super().__init__(api, signal)
        self._open_source: Callable[[], Callable[[], object]] | None = None
        self._reads = Reads(self._answer_reads)

    def start_when_read(self, open_source: Callable[[], Callable[[], object]]) -> None:
        self._open_source = open_source

    def deliver(self, value: Any) -> None:
        self._reads.unread.append(value)
        self._answer_reads()

    def fail(self, reason: Any) -> None:
        if self.close():
            self.deliver(_Failure(reason))

    def take(self, reader: object) -> Promise[Any]:
        """The read keeps `reader`, which would close the inbox if it were freed too soon."""
        open_source, self._open_source = self._open_source, None
        if open_source is not None:
            self.start(open_source())
        promise, _ = deferred_promise(current(), "anext")
        self._reads.join(Read(self._reads, promise, reader, _value_of))
        return promise

    def leave(self) -> None:
        """Stop the source and end the reads that wait. A finalizer calls this, on any thread."""
        self._open_source = None
        self._scheduler.call_from_any_thread(self.close)
        self._scheduler.call_from_any_thread(self._answer_reads)

    def _answer_reads(self) -> None:
        self._reads.answer()
        while self._stop_source is None and (read := self._reads.first()):
            read.reject(StopAsyncIteration(), is_expected=True)


class _Failure(NamedTuple):
    reason: Any


def _value_of(item: Any) -> Any:
    if type(item) is _Failure:
        raise as_exception(item.reason)
    return item


class Reader:
    """Apart from its inbox, which the source holds, so that dropping it stops the source."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def __aiter__(self) -> AsyncIterator[Any]:
        return _Iteration(self)

    def __anext__(self) -> Promise[Any]:
        return self._inbox.take(self)

    async def aclose(self) -> None:
        self._inbox.leave()

    def __del__(self) -> None:
        self._inbox.leave()


class _Iteration:
    """One `async for`, which tells nobody that it was left, but does free this."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def __aiter__(self) -> _Iteration:
        return self

    def __anext__(self) -> Promise[Any]:
        return self._reader._inbox.take(self)

    def __del__(self) -> None:
        self._reader._inbox.leave()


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
    if isinstance(source, Process):  # it has no "error" event
        listeners = {event: on_event}
    for name, listener in listeners.items():
        source.on(name, listener)
    return lambda: [source.off(name, listener) for name, listener in listeners.items()]
