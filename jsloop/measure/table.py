"""A comparison as a table with bars, for a terminal."""

from __future__ import annotations

import io
from collections.abc import Iterator

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from jsloop.measure.comparison import FRAME_MS, LONG_TASK_MS, Comparison, Row, figure, ms

BAR_WIDTH = 12
HEADERS = (
    "strategy",
    "total\nms",
    "",
    "",
    "longest\nstall ms",
    "",
    "p99\ndelay ms",
    "dropped\nframes",
)
EIGHTHS = " ▏▎▍▌▋▊▉"


def lay_out(comparison: Comparison, ascii_only: bool = False) -> Group:
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
    for header in HEADERS:
        table.add_column(header, justify="right" if "\n" in header else "left")

    typical = {row.strategy: row.typical() for row in comparison.rows if row.trials}
    slowest = max(trial.total for trial in typical.values())
    worst = max(trial.longest_stall for trial in typical.values())
    for row in comparison.rows:
        name = Text(row.strategy, "bold" if row.strategy == comparison.recommended else "")
        if (trial := typical.get(row.strategy)) is None:
            table.add_row(name, "-", "", "", "-", "", "-", "-", style="dim")
            continue
        table.add_row(
            name,
            figure(trial.total),
            Text(_spread(row, ascii_only), "dim"),
            Text(_bar(trial.total / slowest, ascii_only), "blue"),
            figure(trial.longest_stall),
            Text(_bar(trial.longest_stall / worst, ascii_only), _colour(trial.longest_stall)),
            figure(trial.p99_delay),
            str(trial.dropped_frames),
        )
    notes = Text("\n".join(_notes(comparison)), "dim")
    title, advice = Text(comparison.title, "bold"), Text(comparison.advice, "bold")
    return Group(title, Text(), table, Text(), notes, Text(), advice)


def as_text(comparison: Comparison) -> str:
    text = io.StringIO()
    Console(file=text, width=80, color_system=None, force_jupyter=False).print(lay_out(comparison))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _notes(comparison: Comparison) -> Iterator[str]:
    for row in comparison.rows:
        if row.error is not None:
            yield f"{row.strategy} could not run. {row.error}"
        elif row.startup_ms is not None:
            yield f"The workers took {ms(row.startup_ms)} to start, which their total leaves out."
    if comparison["blocking"].same_results is None:
        yield "The results were not checked, as they differ between two plain runs."
    elif differing := [row.strategy for row in comparison.rows if row.same_results is False]:
        yield f"These gave other results than a plain loop: {', '.join(differing)}."
    else:
        yield "Every strategy that ran gave the same results."


def _spread(row: Row, ascii_only: bool) -> str:
    """Half the distance between the fastest run and the slowest."""
    if len(row.trials) < 2:
        return ""
    totals = [trial.total for trial in row.trials]
    return f"{'+-' if ascii_only else '±'}{figure((max(totals) - min(totals)) / 2)}"


def _bar(share: float, ascii_only: bool) -> str:
    whole, eighths = divmod(max(1, round(share * BAR_WIDTH * 8)), 8)
    return "#" * whole if ascii_only else ("█" * whole + EIGHTHS[eighths]).rstrip()


def _colour(stall: float) -> str:
    return "green" if stall < FRAME_MS else "yellow" if stall < LONG_TASK_MS else "red"
