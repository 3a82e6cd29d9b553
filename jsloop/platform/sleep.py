"""Node's `timers/promises`: a timeout as a promise, and an interval as an async iterator."""

from collections.abc import Callable
from typing import Any, overload

from jsloop.host import Promise, current, deferred_promise, set_interval, set_timeout, stoppable
from jsloop.kernel import Delay
from jsloop.platform.abort import AbortSignal
from jsloop.platform.listening import Inbox, Reader, Wait


@overload
def sleep(
    delay: Delay = 0, *, signal: AbortSignal | None = None, ref: bool = True
) -> Promise[None]: ...
@overload
def sleep[T](
    delay: Delay, value: T, signal: AbortSignal | None = None, *, ref: bool = True
) -> Promise[T]: ...
def sleep(
    delay: Delay = 0, value: Any = None, signal: AbortSignal | None = None, *, ref: bool = True
) -> Promise[Any]:
    """A promise of `value` after `delay` milliseconds. An abort rejects it and frees the loop."""
    promise, deferred = deferred_promise(current(), "sleep")
    try:
        if signal is None:
            timer = set_timeout(_wake, delay, deferred.resolve, value)
            deferred.stop_with(timer.cancel)
        else:
            wait = Wait("sleep", signal, deferred)
            timer = set_timeout(_wake, delay, wait.deliver, value)
            wait.start(timer.cancel)
    except TypeError as error:
        deferred.reject(error)
        return promise
    if not ref:
        timer.unref()
    if signal is None or signal.aborted or not current().in_node:
        return promise
    # Node tidies up in a `finally` between two more promises, which takes five ticks in all.
    return stoppable(promise.then().finally_(lambda: None), "sleep", wait.close)


def _wake[T](deliver: Callable[[T], None], value: T) -> None:
    deliver(value)


_wake.__qualname__ = "sleep"  # what lists of pending timers call it


def interval(delay: Delay, value: Any = None, signal: AbortSignal | None = None) -> Reader:
    """Give `value` every `delay` ms from the first read on. Missed beats come in a burst."""
    inbox = Inbox("interval", signal)
    inbox.start_when_read(lambda: set_interval(inbox.deliver, delay, value).cancel)
    return Reader(inbox)
