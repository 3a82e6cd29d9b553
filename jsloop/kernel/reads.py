"""Reads that wait in line for values. One that nobody waits for any more takes none."""

from __future__ import annotations

import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any

from jsloop.kernel.promises import BasePromise, Deferred, mark_handled


class Reads:
    """`on_change` is called when a read joins the line, or leaves it unanswered."""

    __slots__ = ("_answered", "_line", "_on_change", "unread")

    def __init__(self, on_change: Callable[[], object]) -> None:
        self.unread: deque[Any] = deque()
        self._on_change = on_change
        self._line: OrderedDict[Read, None] = OrderedDict()
        self._answered: tuple[Read, Any] | None = None

    def join(self, read: Read) -> None:
        # A cancellation can come between an answer and the waiter that it was for.
        if self._answered is not None and not self._answered[0].is_wanted():
            self.unread.appendleft(self._answered[1])
        self._answered = None
        self._line[read] = None
        self._on_change()

    def leave(self, read: Read) -> None:
        if read in self._line:
            del self._line[read]
            self._on_change()

    def first(self) -> Read | None:
        while self._line:
            read = next(iter(self._line))
            if read.is_wanted():
                return read
            del self._line[read]
        return None

    def answer(self) -> None:
        """Give the unread values to the reads that wait."""
        while self.unread and (read := self.first()):
            value = self.unread.popleft()
            if read.resolve(value):
                self._answered = (read, value)
            else:
                self.unread.appendleft(value)


class Read:
    """It holds its promise only while something waits for that, and `reader` until it is answered.

    The promise gets what `convert` makes of a value.
    """

    __slots__ = (
        "_convert", "_held", "_promise", "_reader", "_reads", "_scheduler", "_waiters",
        "_was_cancelled",
    )  # fmt: skip

    def __init__(
        self, reads: Reads, promise: BasePromise, reader: object, convert: Callable[[Any], Any]
    ) -> None:
        self._reads: Reads | None = reads
        self._reader = reader
        self._convert = convert
        self._scheduler = promise._scheduler
        self._promise = weakref.ref(promise, self._on_freed)
        self._held: BasePromise | None = None
        self._waiters = 0
        self._was_cancelled = False
        promise._work = self

    def is_wanted(self) -> bool:
        return self._waiters > 0 or not (self._was_cancelled or self._promise() is None)

    def resolve(self, value: Any) -> bool:
        """False if the promise has just been freed."""
        promise = self._end()
        if promise is None:
            return False
        try:
            Deferred(promise).resolve(self._convert(value))
        except Exception as error:
            Deferred(promise).reject(error)
        promise._work = self  # to hear whether the value gets to a waiter
        return True

    def reject(self, reason: Any, is_expected: bool = False) -> None:
        promise = self._end()
        if promise is not None:
            if is_expected:
                mark_handled(promise)
            Deferred(promise).reject(reason)

    def resume(self, promise: BasePromise) -> None:
        self._waiters += 1
        if self._reads is not None:
            self._held = promise
            if self._was_cancelled and self._waiters == 1:
                self._reads.join(self)

    def abandon(self, promise: BasePromise) -> None:
        self._waiters -= 1
        if not self._waiters:
            self._was_cancelled, self._held = True, None
            self._leave()

    def _on_freed(self, _: object) -> None:
        if not self._was_cancelled:
            self._scheduler.call_after_finalizer(self._leave)
        self._reader = None

    def _leave(self) -> None:
        if self._reads is not None:
            self._reads.leave(self)

    def _end(self) -> BasePromise | None:
        promise, reads = self._promise(), self._reads
        if reads is None:
            return None
        reads._line.pop(self, None)
        if promise is not None:
            self._promise = weakref.ref(promise)  # without the callback, which made a cycle
        self._reads = self._reader = self._held = None
        return promise
