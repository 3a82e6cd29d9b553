"""`Promise.all`, `all_settled`, `any` and `race`.

Once one has settled it lets go of its inputs and they of it, so racing against a long-lived
promise in a loop does not leak, as it does in JavaScript.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, Literal, TypeVar

from jsloop.core.errors import STOPS
from jsloop.promises.cell import FULFILLED, PENDING, REJECTED, Cell, reason_of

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


class Combinator:
    """Collects outcomes until all are in, or until one settles the result by itself."""

    decisive: tuple[int, ...] = ()

    def __init__(self, result: Cell, inputs: Iterable[Any], as_promise: Callable[[Any], Cell]):
        self.result = result
        self.members: list[_Member] = []
        scheduler, members = result._scheduler, self.members
        try:
            for value in inputs:
                member = _Member()
                member.combinator = self
                member.promise = as_promise(value)
                member.promise._subscribe(member, scheduler)
                members.append(member)
        except STOPS:
            raise
        except BaseException as error:
            self.settle(REJECTED, reason_of(error))
        self.waiting = len(self.members)
        if not self.waiting and result._state == PENDING:
            self.finish([])

    def finish(self, promises: list[Cell]) -> None:
        """Every input has settled, and none was decisive."""

    def settle(self, state: int, value: Any) -> None:
        members, self.members = self.members, []
        self.decisive = ()
        self.waiting = -1
        for member in members:
            if member.promise._reactions is not None:
                member.promise._unsubscribe(member)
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


class _Member:
    __slots__ = ("_source", "combinator", "promise")

    _source: Any
    combinator: Combinator
    promise: Cell

    def _react(self) -> None:
        combinator, source = self.combinator, self._source
        if source._state in combinator.decisive:
            combinator.settle(source._state, source._value)
            return
        combinator.waiting -= 1
        if combinator.waiting == 0 and combinator.members:
            combinator.finish([member.promise for member in combinator.members])


def _outcome(promise: Cell) -> SettledResult[Any]:
    if promise._state == FULFILLED:
        return SettledResult("fulfilled", promise._value, None)
    return SettledResult("rejected", None, promise._value)
