"""`Promise.all`, `all_settled`, `any` and `race`.

Once one has settled it lets go of its inputs and they of it, so racing against a long-lived
promise in a loop does not leak, as it does in JavaScript.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar

from jsloop.core.errors import STOPS
from jsloop.promises.cell import FULFILLED, REJECTED, Cell, reason_of

T_co = TypeVar("T_co", covariant=True)


class AggregateError(Exception):
    """Every promise given to `Promise.any` was rejected; `errors` has the reasons in order."""

    def __init__(self, errors: Iterable[Any], message: str = "all promises were rejected") -> None:
        self.errors = list(errors)
        super().__init__(self.errors, message)

    def __str__(self) -> str:
        shown = ", ".join(map(repr, self.errors[:3])) + (", ..." if len(self.errors) > 3 else "")
        return f"{self.args[1]}: {shown}" if shown else str(self.args[1])


class SettledResult(Generic[T_co]):
    """One outcome of `Promise.all_settled`: a `value` or a `reason`, as `status` says."""

    __slots__ = __match_args__ = ("status", "value", "reason")

    def __init__(
        self, status: Literal["fulfilled", "rejected"], value: T_co | None, reason: Any
    ) -> None:
        self.status = status
        self.value = value
        self.reason = reason

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SettledResult):
            return NotImplemented
        return (self.status, self.value, self.reason) == (other.status, other.value, other.reason)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        outcome = (
            f"value={self.value!r}" if self.status == "fulfilled" else f"reason={self.reason!r}"
        )
        return f"SettledResult(status={self.status!r}, {outcome})"


class Combinator(deque[Cell]):
    """Collects outcomes until all are in, or until one settles the result by itself.

    It is the reaction of all its inputs at once, and so saves an object for each. As a deque
    it holds those that have settled, and whose microtasks have yet to run.
    """

    decisive: tuple[int, ...] = ()

    _source = property(fset=deque.append)
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__

    def __init__(self, result: Any, inputs: Iterable[Any]) -> None:
        self.result = result
        self.inputs: list[Cell] = []
        self.waiting = 0
        kind, scheduler = type(result), result._scheduler
        try:
            for value in inputs:
                promise = value if type(value) is kind else kind.resolve(value)
                self.inputs.append(promise)
                reactions = promise._reactions
                if reactions is self or (type(reactions) is dict and self in reactions):
                    continue  # the same pending promise again
                promise._subscribe(self, scheduler)
                self.waiting += 1
        except STOPS:
            raise
        except BaseException as error:
            self.settle(REJECTED, reason_of(error))
        if self.waiting == 0:
            self.finish(self.inputs)

    def _react(self) -> None:
        source = self.popleft()
        self.waiting -= 1
        if source._state in self.decisive:
            self.settle(source._state, source._value)
        elif self.waiting == 0:
            self.finish(self.inputs)

    def finish(self, promises: list[Cell]) -> None:
        """Every input has settled, and none was decisive."""

    def settle(self, state: int, value: Any) -> None:
        inputs, self.inputs = self.inputs, []
        if self.waiting:
            for promise in inputs:
                promise._unsubscribe(self)
        self.decisive = ()
        self.waiting = -1
        self.result._settle(state, value)


class All(Combinator):
    decisive = (REJECTED,)

    def finish(self, promises: list[Cell]) -> None:
        self.settle(FULFILLED, [promise._value for promise in promises])


class AllSettled(Combinator):
    def finish(self, promises: list[Cell]) -> None:
        self.settle(FULFILLED, list(map(_outcome, promises)))


class First(Combinator):
    """`Promise.any`."""

    decisive = (FULFILLED,)

    def finish(self, promises: list[Cell]) -> None:
        self.settle(REJECTED, AggregateError(promise._value for promise in promises))


class Race(Combinator):
    decisive = (FULFILLED, REJECTED)


def _outcome(promise: Cell) -> SettledResult[Any]:
    if promise._state == FULFILLED:
        return SettledResult("fulfilled", promise._value, None)
    return SettledResult("rejected", None, promise._value)
