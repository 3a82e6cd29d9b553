"""A comparison as a picture: total time against longest stall, and each strategy's timeline."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from jsloop.measure.comparison import FRAME_MS, LONG_TASK_MS, Comparison, ms
from jsloop.measure.trial import Trial

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch
    from matplotlib.ticker import NullFormatter, StrMethodFormatter
except ImportError as error:
    raise ImportError("plots need matplotlib: pip install 'jsloop[plot]'") from error

FREE, SHORT, NOTICEABLE, LONG, INK = "#e4e7eb", "#2a9d8f", "#e9a820", "#d1342f", "#22262b"
LABEL_GAP = 0.055  # of the chart's height


def draw(comparison: Comparison, path: str | os.PathLike[str]) -> None:
    trials = {row.strategy: row.typical() for row in comparison.rows if row.trials}
    figure = Figure(figsize=(12, 5), dpi=130, layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    _draw_trade_off(left, trials, comparison.recommended)
    _draw_timelines(right, trials)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    figure.suptitle(comparison.title, fontweight="bold", parse_math=False)
    figure.supxlabel(comparison.advice, fontsize=10, wrap=True)
    figure.savefig(path)


def _draw_trade_off(axes: Axes, trials: dict[str, Trial], recommended: str) -> None:
    stalls = [trial.longest_stall for trial in trials.values()]
    totals = [trial.total for trial in trials.values()]
    axes.set(xlabel="total time (ms)", ylabel="longest stall (ms)", yscale="log")
    axes.set_xlim(0, 1.4 * max(totals))
    axes.set_ylim(min(2, *stalls) / 2, 2 * max(LONG_TASK_MS, *stalls))
    axes.set_title("Lower and further left is better", fontsize=11)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    for limit, name in ((FRAME_MS, "one frame"), (LONG_TASK_MS, "long task")):
        axes.axhline(limit, color=_colour(limit), linewidth=0.8, linestyle="--")
        where = axes.get_yaxis_transform()
        axes.text(1, limit, name, transform=where, ha="right", va="bottom", color="grey", size=8)

    points = {name: (trial.total, trial.longest_stall) for name, trial in trials.items()}
    colours = [_colour(stall) for stall in stalls]
    axes.scatter(totals, stalls, c=colours, edgecolor="white", s=70, zorder=3)
    to_share = (axes.transScale + axes.transLimits).transform
    for name, place in _label_places({name: to_share(xy) for name, xy in points.items()}):
        axes.annotate(
            name,
            points[name],
            xytext=place,
            textcoords="axes fraction",
            va="center",
            fontweight="bold" if name == recommended else "normal",
            arrowprops={"arrowstyle": "-", "color": "#aaaaaa", "relpos": (0, 0.5), "shrinkB": 4},
        )


def _label_places(points: dict[str, Any]) -> Iterator[tuple[str, tuple[float, float]]]:
    """Several strategies land on almost one spot, so their labels form a column beside it."""
    placed: list[tuple[float, float]] = []
    for name, (x, y) in sorted(points.items(), key=lambda pair: -pair[1][1]):
        crowd = (px for px, py in points.values() if abs(px - x) < 0.25 and abs(py - y) < 0.15)
        x = max(crowd) + 0.07
        y = min([y, *(above - LABEL_GAP for near, above in placed if abs(near - x) < 0.22)])
        placed.append((x, y))
        yield name, (x, y)


def _draw_timelines(axes: Axes, trials: dict[str, Trial]) -> None:
    slowest = max(trial.total for trial in trials.values())
    for y, trial in enumerate(trials.values()):
        lane = (y - 0.2, 0.5)
        axes.broken_barh([(0, trial.total)], lane, color=FREE, linewidth=0)
        colours = [_colour(duration) for _, duration in trial.stalls]
        # Edges set slices apart, unless there are so many that the edges would hide them.
        edge = 0.3 if slowest < 2000 else 0
        axes.broken_barh(trial.stalls, lane, facecolors=colours, edgecolor="white", linewidth=edge)
        axes.vlines(trial.frames, y - 0.38, y - 0.24, color=INK, linewidth=0.7)
        axes.text(trial.total + slowest / 100, y + 0.05, ms(trial.total), va="center", size=8)
    axes.set_yticks(range(len(trials)), list(trials))
    axes.set(xlabel="time (ms)", xlim=(0, 1.1 * slowest), ylim=(len(trials) - 0.4, -0.7))
    axes.tick_params(left=False)
    keys = [
        Patch(color=FREE, label="loop free"),
        Patch(color=SHORT, label="stall under a frame"),
        Patch(color=NOTICEABLE, label=f"under {LONG_TASK_MS} ms"),
        Patch(color=LONG, label="longer"),
        Line2D([], [], color=INK, marker="|", linestyle="", label="frame drawn"),
    ]
    axes.legend(
        handles=keys, ncols=5, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False,
        fontsize=9, handlelength=1, columnspacing=1.2,
    )  # fmt: skip


def _colour(stall: float) -> str:
    return SHORT if stall < FRAME_MS else NOTICEABLE if stall < LONG_TASK_MS else LONG
