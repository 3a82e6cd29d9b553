"""What `compare` found: a row for each strategy, and the advice that follows from them."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from operator import attrgetter
from statistics import median_low
from typing import TYPE_CHECKING, Any

from jsloop.measure.strategies import STRATEGIES
from jsloop.measure.trial import Trial

if TYPE_CHECKING:
    from rich.console import RenderableType

FRAME_MS = 1000 / 60
LONG_TASK_MS = 50
CLEAR_GAIN = 1.15  # how much faster a strategy must be, to be worth more than a simpler one
SIMPLEST_FIRST = ("budget", "thread", "workers")

_ROW_KEYS = (
    "strategy", "total_ms", "longest_stall_ms", "p99_delay_ms", "dropped_frames",
    "total_range_ms", "longest_stall_range_ms", "startup_ms", "same_results", "error",
)  # fmt: skip


@dataclass
class Row:
    """One strategy's medians. They are None if it could not run, and `error` says why."""

    strategy: str
    trials: list[Trial] = field(default_factory=list, repr=False)
    startup_ms: float | None = None
    same_results: bool | None = None  # None if the function's own results vary
    error: str | None = None

    @property
    def total_ms(self) -> float | None:
        return self._median("total")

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
    def longest_stall_range_ms(self) -> tuple[float, float] | None:
        return self._range("longest_stall")

    def typical(self) -> Trial:
        """The medians, with the timeline of the trial whose total is the median."""
        middle = next(trial for trial in self.trials if trial.total == self.total_ms)
        figures = ("longest_stall", "p99_delay", "dropped_frames")
        return middle._replace(**{name: self._median(name) for name in figures})  # type: ignore[arg-type]

    def _median(self, figure: str) -> float | None:
        return median_low(map(attrgetter(figure), self.trials)) if self.trials else None

    def _range(self, figure: str) -> tuple[float, float] | None:
        values = sorted(map(attrgetter(figure), self.trials))
        return (values[0], values[-1]) if values else None


@dataclass(repr=False)
class Comparison:
    """Prints as a table. `comparison["budget"]` is that strategy's row."""

    function: str
    item_count: int
    rounds: int
    chunk_size: int
    rows: list[Row]

    def __getitem__(self, strategy: str) -> Row:
        return {row.strategy: row for row in self.rows}[strategy]

    @property
    def title(self) -> str:
        items = f"{self.item_count:,} item{'s' * (self.item_count != 1)}"
        runs = f"median of {self.rounds} runs" if self.rounds > 1 else "one run"
        return f"{self.function} on {items}, {runs}"

    @property
    def recommended(self) -> str:
        """The simplest strategy that keeps the loop turning, unless another is clearly faster."""
        usable = {
            row.strategy: row.typical()
            for row in self.rows
            if row.trials and row.same_results is not False
        }
        if usable["blocking"].longest_stall < FRAME_MS:
            return "blocking"
        smooth = [name for name, trial in usable.items() if trial.longest_stall < LONG_TASK_MS]
        if len(smooth) > 1 and "blocking" in smooth:
            smooth.remove("blocking")
        if not smooth:
            return min(usable, key=lambda name: usable[name].longest_stall)
        # The others cut by a count that was tuned to these very items on this very machine.
        candidates = [name for name in SIMPLEST_FIRST if name in smooth] or smooth
        candidates = [n for n in candidates if usable[n].longest_stall < FRAME_MS] or candidates
        fastest = min(usable[name].total for name in candidates)
        return next(name for name in candidates if usable[name].total <= fastest * CLEAR_GAIN)

    @property
    def advice(self) -> str:
        row = self[self.recommended]
        best, plain = row.typical(), self["blocking"].typical()
        if plain.longest_stall < FRAME_MS:
            return f"Leave it as it is: the whole job takes {ms(plain.total)}, less than a frame."
        if best.longest_stall * CLEAR_GAIN > plain.longest_stall or (
            best.longest_stall >= LONG_TASK_MS
        ):
            return (
                f"Every strategy that was run stalls the loop for {ms(best.longest_stall)} or "
                "more, so cut the work into smaller items, or into ones that a worker can take."
            )
        advice = (
            f"Use {STRATEGIES[row.strategy].advice}: the longest stall falls from "
            f"{ms(plain.longest_stall)} to {ms(best.longest_stall)}, "
            f"and the job takes {ms(best.total)} instead of {ms(plain.total)}"
        )
        if row.startup_ms is not None:
            advice += f", once the workers have started ({ms(row.startup_ms)})"
        return f"{advice}."

    def to_dict(self) -> dict[str, Any]:
        """What `jsloop compare --json` prints."""
        return {
            "function": self.function,
            "items": self.item_count,
            "rounds": self.rounds,
            "chunk_size": self.chunk_size,
            "rows": [{key: getattr(row, key) for key in _ROW_KEYS} for row in self.rows],
            "recommended": self.recommended,
            "advice": self.advice,
        }

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw total time against longest stall, and each timeline. Needs `jsloop[plot]`."""
        from jsloop.measure.plot import draw

        draw(self, path)

    def __rich__(self) -> RenderableType:
        from jsloop.measure.table import lay_out

        return lay_out(self)

    def __repr__(self) -> str:
        from jsloop.measure.table import as_text

        return as_text(self)


def ms(milliseconds: float) -> str:
    return f"{figure(milliseconds)} ms"


def figure(milliseconds: float) -> str:
    return f"{milliseconds:,.0f}" if milliseconds >= 9.95 else f"{milliseconds:.1f}"
