"""Naming the code behind a stall, from looks at the stacks while it lasts."""

import asyncio
import linecache
import sys
import traceback
from collections import Counter
from dataclasses import dataclass
from types import FrameType
from typing import NamedTuple

from jsloop.host import stepped_task
from jsloop.kernel import (
    MILLISECOND,
    Job,
    Place,
    Scheduler,
    definition_of,
    name_of,
    owner_of,
    place_of,
)
from jsloop.measure.gil import GilWatch, is_at_work

Stack = tuple[Place, ...]  # outermost first, as in a traceback

_DISTANCES = {"user": 0, "library": 1, "standard": 2}  # from what the program's author can change
_distances: dict[str, int] = {}  # of the files that have been seen
_NOWHERE = Place("", 0, "<unknown>")


@dataclass(frozen=True)
class LongTask:
    """A stall, and the line of the program that was seen most during it. Times are in ms.

    `thread` names the other thread that ran the line and held the GIL, and `task` the asyncio task
    that ran it on the loop.
    """

    start: float
    duration: float
    function: str
    file: str
    line: int
    stack: Stack
    task: str | None = None
    thread: str | None = None

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        text = f"{self.duration:.0f} ms"
        if self.stack:
            text += f" in {self.function}" + (f" at {self.file}:{self.line}" if self.file else "")
        if self.thread is not None:
            return f"{text}, while the thread {self.thread!r} held the GIL"
        if not self.stack:
            return f"{text} outside Python's callbacks"
        if self.task is not None and _distances.get(self.file):  # no line of the program's own
            return f"{text}, in the task {self.task!r} ({self.stack[0].function})"
        return text


class Sample(NamedTuple):
    stack: Stack = ()
    task: str | None = None
    thread: str | None = None


class _Run(NamedTuple):
    """Consecutive looks that found one call of one callback."""

    start: int
    time_in: Counter[Sample]


class StallSamples:
    """The looks during one stall. Each stands for the time since the one before.

    That is what blames a C call which holds the GIL: no look is possible until it returns,
    and the first one then finds its caller still on the same line.
    """

    def __init__(self, start: int, threshold: int, gil: GilWatch) -> None:
        self.start = start
        self._threshold = threshold
        self._gil = gil
        self._seen_until = start
        self._callback: FrameType | Stack = ()
        self._sample = Sample()
        self._run = _Run(start, Counter())
        self._long: list[_Run] = []
        self._short = _Run(start, Counter())  # together, these may be as bad as a long one

    def look(self, scheduler: Scheduler, loop_thread: int, now: int) -> None:
        threads = sys._current_frames()
        if (innermost := threads.get(loop_thread)) is None:
            return
        frames = _frames_of_callback(innermost)
        stack = tuple(map(_place, frames)) or _callback_being_called(
            innermost, scheduler.running_job
        )
        task = asyncio.current_task(scheduler.loop)
        callback = frames[0] if frames else stack
        if callback != self._callback:
            self._end_run()
            self._callback = callback
        own = Sample(stack, None if task is None else task.get_name())
        self._sample = self._other_thread(threads, now, is_loop_free=not stack) or own
        self._spend(now)

    def long_tasks(self, end: int, origin: int) -> list[LongTask]:
        """On the loop's thread, which may have got the GIL back before the monitor's did."""
        if other := self._other_thread(sys._current_frames(), end, is_loop_free=not self._callback):
            self._sample = other
        self._spend(end)
        self._end_run()
        runs = [run for run in (*self._long, self._short) if self._is_long(run)]
        runs.sort(key=lambda run: run.start)
        return [_blame(part, origin) for run in runs for part in self._split(run)]

    def _other_thread(
        self, threads: dict[int, FrameType], now: int, is_loop_free: bool
    ) -> Sample | None:
        thread = self._gil.holder(threads, now - self._seen_until, is_loop_free)
        if thread is None:
            return None
        frame = threads.get(thread.ident or 0)
        # One that rests again got the GIL back before this look, and its line is lost.
        return Sample(_stack_of_thread(frame) if is_at_work(frame) else (), thread=thread.name)

    def _spend(self, now: int) -> None:
        self._run.time_in[self._sample] += now - self._seen_until
        self._seen_until = now

    def _split(self, run: _Run) -> list[_Run]:
        """The loop's own time and the other threads', if each alone is a long task."""
        own = Counter({sample: t for sample, t in run.time_in.items() if sample.thread is None})
        parts = [_Run(run.start, own), _Run(run.start, run.time_in - own)]
        return parts if all(map(self._is_long, parts)) else [run]

    def _end_run(self) -> None:
        if self._is_long(self._run):
            self._long.append(self._run)
        elif self._short.time_in:
            self._short.time_in.update(self._run.time_in)
        else:
            self._short = self._run
        self._run = _Run(self._seen_until, Counter())

    def _is_long(self, run: _Run) -> bool:
        return run.time_in.total() >= self._threshold


def _blame(run: _Run, origin: int) -> LongTask:
    time_at: Counter[Place] = Counter()
    for sample, time in run.time_in.items():
        time_at[_culprit(sample.stack)] += time
    [(place, _)] = time_at.most_common(1)
    sample = next(each for each, _ in run.time_in.most_common() if _culprit(each.stack) == place)
    return LongTask(
        start=(run.start - origin) / MILLISECOND,
        duration=run.time_in.total() / MILLISECOND,
        function=place.function,
        file=place.file,
        line=place.line,
        stack=sample.stack,
        task=sample.task,
        thread=sample.thread,
    )


def _culprit(stack: Stack) -> Place:
    """The innermost line of the program's own, since that is the one its author can change."""
    return min(reversed(stack), key=lambda place: _distances.get(place.file, 0), default=_NOWHERE)


def _frames_of_callback(innermost: FrameType) -> list[FrameType]:
    """The frames that the loop has called, outermost first, without those of the loop itself."""
    frames = []
    inside_loop = None
    frame: FrameType | None = innermost
    while frame is not None:
        if owner_of(frame) in _DISTANCES:
            frames.append(frame)
        else:
            inside_loop = len(frames)
        frame = frame.f_back
    return frames[:inside_loop][::-1]


def _stack_of_thread(innermost: FrameType | None) -> Stack:
    frames = [frame for frame, _ in traceback.walk_stack(innermost)]
    return tuple(_place(frame) for frame in reversed(frames) if owner_of(frame) in _DISTANCES)


def _place(frame: FrameType) -> Place:
    _distances[frame.f_code.co_filename] = _DISTANCES[owner_of(frame)]
    return place_of(frame)


def _callback_being_called(frame: FrameType, job: Job | None) -> Stack:
    """A callback that is compiled, or held the GIL until it returned, has no frame to find."""
    callback = None if job is None else job.callback
    if job is None and frame.f_code is asyncio.Handle._run.__code__:  # on a loop that is not ours
        callback = getattr(frame.f_locals["self"], "_callback", None)  # it ends with `self = None`
    if task := stepped_task(callback):
        code = getattr(task.get_coro(), "cr_code", None)
        return (Place(code.co_filename, code.co_firstlineno, code.co_name),) if code else ()
    if callback is None:
        return ()
    return (definition_of(callback) or Place("", 0, name_of(callback)),)
