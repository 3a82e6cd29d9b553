"""All that the recorder knows of the inside of promises: their states and their microtasks."""

from __future__ import annotations

from collections.abc import Iterator
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from jsloop.core.callbacks import unwrap
from jsloop.promises.cell import FULFILLED, PENDING, Cell
from jsloop.promises.combinators import Combinator
from jsloop.promises.promise import Resolvers
from jsloop.teach.journal import PromiseFacts, Work
from jsloop.teach.naming import add_arguments, api_name, callback_name, summary
from jsloop.teach.sources import Sources

_METHODS = {"Promise.then": "then", "Promise.catch": "catch", "Promise.finally_": "finally_"}
_OUTSIDE = ("jsloop.platform.fetch", "jsloop.workers")
_COMBINATORS = {"All": "all", "AllSettled": "all_settled", "First": "any", "Race": "race"}


class Promises:
    """The promises that the user's code was given, until they settle."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.pending: dict[Cell, PromiseFacts] = {}
        self._labels: WeakKeyDictionary[Cell, str] = WeakKeyDictionary()

    def discover(self, frame: FrameType, result: object) -> PromiseFacts | None:
        """Take note of the promise that a function of jsloop's returns, if it is a new one."""
        code, caller = frame.f_code, frame.f_back
        if code.co_name == "__init__":
            result = frame.f_locals.get("self")
        elif isinstance(result, Resolvers):
            result = result.promise
        if not (isinstance(result, Cell) and hasattr(result, "_state")) or result in self._labels:
            return None
        assert caller is not None
        api = api_name(frame)
        if api in _METHODS:  # the text of a link would be that of the whole chain up to it
            handlers = map(frame.f_locals.get, code.co_varnames[1 : code.co_argcount])
            names = (callback_name(each, self._sources) for each in handlers if callable(each))
            label = f"{_METHODS[api]}({', '.join(names)})"
        else:
            label = self._sources.call_text(caller) or f"{api}(…)"
        module = str(frame.f_globals.get("__name__"))
        is_outside = result._state == PENDING and module.startswith(_OUTSIDE)
        self._labels[result] = label
        facts = self.pending[result] = PromiseFacts(label, is_outside)
        return facts

    def label_of(self, promise: object) -> str:
        return self._labels.get(promise, "") if isinstance(promise, Cell) else ""

    def settled(self, candidates: Any) -> Iterator[PromiseFacts]:
        for promise in candidates:
            if isinstance(promise, Cell) and promise._state != PENDING and promise in self.pending:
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
    first = reaction._on_fulfilled  # which the work was named after, if there is one
    handler = first if is_fulfilled else reaction._on_rejected
    if handler is None:
        outcome = "value" if is_fulfilled else "rejection"
        work.note = f"`{work.name}` is not called for a {outcome}, so the {outcome} passes on"
    elif first is not None and unwrap(first) is not unwrap(handler):
        work.name = callback_name(handler, sources)
    if handler is print:
        add_arguments(work, (reaction._source._value,))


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
        return Work("reaction", "follow promise", note=note)
    return Work("reaction", "internal", is_plumbing=True)


def _state_of(promise: Cell) -> str:
    return "fulfilled" if promise._state == FULFILLED else "rejected"
