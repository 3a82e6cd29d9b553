"""The bare facts that the recorder notes while a program runs. `replay` makes steps of them."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from jsloop.kernel import Place
from jsloop.teach.trace.wording import capitalised, code

type Stack = tuple[Place, ...]  # the user's frames, outermost first

# Where a callback can be before it runs. Those in `WAITING` are not runnable yet.
WAITING = ("timers", "promise", "outside")
CHECKPOINT = ("ticks", "microtasks")
ASYNCIO_APIS = (
    "call_soon", "call_soon_threadsafe", "call_later",
    "add_reader", "add_writer", "add_signal_handler",
)  # fmt: skip


class Capped(SystemExit):
    """Ends a program that has reached a limit of its recording."""


@dataclass(slots=True, eq=False)
class TaskFacts:
    """What is known of an asyncio task. Its name is chosen from this once the run is over."""

    given_name: str = ""
    function: str = ""  # the user's outermost
    is_main: bool = False


@dataclass(slots=True, eq=False)
class Work:
    """One scheduled callback. An interval's runs all share one."""

    api: str
    name: str
    place: Place | None = None  # the user's line that scheduled it
    is_plumbing: bool = False  # a library's own, shown only if it leads to the user's code
    note: str = ""  # what a microtask does that has no callback of the user's
    arguments: str | None = None  # as text; empty while that may yet be learnt
    task: TaskFacts | None = None  # that it starts or resumes
    is_pause: bool = False  # its task asked for it, at an `await`
    is_function: bool = True  # false if its name is that of no function which it calls

    @property
    def label(self) -> str:
        if not self.arguments:
            return self.name
        is_lambda = self.name.startswith("lambda ")
        return (
            f"{self.name} with {self.arguments}" if is_lambda else f"{self.name}({self.arguments})"
        )

    @property
    def subject(self) -> str:
        """As a sentence begins with it."""
        return capitalised(str(self))

    def __str__(self) -> str:
        return "the script" if self.name.endswith((".py", "<stdin>")) else code(self.label)


class Handler(NamedTuple):
    """What a `then` turns out to run, once its promise has settled."""

    name: str | None  # None if it has no handler for this outcome
    arguments: str = ""


class Spot(NamedTuple):
    """A callback's place in the scheduler."""

    queue: str
    due: int | None = None
    delay: float | None = None
    outcome: str = ""  # of the promise that a microtask reacts to
    promise: str = ""  # its label, if the user's code has seen it
    handler: Handler | None = None


class Busy(NamedTuple):
    duration: int
    what: Literal["line", "import", "loop", "recursion"]  # the last two fold many steps


@dataclass(slots=True, eq=False)
class PromiseFacts:
    label: str
    is_outside: bool  # whether it stands for a request or a worker's task
    state: str = "pending"
    value: str = ""


type EventKind = Literal[
    "schedule",  # the detail is a Spot, as for the next two
    "move",
    "rearm",
    "cancel",
    "start",
    "end",
    "call",  # whether this is a paused function going on
    "return",
    "raise",  # the error, as text
    "busy",  # a Busy
    "print",  # the stream and the text
    "promise",  # a PromiseFacts, as for the next
    "settle",
    "mark",  # the name, the start and the end
    "depart",  # the hold of a piece of real work, as for the next
    "arrive",
    "stall",  # what a seed has done, and for how long
    "stop",
]


@dataclass(slots=True)
class Event:
    kind: EventKind
    time: int
    work: Work | None = None
    stack: Stack = ()
    detail: Any = None

    @property
    def is_step(self) -> bool:
        """Whether a replay is likely to make a step of this."""
        if self.kind in ("call", "return"):
            return len(self.stack) > 1
        return self.kind in ("print", "mark") or not (self.work is None or self.work.is_plumbing)
