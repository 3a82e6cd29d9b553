"""Reads that wait in line for values. One that nobody waits for any more takes none."""

from __future__ import annotations

import itertools
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any

from jsloop.kernel.combinators import Combinator, Input
from jsloop.kernel.errors import reason_of
from jsloop.kernel.promises import PENDING, BasePromise, Deferred, Reaction, mark_handled


class Reads:
    """`on_change` is called when a read joins the line or leaves it, or a value comes back."""

    __slots__ = ("_combined", "_line", "_numbers", "_on_change", "_returned", "unread")

    def __init__(self, on_change: Callable[[], object]) -> None:
        self.unread: deque[Any] = deque()
        self._on_change = on_change
        self._line: OrderedDict[Read, None] = OrderedDict()
        self._numbers = itertools.count()
        self._returned: list[tuple[int, Any]] = []  # answers that got to no waiter, numbered
        self._combined: list[Read] = []  # that a combinator waits for, or has the answer of

    def join(self, read: Read) -> None:
        self._line[read] = None
        self.update()

    def update(self) -> None:
        if self._combined:
            self._combined = [read for read in self._combined if not read.is_decided()]
        returned, self._returned = self._returned, []
        if returned:
            self.unread.extendleft(value for _, value in sorted(returned, reverse=True))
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
            value = self.unread.popleft()  # first, since a reader's finalizer may call this again
            if not read.resolve(value):
                self.unread.appendleft(value)


class Read:
    """It holds its promise only while something waits for that, and `reader` until it is answered.

    The promise gets what `convert` makes of a value, or what it raises.
    """

    __slots__ = (
        "_answer", "_combinators", "_convert", "_held", "_promise", "_reader", "_reads",
        "_scheduler", "_waiters", "_was_awaited",
    )  # fmt: skip

    def __init__(
        self, reads: Reads, promise: BasePromise, reader: object, convert: Callable[[Any], Any]
    ) -> None:
        self._reads = reads
        self._reader = reader
        self._convert = convert
        self._scheduler = promise._scheduler
        self._promise = weakref.ref(promise, self._on_freed)
        self._held: BasePromise | None = None
        self._answer: tuple[int, Any] | None = None
        self._waiters = 0
        self._combinators: tuple[Combinator, ...] = ()
        self._was_awaited = False
        promise._work = self

    def is_wanted(self) -> bool:
        if not self._was_awaited:
            return self._promise() is not None
        return self._waiters > 0 or any(each.is_wanted() for each in self._combinators)

    def is_decided(self) -> bool:
        """Whether its combinators are over. If they were given up, its answer goes back."""
        if self.is_wanted():
            return all(each.has_settled() for each in self._combinators)
        self._give_back()
        return True

    def resolve(self, value: Any) -> bool:
        """False if the promise has just been freed."""
        promise = self._leave_line()
        if promise is None:
            return False
        self._answer = (next(self._reads._numbers), value)
        try:
            Deferred(promise).resolve(self._convert(value))
        except BaseException as error:
            Deferred(promise).reject(reason_of(error))
        promise._work = self  # to hear whether the value gets to a waiter
        return True

    def reject(self, reason: Any, is_expected: bool = False) -> None:
        promise = self._leave_line()
        if promise is not None and promise._state == PENDING:
            if is_expected:
                mark_handled(promise)
            Deferred(promise).reject(reason)

    def resume(self, promise: BasePromise, reaction: Reaction) -> None:
        had_left = not self.is_wanted()
        self._was_awaited = True
        if isinstance(reaction, Input):
            self._combinators += (reaction.combinator,)
            self._reads._combined.append(self)
        else:
            self._waiters += 1
        if promise._state == PENDING:
            self._held = promise
            if had_left:
                self._reads.join(self)

    def abandon(self, promise: BasePromise, reaction: Reaction) -> None:
        self._waiters -= not isinstance(reaction, Input)
        if not self.is_wanted():
            self._held = None
            self._give_back()
            self._withdraw()

    def _give_back(self) -> None:
        """A cancellation has come between the answer and its waiter, so nobody has seen that."""
        answer, self._answer = self._answer, None
        if answer is not None:
            self._reads._returned.append(answer)
            if (promise := self._promise()) is not None:
                promise._state, promise._value, promise._rejection = PENDING, None, None

    def _on_freed(self, _: object) -> None:
        if not self._was_awaited:
            self._give_back()
            self._scheduler.call_after_finalizer(self._withdraw)
        self._reader = None

    def _withdraw(self) -> None:
        self._reads._line.pop(self, None)
        self._reads.update()

    def _leave_line(self) -> BasePromise | None:
        self._reads._line.pop(self, None)
        promise, self._reader, self._held = self._promise(), None, None
        return promise
