"""A comparison or a sweep as a table with bars, for a terminal."""

import io
from collections.abc import Iterator
from typing import Any

from rich.console import Console, ConsoleOptions, Group
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from jsloop.measure.comparison import Comparison
from jsloop.measure.rows import FRAME_MS, LONG_TASK_MS, figure, ms
from jsloop.measure.sweep import Sweep

BAR = " "  # the header of a column of bars
BAR_WIDTH = 8
HEADERS = (
    "strategy", "total\nms", "", BAR, "request\np50 ms", "request\np95 ms", "", BAR,
    "longest\nstall ms", "dropped\nframes",
)  # fmt: skip
SWEEP_HEADERS = ("\nitems", "best", "total\nms", "request\np95 ms", "longest\nstall ms")
EIGHTHS = " ▏▎▍▌▋▊▉"


def lay_out(comparison: Comparison, ascii_only: bool = False) -> Group:
    table, advice = _table(HEADERS), comparison.weigh()
    typical = {row.strategy: row.typical() for row in comparison.rows if row.trials}
    slowest = max(trial.total for trial in typical.values())
    worst = max(trial.p95_latency for trial in typical.values())
    for row in comparison.rows:
        name = Text(row.strategy, "bold" if row.strategy == advice.strategy else "")
        if (trial := typical.get(row.strategy)) is None:
            table.add_row(
                name, *("-" if header.strip() else "" for header in HEADERS[1:]), style="dim"
            )
            continue
        table.add_row(
            name,
            figure(trial.total),
            Text(_spread(row.total_range_ms, ascii_only), "dim"),
            _Bar(trial.total / slowest, "blue"),
            figure(trial.p50_latency),
            figure(trial.p95_latency),
            Text(_spread(row.p95_latency_range_ms, ascii_only), "dim"),
            _Bar(trial.p95_latency / worst, _colour(trial.p95_latency)),
            Text(figure(trial.longest_stall), _colour(trial.longest_stall)),
            str(trial.dropped_frames),
        )
    verdict, *remarks = advice.sentences()
    notes = Text("\n".join(_notes(comparison)), "dim")
    words = Text(verdict, "bold"), *map(Text, remarks)
    return Group(Text(comparison.title, "bold"), Text(), table, Text(), notes, Text(), *words)


def lay_out_sweep(sweep: Sweep, ascii_only: bool = False) -> Group:
    table = _table(SWEEP_HEADERS)
    for comparison in sweep.comparisons:
        best = comparison[comparison.recommended].typical()
        figures = map(figure, (best.total, best.p95_latency, best.longest_stall))
        table.add_row(f"{comparison.item_count:,}", comparison.recommended, *figures)
    sizes = (Group(lay_out(each, ascii_only), Text(), Text()) for each in sweep.comparisons)
    title, advice = Text(sweep.title, "bold"), Text(sweep.advice, "bold")
    return Group(*sizes, title, Text(), table, Text(), advice)


def as_text(result: Comparison | Sweep) -> str:
    text = io.StringIO()
    Console(file=text, width=80, color_system=None, force_jupyter=False).print(result)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _table(headers: tuple[str, ...]) -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
    for header in headers:
        justify: Any = "right" if "\n" in header else "left"
        table.add_column(header, justify=justify, no_wrap=header != BAR)
    return table


def _notes(comparison: Comparison) -> Iterator[str]:
    for row in comparison.rows:
        if row.startup_ms is not None:
            yield f"The workers took {ms(row.startup_ms)} to start, which their total leaves out."
    if comparison["blocking"].same_results is None:
        yield "The results were not checked, as they differ between two plain runs."
    elif differing := [row.strategy for row in comparison.rows if row.same_results is False]:
        yield f"These gave other results than a plain loop: {', '.join(differing)}."
    else:
        yield "Every strategy that ran gave the same results."


def _spread(extremes: tuple[float, float] | None, ascii_only: bool) -> str:
    """Half the distance between the best run and the worst."""
    if extremes is None or extremes[0] == extremes[1]:
        return ""
    return f"{'+-' if ascii_only else '±'}{figure((extremes[1] - extremes[0]) / 2)}"


class _Bar:
    """In a narrow terminal the bars shrink, so that no figure has to."""

    def __init__(self, share: float, style: str) -> None:
        self._share = share
        self._style = style

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(0, BAR_WIDTH)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        whole, eighths = divmod(max(1, round(self._share * options.max_width * 8)), 8)
        bar = "#" * whole if options.ascii_only else ("█" * whole + EIGHTHS[eighths]).rstrip()
        yield Text(bar, self._style)


def _colour(wait: float) -> str:
    return "green" if wait < FRAME_MS else "yellow" if wait < LONG_TASK_MS else "red"
