"""What `compare` found: a row for each strategy, and the advice that follows from them."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from jsloop.measure.advice import Advice
from jsloop.measure.rows import Row, count_of
from jsloop.measure.trial import Trial

if TYPE_CHECKING:
    from rich.console import RenderableType

FORMAT = 2  # of the JSON


@dataclass(repr=False)
class Comparison:
    """Prints as a table. `comparison["budget"]` is that strategy's row."""

    function: str
    item_count: int
    rounds: int
    chunk_size: int
    rows: list[Row]
    first_run: Trial | None = None  # with `map_chunked`, before anything was warm
    conditions: dict[str, Any] = field(default_factory=dict)  # settings, machine and versions

    def __getitem__(self, strategy: str) -> Row:
        return {row.strategy: row for row in self.rows}[strategy]

    @property
    def runs(self) -> str:
        return f"median of {self.rounds} runs" if self.rounds > 1 else "one run"

    @property
    def title(self) -> str:
        return f"{self.function} on {count_of(self.item_count)}, {self.runs}"

    @property
    def recommended(self) -> str:
        return self.weigh().strategy

    @property
    def advice(self) -> str:
        return " ".join(self.weigh().sentences())

    def weigh(self) -> Advice:
        return Advice(self.rows, self.first_run)

    def to_dict(self) -> dict[str, Any]:
        """What `jsloop compare --json` prints."""
        ruled_out, first = self.weigh().ruled_out, self.first_run
        return {
            "format": FORMAT,
            "function": self.function,
            "items": self.item_count,
            "rounds": self.rounds,
            "chunk_size": self.chunk_size,
            **self.conditions,
            "first_run": first
            and {"total_ms": first.total, "longest_stall_ms": first.longest_stall},
            "rows": [
                {**row.to_dict(), "ruled_out": ruled_out.get(row.strategy)} for row in self.rows
            ],
            "recommended": self.recommended,
            "advice": self.advice,
        }

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw total time against latency, and each timeline. Needs `jsloop[plot]`."""
        from jsloop.measure.plot import draw

        draw(self, path)

    def __rich__(self) -> RenderableType:
        from jsloop.measure.table import lay_out

        return lay_out(self)

    def __repr__(self) -> str:
        from jsloop.measure.table import as_text

        return as_text(self)
