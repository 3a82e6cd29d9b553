"""Which promises a recording shows, and what it calls them and their reactions."""

import sys
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from jsloop.kernel import BasePromise, Finally, Job, Reaction, Then, outcome_of
from jsloop.teach.trace.record.journal import Handler, PromiseFacts, Stack, Work
from jsloop.teach.trace.record.naming import api_name, arguments_text, callback_name, summary
from jsloop.teach.trace.record.sources import Call, Sources

_OUTSIDE = ("jsloop.platform.fetch", "jsloop.workers")
# The microtasks that the standard asks for, and that have no callback of the user's.
_OWN_REACTIONS = {
    "follow": (
        "follow promise",
        "a promise that was resolved with another promise starts to follow it",
    ),
    "follow outcome": (
        "follow promise",
        "a promise takes on the outcome of the promise that it follows",
    ),
    "after finally_": ("finally_", "`finally_` passes on the outcome that it had held back"),
}


class Promises:
    """The promises that the user's code was given, until they settle."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._pending: WeakKeyDictionary[BasePromise, PromiseFacts] = WeakKeyDictionary()
        self._labels: WeakKeyDictionary[BasePromise, str] = WeakKeyDictionary()
        # A function such as `sleep` may make several promises. It hands out its first, or the
        # end of the chain that it builds on that.
        self._maker: FrameType | None = None
        self._handed_out: BasePromise | None = None
        self._made_at: WeakKeyDictionary[BasePromise, Stack] = WeakKeyDictionary()
        # By a reason's id and text, since holding on to it would keep its frames alive.
        self._rejected_at: dict[tuple[int, str], Stack] = {}

    def add(self, promise: BasePromise, api: str, call: Call | None) -> PromiseFacts | None:
        """Take note of a new promise, if it is one that the user's code gets."""
        if call is None or not api or (call.library is not None and call.library is self._maker):
            return None
        module = "" if call.library is None else str(call.library.f_globals.get("__name__"))
        if module and not module.startswith("jsloop."):
            return None
        self._maker, self._handed_out = call.library, promise
        name = api if call.library is None else api_name(call.library)
        label = self._labels[promise] = self._sources.call_text(call.caller) or f"{name}(…)"
        self._made_at[promise] = self._sources.stack(call.caller)
        facts = self._pending[promise] = PromiseFacts(label, module.startswith(_OUTSIDE))
        return facts

    def note_link(self, reaction: Reaction, call: Call | None) -> None:
        derived = reaction.promise
        if call is None or reaction.api == "await":
            return
        if call.library is None and derived in self._pending:
            if isinstance(reaction, Then | Finally):  # its text would be that of the whole chain
                names = (callback_name(each, self._sources) for each in _handlers_of(reaction))
                label = f"{reaction.api}({', '.join(names)})"
                self._labels[derived] = self._pending[derived].label = label
        elif call.library is self._maker and reaction.source is self._handed_out:
            facts = self._pending.pop(reaction.source, None)
            if facts is not None:
                self._handed_out, self._pending[derived] = derived, facts
                self._labels[derived] = facts.label

    def end_call(self) -> None:
        self._maker = self._handed_out = None

    def label_of(self, promise: BasePromise) -> str:
        return self._labels.get(promise, "")

    def settle(self, promise: BasePromise) -> PromiseFacts | None:
        state, value = outcome_of(promise)
        if state == "rejected":
            key = id(value), summary(value)
            self._rejected_at[key] = (
                self._sources.stack(sys._getframe())
                or self._rejected_at.get(key)  # it is only being passed on
                or self._made_at.get(promise, ())
            )
        if facts := self._pending.pop(promise, None):
            facts.state, facts.value = state, summary(value)
        return facts

    def origin_of(self, reason: object) -> Stack:
        """Where a promise was rejected with this, or else where that promise was made."""
        return self._rejected_at.get((id(reason), summary(reason)), ())


def _handlers_of(reaction: Then | Finally) -> list[Any]:
    handlers = [reaction.callback, reaction.on_rejected if isinstance(reaction, Then) else None]
    return [each for each in handlers if each is not None]


def first_handler(job: Job) -> Any:
    return next(iter(_handlers_of(job)), None) if isinstance(job, Then) else job.callback


def chosen_handler(reaction: Reaction, sources: Sources) -> Handler | None:
    """`then` has two handlers, and only now is it known which of them will run, if any."""
    if not isinstance(reaction, Then):
        return None
    handler = reaction.handler()
    if handler is None:
        return Handler(None)
    if handler is print:
        return Handler("print", arguments_text((outcome_of(reaction.source)[1],)))
    return None if handler is first_handler(reaction) else Handler(callback_name(handler, sources))


def describe_own(job: Job) -> Work:
    """A job of jsloop's own."""
    if job.api in _OWN_REACTIONS:
        name, note = _OWN_REACTIONS[job.api]
        return Work("reaction", name, note=note, is_function=False)
    if job.api.startswith("Promise."):
        note = f"`{job.api}` takes in the outcome of one of its inputs"
        return Work("reaction", job.api, note=note, is_function=False)
    return Work(job.api, job.api, is_plumbing=True)
