"""Comparisons of one function at several sizes, and where the best strategy changes."""

from __future__ import annotations

import itertools
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jsloop.measure.comparison import FORMAT, Comparison
from jsloop.measure.rows import count_of

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(repr=False)
class Sweep:
    """Prints as a table. `comparisons` has one for each size, the smallest first."""

    comparisons: list[Comparison]

    @property
    def title(self) -> str:
        first, last = self.comparisons[0], self.comparisons[-1]
        return f"{first.function} on up to {count_of(last.item_count)}, {first.runs}"

    @property
    def changes(self) -> list[tuple[Comparison, Comparison]]:
        """The neighbours between which the recommended strategy changes."""
        pairs = itertools.pairwise(self.comparisons)
        return [(small, large) for small, large in pairs if small.recommended != large.recommended]

    @property
    def advice(self) -> str:
        if not self.changes:
            return f"The best strategy is {self.comparisons[0].recommended} at every size."
        changes = (
            f"from {small.recommended} to {large.recommended} "
            f"between {small.item_count:,} and {count_of(large.item_count)}"
            for small, large in self.changes
        )
        return f"The best strategy changes {', and '.join(changes)}."

    def to_dict(self) -> dict[str, Any]:
        """What `jsloop compare --sizes --json` prints."""
        sizes = [comparison.to_dict() for comparison in self.comparisons]
        return {"format": FORMAT, "sizes": sizes, "advice": self.advice}

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw latency and total time against size. Needs `jsloop[plot]`."""
        from jsloop.measure.plot import draw_sweep

        draw_sweep(self, path)

    def __rich__(self) -> RenderableType:
        from jsloop.measure.table import lay_out_sweep

        return lay_out_sweep(self)

    def __repr__(self) -> str:
        from jsloop.measure.table import as_text

        return as_text(self)
