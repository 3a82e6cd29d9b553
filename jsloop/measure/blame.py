"""Naming the code behind a stall, from looks at the loop's stack while it lasts."""

from __future__ import annotations

import asyncio
import linecache
from collections import Counter
from dataclasses import dataclass
from types import FrameType
from typing import NamedTuple

from jsloop.host import stepped_task
from jsloop.kernel import MILLISECOND, Job, Place, definition_of, name_of, owner_of, place_of

Stack = tuple[Place, ...]  # outermost first, as in a traceback

_DISTANCES = {"user": 0, "library": 1, "standard": 2}  # from what the program's author can change
_distances: dict[str, int] = {}  # of the files that have been seen
_NOWHERE = Place("", 0, "<unknown>")


@dataclass(frozen=True)
class LongTask:
    """A stall, and the line of the program that was seen most during it. Times are in ms."""

    start: float
    duration: float
    function: str
    file: str
    line: int
    stack: Stack

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        if self.file:
            return f"{self.duration:.0f} ms in {self.function} at {self.file}:{self.line}"
        if self.stack:
            return f"{self.duration:.0f} ms in {self.function}"
        return f"{self.duration:.0f} ms outside Python's callbacks"


class _Run(NamedTuple):
    """Consecutive looks that found one call of one callback."""

    start: int
    time_in: Counter[Stack]


class StallSamples:
    """The looks during one stall. Each stands for the time since the one before.

    That is what blames a C call which holds the GIL: no look is possible until it returns,
    and the first one then finds its caller still on the same line.
    """

    def __init__(self, start: int, threshold: int) -> None:
        self.start = start
        self._threshold = threshold
        self._seen_until = start
        self._callback: FrameType | Stack = ()
        self._stack: Stack = ()
        self._run = _Run(start, Counter())
        self._long: list[_Run] = []
        self._short = _Run(start, Counter())  # together, these may be as bad as a long one

    def look(self, innermost: FrameType, job: Job | None, now: int) -> None:
        frames = _frames_of_callback(innermost)
        self._stack = tuple(map(_place, frames)) or _callback_being_called(innermost, job)
        callback = frames[0] if frames else self._stack
        if callback != self._callback:
            self._end_run()
            self._callback = callback
        self._spend(now)

    def long_tasks(self, end: int, origin: int) -> list[LongTask]:
        self._spend(end)
        self._end_run()
        runs = [run for run in (*self._long, self._short) if self._is_long(run)]
        return [_blame(run, origin) for run in sorted(runs, key=lambda run: run.start)]

    def _spend(self, now: int) -> None:
        self._run.time_in[self._stack] += now - self._seen_until
        self._seen_until = now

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
    for stack, time in run.time_in.items():
        time_at[_culprit(stack)] += time
    [(place, _)] = time_at.most_common(1)
    return LongTask(
        start=(run.start - origin) / MILLISECOND,
        duration=run.time_in.total() / MILLISECOND,
        function=place.function,
        file=place.file,
        line=place.line,
        stack=next(stack for stack, _ in run.time_in.most_common() if _culprit(stack) == place),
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
