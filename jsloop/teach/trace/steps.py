"""What a recording is made of. Times are milliseconds since the program began."""

from dataclasses import dataclass
from typing import Literal

from jsloop.kernel import Place
from jsloop.teach.trace.record.journal import Stack

type Ending = Literal["finished", "failed", "capped", "interrupted"]
type StepKind = Literal[
    "start", "end", "call", "return", "raise", "print", "busy",
    "schedule", "ready", "due", "cancel", "wait", "stall", "mark", "exit",
]  # fmt: skip


@dataclass(slots=True)
class Step:
    """One thing that happened, and the sentence that explains it."""

    index: int
    kind: StepKind
    time: float
    sentence: str
    phase: str  # of the loop's turn
    queue: str = ""  # that the running callback came from
    callback: str = ""  # the one that is running
    stack: Stack = ()
    place: Place | None = None
    race: str = ""  # why a real engine may choose another order here, if it may
    job: int = -1  # the running callback's number, which its `Stay`s also have
    task: str = ""  # the asyncio task that the running callback starts or resumes
    in_library: bool = False  # the callback is on the call stack, but is not the user's code


@dataclass(slots=True)
class Write:
    """The text that one step printed, exactly."""

    text: str
    stream: str
    step: int


@dataclass(slots=True)
class Printed:
    """A line of output, or one callback's part of it. `why` and `race` are that callback's."""

    text: str
    stream: str
    step: Step
    why: str
    race: str
    end: str = "\n"  # empty if a later callback goes on with the line


@dataclass(slots=True, eq=False)
class Stay:
    """A callback's time in one queue: from the step `since` up to, but not at, `until`."""

    callback: str
    api: str
    place: Place | None
    queue: str
    job: int
    since: int
    until: int | None = None
    due: float | None = None


@dataclass(slots=True)
class PromiseLife:
    """A promise that the program was given: the steps at which it was made and settled."""

    label: str
    place: Place | None
    made: int
    settled: int | None = None
    state: str = "pending"
    value: str = ""


@dataclass(slots=True)
class Mark:
    """A `performance.mark`, or a measure if it has an end."""

    name: str
    start: float
    end: float | None
    step: int
