"""All that the recorder knows of the inside of promises: their states and their microtasks."""

from __future__ import annotations

from collections.abc import Iterator
from types import FrameType
from typing import Any

from jsloop.core.origins import Place
from jsloop.promises.cell import FULFILLED, PENDING, Cell
from jsloop.promises.combinators import Combinator
from jsloop.promises.promise import Resolvers
from jsloop.teach.journal import PromiseFacts, Work
from jsloop.teach.naming import api_name, callback_name, summary
from jsloop.teach.sources import Sources

_METHODS = {"Promise.then": "then", "Promise.catch": "catch", "Promise.finally_": "finally_"}
_COMBINATORS = {"All": "all", "AllSettled": "all_settled", "First": "any", "Race": "race"}


class Promises:
    """The promises that the user's code was given, until they settle."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.pending: dict[Cell, PromiseFacts] = {}

    def discover(self, frame: FrameType, result: object, place: Place) -> PromiseFacts | None:
        """Take note of the promise that a function of jsloop's returns, if it is a new one."""
        code = frame.f_code
        if code.co_name == "__init__":
            result = frame.f_locals.get("self")
        elif isinstance(result, Resolvers):
            result = result.promise
        if not isinstance(result, Cell) or result in self.pending or not hasattr(result, "_state"):
            return None
        api, variables = api_name(frame), frame.f_locals
        if code.co_freevars == ("function",):  # what `@async_function` makes
            label = f"{callback_name(variables['function'], self._sources)}()"
        else:
            arguments = (variables.get(name) for name in code.co_varnames[: code.co_argcount])
            functions = (
                each for each in arguments if callable(each) and not isinstance(each, type)
            )
            shown = next((callback_name(each, self._sources) for each in functions), "…")
            label = f"{_METHODS.get(api, api)}({shown})"
        facts = self.pending[result] = PromiseFacts(label, place)
        return facts

    def settled(self, candidates: Any) -> Iterator[PromiseFacts]:
        for promise in candidates:
            if isinstance(promise, Cell) and promise in self.pending and promise._state != PENDING:
                facts = self.pending.pop(promise)
                facts.state, facts.value = _state_of(promise), summary(promise._value)
                yield facts


def source_of(reaction: object) -> Any:
    """The promise that a microtask reacts to."""
    return reaction[-1] if isinstance(reaction, Combinator) else getattr(reaction, "_source", None)


def context_of(reaction: object) -> Any:
    return getattr(reaction, "_context", None) or getattr(reaction, "context", None)


def outcome_of(reaction: object) -> str:
    source = source_of(reaction)
    return _state_of(source) if isinstance(source, Cell) else ""


def name_handler(work: Work, reaction: object, sources: Sources) -> None:
    """`then` has two handlers, and only now is it known which of them will run, if any."""
    if not isinstance(reaction, Cell):
        return
    is_fulfilled = outcome_of(reaction) == "fulfilled"
    handler = reaction._on_fulfilled if is_fulfilled else reaction._on_rejected
    if handler is None:
        outcome = "value" if is_fulfilled else "rejection"
        work.note = f"`{work.name}` is not called for a {outcome}, so the {outcome} passes on"
    elif not is_fulfilled and reaction._on_fulfilled is not None and work.name != "finally_":
        work.name = callback_name(handler, sources)


def describe_reaction(reaction: object) -> Work:
    """A microtask that the standard asks for, and that has no callback of the user's."""
    if isinstance(reaction, Combinator):
        name = f"Promise.{_COMBINATORS[type(reaction).__name__]}"
        return Work("reaction", name, note=f"`{name}` takes in the outcome of one of its inputs")
    if hasattr(reaction, "leader"):
        note = "a promise that was resolved with another promise starts to follow it"
        return Work("reaction", "follow promise", note=note)
    if isinstance(reaction, Cell):
        note = "a promise takes on the outcome of the promise that it follows"
        return Work("reaction", "take outcome", note=note)
    return Work("reaction", "internal", is_plumbing=True)


def _state_of(promise: Cell) -> str:
    return "fulfilled" if promise._state == FULFILLED else "rejected"
