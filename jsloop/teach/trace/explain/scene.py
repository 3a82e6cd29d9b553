"""The scheduler's state at one moment of a replay, which is what every sentence is drawn from."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from jsloop.kernel import PRIORITIES, ModeName
from jsloop.teach.trace.record.journal import Spot, Work
from jsloop.teach.trace.steps import Stay

TIMER_APIS = ("set_timeout", "set_interval", "call_later")
TASK_QUEUES = tuple(each + kind for each in PRIORITIES for kind in (" yield", ""))
RUNNABLE_TASKS = ("due", "poll", "check", "close", *TASK_QUEUES, "asyncio")
RECENT_RUNS = 40


class Readiness(NamedTuple):
    """How things stood when a callback could first have run."""

    running: Work | None
    ran: dict[str, int]


@dataclass(slots=True, eq=False)
class Entry:
    """A callback that has been scheduled and has not yet run."""

    work: Work
    spot: Spot
    number: int  # in the order of scheduling
    set_by: str  # the queue of the callback that scheduled it
    runs_before: int
    due: int | None = None
    delay: float | None = None
    ready: Readiness | None = None
    stay: Stay = field(init=False)

    def __str__(self) -> str:
        queue = "microtasks" if self.spot.queue == "promise" else self.spot.queue
        return f"the {noun_for(self.work, queue)} {self.work}"


class Scene:
    def __init__(self, mode: ModeName, is_virtual: bool, is_excerpt: bool = False) -> None:
        self.mode = mode
        self.is_virtual = is_virtual
        self.is_excerpt = is_excerpt  # of a loop that has a life before and after the recording
        self.time = 0
        self.phase = "script"
        self.queues: defaultdict[str, OrderedDict[Work, Entry]] = defaultdict(OrderedDict)
        self.entries: dict[Work, Entry] = {}
        self.running: Work | None = None
        self.running_from = ""
        self.ran: Counter[str] = Counter()  # by the noun for each kind of callback
        self.recent: deque[tuple[str, str]] = deque(maxlen=RECENT_RUNS)  # name and noun
        self.has_run: set[Work] = set()
        self.is_ending = False

    def count(self, *queues: str) -> int:
        return sum(len(self.queues[name]) for name in queues)

    def waiting_in(self, *queues: str) -> Iterator[Entry]:
        for name in queues:
            yield from self.queues[name].values()

    def first_in(self, *queues: str) -> Entry | None:
        return next(self.waiting_in(*queues), None)

    def readiness(self) -> Readiness:
        return Readiness(self.running, dict(self.ran))


def noun_for(work: Work, queue: str) -> str:
    """What kind of callback this is, in a word or two."""
    if queue in ("ticks", "microtasks"):
        return queue.removesuffix("s")
    if work.api in TIMER_APIS:
        return "timer"
    if work.api in ("main", "script"):
        return "script"
    if work.api == "set_immediate":
        return "immediate"
    if work.api == "process failure":
        return work.name
    if work.api.endswith("listener") or work.api.startswith("process "):
        return "listener"
    if work.api in ("post_task", "yield_", "unhandled_rejection"):
        return "task"
    nouns = {"asyncio": "asyncio", "frame": "frame", "idle": "idle", "close": "close"}
    if work.api == "request_idle_callback":
        queue = "idle"
    return f"{nouns.get(queue, 'I/O')} callback"


def phase_for(work: Work, queue: str, mode: str) -> str | None:
    """The phase in which a callback runs; None for those that are part of another's."""
    if queue in ("ticks", "microtasks") or work.api.startswith("process "):
        return None
    if work.api in ("main", "script"):
        return "script"
    if queue in ("asyncio", "frame", "idle"):
        return queue
    if work.api == "on_paint":
        return "frame"
    if mode == "browser" or queue in TASK_QUEUES:
        return "task"
    return {"due": "timers", "timers": "timers", "check": "check", "close": "close"}.get(
        queue, "poll"
    )
