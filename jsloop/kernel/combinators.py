"""`Promise.all`, `all_settled`, `any` and `race`.

Once one has settled it lets go of its inputs and they of it, so racing against a long-lived
promise in a loop does not leak, as it does in JavaScript.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar

from jsloop.kernel.errors import reason_of
from jsloop.kernel.promises import FULFILLED, REJECTED, BasePromise, Detached, Reaction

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

    __slots__ = ("api", "inputs", "outer", "result", "waiting")

    def __init__(self, api: str, result: BasePromise) -> None:
        self.api = api
        self.result = result
        self.inputs: list[Input] = []
        self.waiting = 0
        self.outer: Any = None  # its `Detached`, or a combinator that alone waits for it

    def start(self, values: Iterable[Any]) -> None:
        result = self.result
        result._producer = promises = []
        try:
            for value in values:
                promise = value if type(value) is type(result) else result._wrap(value)
                reaction = Input(self.api, promise, result, self)
                result._scheduler.adopt(reaction)
                promises.append(promise)
                self.inputs.append(reaction)
                promise._subscribe(reaction)
                self.waiting += 1
        except BaseException as error:
            self.settle(REJECTED, reason_of(error))
        if self.waiting == 0:
            self.finish(promises)
        elif self.waiting > 0:
            result._work = self

    def is_wanted(self) -> bool:
        return self.outer is None or self.outer.is_wanted()

    def has_settled(self) -> bool:
        return self.waiting < 0

    def resume(self, result: BasePromise, reaction: Reaction) -> None:
        is_alone = isinstance(reaction, Input) and not result._reactions
        self.outer = reaction.combinator if is_alone else None  # type: ignore[attr-defined]

    def abandon(self, result: BasePromise, reaction: Reaction) -> None:
        if not result._reactions:
            self.outer = Detached(result, self.stop)
            self.result = self.outer.source
            self.result._producer = result._producer
            for each in self.inputs:
                each.promise = self.result

    def stop(self) -> None:
        """Nothing wants the result any more, so it stops waiting for its inputs too."""
        inputs, self.inputs, self.waiting = self.inputs, [], -1
        self.result._producer = None
        for reaction in inputs:
            reaction.source._abandon(reaction)

    def take(self, source: BasePromise) -> None:
        self.waiting -= 1
        if self.waiting < 0:
            return
        if self.is_decisive(source._state):
            self.settle(source._state, source._value)
        elif self.waiting == 0:
            self.finish(self.result._producer)

    def is_decisive(self, state: int) -> bool:
        return False

    def finish(self, promises: list[BasePromise]) -> None:
        """Every input has settled, and none was decisive."""

    def settle(self, state: int, value: Any) -> None:
        if self.waiting:
            for reaction in self.inputs:
                reaction.source._unsubscribe(reaction)
        self.inputs = []
        self.waiting = -1
        self.result._settle(state, value)


class Input(Reaction):
    __slots__ = ("combinator",)

    def __init__(
        self, api: str, source: BasePromise, result: BasePromise, combinator: Combinator
    ) -> None:
        self.link(api, source, result)
        self.combinator = combinator

    def run(self) -> None:
        self.combinator.take(self.source)


class All(Combinator):
    __slots__ = ()

    def is_decisive(self, state: int) -> bool:
        return state == REJECTED

    def finish(self, promises: list[BasePromise]) -> None:
        self.settle(FULFILLED, _values(promises))


class AllSettled(Combinator):
    __slots__ = ()

    def finish(self, promises: list[BasePromise]) -> None:
        self.settle(FULFILLED, list(map(_outcome, promises)))


class First(Combinator):
    """`Promise.any`."""

    __slots__ = ()

    def is_decisive(self, state: int) -> bool:
        return state == FULFILLED

    def finish(self, promises: list[BasePromise]) -> None:
        self.settle(REJECTED, AggregateError(_values(promises)))


class Race(Combinator):
    __slots__ = ()

    def is_decisive(self, state: int) -> bool:
        return True


def _values(promises: list[BasePromise]) -> list[Any]:
    return [promise._value for promise in promises]


def _outcome(promise: BasePromise) -> SettledResult[Any]:
    if promise._state == FULFILLED:
        return SettledResult("fulfilled", promise._value, None)
    return SettledResult("rejected", None, promise._value)
