"""Pictures: a comparison's total time against latency and its timelines, and a sweep's curves."""

import math
import os
import textwrap
from collections.abc import Iterator
from typing import Any

from jsloop.measure.comparison import Comparison
from jsloop.measure.rows import FRAME_MS, LONG_TASK_MS, ms
from jsloop.measure.sweep import Sweep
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
LATENCY = "request latency, p95 (ms)"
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
    _save(figure, comparison.title, comparison.weigh().sentences()[0], path)


def draw_sweep(sweep: Sweep, path: str | os.PathLike[str]) -> None:
    figure = Figure(figsize=(12, 5), dpi=130, layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw_curves(left, sweep, "p95_latency", LATENCY)
    _draw_curves(right, sweep, "total", "total time (ms)")
    _draw_limits(left)
    figure.legend(*left.get_legend_handles_labels(), loc="outside right center", frameon=False)
    _save(figure, sweep.title, sweep.advice, path)


def _save(figure: Figure, title: str, advice: str, path: str | os.PathLike[str]) -> None:
    figure.suptitle(title, fontweight="bold", parse_math=False)
    figure.supxlabel(textwrap.fill(advice, 150), fontsize=10)
    figure.savefig(path)


def _draw_curves(axes: Axes, sweep: Sweep, figure: str, label: str) -> None:
    """A curve for each strategy, with a ring where it is the best and a band where that changes."""
    comparisons = sweep.comparisons
    best = {each.item_count: each.recommended for each in comparisons}
    for name in (row.strategy for row in comparisons[0].rows):
        rows = {each.item_count: each[name] for each in comparisons if not each[name].fault}
        if points := {size: getattr(row.typical(), figure) for size, row in rows.items()}:
            style: dict[str, Any] = (
                {"lw": 2.2} if name in best.values() else {"lw": 1, "alpha": 0.6}
            )
            axes.plot(list(points), list(points.values()), "o-", ms=4, label=name, **style)
    winners = [getattr(each[each.recommended].typical(), figure) for each in comparisons]
    axes.scatter(
        list(best), winners, s=170, facecolor="none", edgecolor=INK, zorder=3, label="best"
    )
    for small, large in sweep.changes:
        sizes = small.item_count, large.item_count
        axes.axvspan(*sizes, facecolor=FREE, edgecolor="white", linewidth=3, alpha=0.6, zorder=0)
        axes.text(
            math.sqrt(math.prod(sizes)), 1.01, f"{small.recommended} → {large.recommended}",
            transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=9,
        )  # fmt: skip
    axes.set(xlabel="items", ylabel=label, xscale="log")
    axes.set_xticks(list(best), [f"{size:,}" for size in best])
    axes.set_xticks([], minor=True)
    _use_log_scale(axes)
    axes.spines[["top", "right"]].set_visible(False)


def _use_log_scale(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _draw_limits(axes: Axes) -> None:
    for limit, name in ((FRAME_MS, "one frame"), (LONG_TASK_MS, "long task")):
        axes.axhline(limit, color=_colour(limit), linewidth=0.8, linestyle="--")
        where = axes.get_yaxis_transform()
        axes.text(1, limit, name, transform=where, ha="right", va="bottom", color="grey", size=8)


def _draw_trade_off(axes: Axes, trials: dict[str, Trial], recommended: str) -> None:
    latencies = [trial.p95_latency for trial in trials.values()]
    totals = [trial.total for trial in trials.values()]
    axes.set(xlabel="total time (ms)", ylabel=LATENCY)
    _use_log_scale(axes)
    axes.set_xlim(0, 1.4 * max(totals))
    axes.set_ylim(min(2, *latencies) / 2, 2 * max(LONG_TASK_MS, *latencies))
    axes.set_title("Lower and further left is better", fontsize=11)
    _draw_limits(axes)

    points = {name: (trial.total, trial.p95_latency) for name, trial in trials.items()}
    colours = [_colour(latency) for latency in latencies]
    axes.scatter(totals, latencies, c=colours, edgecolor="white", s=70, zorder=3)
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
