"""`performance`: the running loop's clock, and its marks and measures."""

import copy
import math
from typing import Any, Literal, NamedTuple

from jsloop.host import peek
from jsloop.kernel import MILLISECOND, Scheduler
from jsloop.platform.pointers import with_pointers

type EntryType = Literal["mark", "measure"]


@with_pointers()
class PerformanceEntry(NamedTuple):
    """A mark or a measure. Times are milliseconds, as from `performance.now()`."""

    name: str
    entry_type: EntryType
    start_time: float
    duration: float
    detail: Any


class _Timeline:
    def __init__(self, scheduler: Scheduler) -> None:
        # By type and then by name, so that to find or clear one name does not visit the others.
        self.entries: dict[str, dict[str, list[tuple[float, int, PerformanceEntry]]]]
        self.entries = {"mark": {}, "measure": {}}
        self.count = 0


@with_pointers(timing="use time_origin", memory="use the tracemalloc module")
class Performance:
    def now(self) -> float:
        """Milliseconds since the loop was made, on the loop's clock."""
        scheduler = peek()
        return scheduler.timestamp(scheduler.clock.read())

    @property
    def time_origin(self) -> float:
        """The Unix time, in milliseconds, at which `now()` was 0."""
        return peek().process.started_at * 1000

    def mark(
        self, name: str, *, start_time: float | None = None, detail: Any = None
    ) -> PerformanceEntry:
        """Give a name to this moment."""
        start = self.now() if start_time is None else _checked("start_time", start_time)
        return _record(name, start, None, detail)

    def measure(
        self,
        name: str,
        start: str | float | None = None,
        end: str | float | None = None,
        *,
        duration: float | None = None,
        detail: Any = None,
    ) -> PerformanceEntry:
        """Give a name to the time between two marks or times. The defaults are 0 and now."""
        first = 0.0 if start is None else _time_of("start", start)
        last = self.now() if end is None else _time_of("end", end)
        if duration is not None:
            if (start is None) == (end is None):
                raise TypeError("measure() takes a duration with either a start or an end")
            length = _checked("duration", duration)
            first, last = (first, first + length) if end is None else (last - length, last)
        return _record(name, first, last, detail)

    def get_entries(self) -> list[PerformanceEntry]:
        """All marks and measures, by their start."""
        return _find(None, None)

    def get_entries_by_name(
        self, name: str, type: EntryType | None = None
    ) -> list[PerformanceEntry]:
        return _find(name, type)

    def get_entries_by_type(self, type: EntryType) -> list[PerformanceEntry]:
        return _find(None, type)

    def clear_marks(self, name: str | None = None) -> None:
        _clear(name, "mark")

    def clear_measures(self, name: str | None = None) -> None:
        _clear(name, "measure")


def _record(name: str, start: float, end: float | None, detail: Any) -> PerformanceEntry:
    if not isinstance(name, str):
        raise TypeError(f"the name of a mark or measure must be text, not {type(name).__name__}")
    scheduler = peek()
    timeline = scheduler.service(_Timeline)
    kind: EntryType = "mark" if end is None else "measure"
    duration = 0.0 if end is None else end - start
    entry = PerformanceEntry(name, kind, start, duration, copy.deepcopy(detail))
    timeline.count += 1
    timeline.entries[kind].setdefault(name, []).append((start, timeline.count, entry))
    if scheduler.hooks is not None:
        times = [
            t if t is None else scheduler.time_origin + round(t * MILLISECOND) for t in (start, end)
        ]
        scheduler.hooks.marked(name, *times)
    return entry


def _find(name: str | None, type: str | None) -> list[PerformanceEntry]:
    found = []
    for kind, by_name in peek().service(_Timeline).entries.items():
        if type in (None, kind):
            for each in by_name if name is None else [name]:
                found += by_name.get(each, [])
    return [entry for _, _, entry in sorted(found)]


def _clear(name: str | None, type: EntryType) -> None:
    by_name = peek().service(_Timeline).entries[type]
    by_name.clear() if name is None else by_name.pop(name, None)


def _time_of(parameter: str, moment: str | float) -> float:
    if not isinstance(moment, str):
        return _checked(parameter, moment)
    marks = peek().service(_Timeline).entries["mark"]
    if moment not in marks:
        raise ValueError(f"there is no mark called {moment!r}")
    return marks[moment][-1][0]


def _checked(parameter: str, value: object) -> float:
    if not (isinstance(value, int | float) and 0 <= value < math.inf):
        hint = "; options are keywords" if isinstance(value, dict) else ""
        raise TypeError(f"{parameter} must be 0 or more milliseconds, not {value!r}{hint}")
    return float(value)


performance = Performance()
