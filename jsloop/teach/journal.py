"""The bare facts that the recorder notes while a program runs. `replay` makes steps of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from jsloop.core.origins import Place

Stack: TypeAlias = tuple[Place, ...]  # the user's frames, outermost first

# Where a callback can be before it runs. Those in `WAITING` are not runnable yet.
WAITING = ("timers", "promise", "outside")
CHECKPOINT = ("ticks", "microtasks")


class Capped(SystemExit):
    """Ends a program that has reached a limit of its recording."""


@dataclass(slots=True, eq=False)
class Work:
    """One scheduled callback. An interval's runs all share one."""

    api: str
    name: str
    place: Place | None = None  # the user's line that scheduled it
    parent: Work | None = None  # the callback that was running then
    is_plumbing: bool = False  # a library's own, shown only if it leads to the user's code
    note: str = ""  # what a microtask does that has no callback of the user's


class Spot(NamedTuple):
    """A callback's place in the scheduler."""

    queue: str
    due: int | None = None
    delay: float | None = None
    outcome: str = ""  # of the promise that a microtask reacts to


class Busy(NamedTuple):
    duration: int
    is_loop: bool


@dataclass(slots=True, eq=False)
class PromiseFacts:
    label: str
    place: Place | None
    state: str = "pending"
    value: str = ""


EventKind: TypeAlias = Literal[
    "schedule",  # the detail is a Spot, as for the next two
    "move",
    "rearm",
    "cancel",
    "start",  # the number of the loop's turn
    "end",
    "call",  # whether this is a paused function going on
    "return",
    "raise",  # the error, as text
    "busy",  # a Busy
    "print",  # the stream and the text
    "promise",  # a PromiseFacts, as for the next
    "settle",
    "stop",
]


@dataclass(slots=True)
class Event:
    kind: EventKind
    time: int
    work: Work | None = None
    stack: Stack = ()
    detail: Any = None
