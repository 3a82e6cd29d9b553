"""One strategy's figures over all its runs, and how figures are written."""

from dataclasses import dataclass, field
from operator import attrgetter
from statistics import median_low
from typing import Any, NamedTuple

from jsloop.measure.trial import Trial

FRAME_MS = 1000 / 60
LONG_TASK_MS = 50

_KEYS = (
    "strategy", "total_ms", "p50_latency_ms", "p95_latency_ms", "longest_stall_ms", "p99_delay_ms",
    "dropped_frames", "total_range_ms", "p95_latency_range_ms", "longest_stall_range_ms",
    "startup_ms", "same_results", "error",
)  # fmt: skip


class Difference(NamedTuple):
    """The first item whose result was not a plain loop's. The values are short `repr`s."""

    position: int
    item: str
    expected: str
    got: str


@dataclass
class Row:
    """One strategy's medians. They are None if it could not run, and `error` says why."""

    strategy: str
    trials: list[Trial] = field(default_factory=list, repr=False)
    startup_ms: float | None = None
    same_results: bool | None = None  # None if the function's own results vary
    error: str | None = None
    difference: Difference | None = None

    @property
    def fault(self) -> str | None:
        """Why it cannot be used at all."""
        if self.error is not None:
            return f"it could not run. {self.error}"
        if self.difference is not None:
            position, item, expected, got = self.difference
            return f"for item {position}, {item}, it gave {got} where a plain loop gave {expected}"
        return None

    @property
    def total_ms(self) -> float | None:
        return self._median("total")

    @property
    def p50_latency_ms(self) -> float | None:
        return self._median("p50_latency")

    @property
    def p95_latency_ms(self) -> float | None:
        return self._median("p95_latency")

    @property
    def longest_stall_ms(self) -> float | None:
        return self._median("longest_stall")

    @property
    def p99_delay_ms(self) -> float | None:
        return self._median("p99_delay")

    @property
    def dropped_frames(self) -> float | None:
        return self._median("dropped_frames")

    @property
    def total_range_ms(self) -> tuple[float, float] | None:
        return self._range("total")

    @property
    def p95_latency_range_ms(self) -> tuple[float, float] | None:
        return self._range("p95_latency")

    @property
    def longest_stall_range_ms(self) -> tuple[float, float] | None:
        return self._range("longest_stall")

    def overlaps(self, other: Row) -> bool:
        """Whether their runs do not agree on which has the lower latency."""
        ours, theirs = self.p95_latency_range_ms, other.p95_latency_range_ms
        return bool(ours and theirs and ours[0] < theirs[1] and theirs[0] < ours[1])

    def to_dict(self) -> dict[str, Any]:
        difference = self.difference and self.difference._asdict()
        return {**{key: getattr(self, key) for key in _KEYS}, "difference": difference}

    def typical(self) -> Trial:
        """The medians, with the timeline of the trial whose total is the median."""
        middle = next(trial for trial in self.trials if trial.total == self.total_ms)
        figures = ("p50_latency", "p95_latency", "longest_stall", "p99_delay", "dropped_frames")
        return middle._replace(**{name: self._median(name) for name in figures})  # type: ignore[arg-type]

    def _median(self, figure: str) -> float | None:
        return median_low(map(attrgetter(figure), self.trials)) if self.trials else None

    def _range(self, figure: str) -> tuple[float, float] | None:
        values = sorted(map(attrgetter(figure), self.trials))
        return (values[0], values[-1]) if values else None


def ms(milliseconds: float) -> str:
    return f"{figure(milliseconds)} ms"


def figure(milliseconds: float) -> str:
    return f"{milliseconds:,.0f}" if milliseconds >= 9.95 else f"{milliseconds:.1f}"


def count_of(items: int) -> str:
    return f"{items:,} item{'s' * (items != 1)}"
