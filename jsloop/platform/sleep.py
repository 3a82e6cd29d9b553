"""`sleep`: a timer as a promise."""

from __future__ import annotations

from typing import Any, TypeVar, overload

from jsloop.core.clock import Delay
from jsloop.platform.abort import AbortError, AbortSignal, require_signal
from jsloop.promises.promise import Promise
from jsloop.scheduling import set_timeout

T = TypeVar("T")


@overload
def sleep(delay: Delay = 0, *, signal: AbortSignal | None = None) -> Promise[None]: ...
@overload
def sleep(delay: Delay, value: T, signal: AbortSignal | None = None) -> Promise[T]: ...
def sleep(delay: Delay = 0, value: Any = None, signal: AbortSignal | None = None) -> Promise[Any]:
    """A promise of `value` after `delay` milliseconds. An abort rejects it and frees the loop."""
    promise, resolve, reject = Promise.with_resolvers()
    if signal is None:
        set_timeout(resolve, delay, value)
        return promise
    require_signal("sleep", signal)

    def on_time() -> None:
        signal.unsubscribe(on_abort)
        resolve(value)

    def on_abort(reason: Any) -> None:
        timer.cancel()
        reject(reason if isinstance(reason, AbortError) else AbortError(cause=reason))

    timer = set_timeout(on_time, delay)
    signal.subscribe(on_abort)
    return promise
