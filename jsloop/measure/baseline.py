"""An earlier `jsloop compare --json`, and what has got worse since."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jsloop.measure.compare import check_sizes
from jsloop.measure.comparison import FORMAT, Comparison
from jsloop.measure.rows import ms

# Runs of one process agree better than those of two, so the gap between the ranges must be wide.
NOISE = 1.2
NOISE_MS = 3
_FIGURES = {
    "p95_latency_range_ms": "p95 latency",  # since format 2
    "longest_stall_range_ms": "longest stall",
    "total_range_ms": "total time",
}
_CONDITIONS = ("function", "items", "budget_ms", "mode", "backend", "machine", "versions")


class Baseline(NamedTuple):
    """One size's figures. `ranges` has them by strategy, for those that ran."""

    item_count: int
    recommended: str
    ranges: dict[str, dict[str, tuple[float, float]]]
    conditions: dict[str, Any]

    def regressions(self, now: Comparison) -> Iterator[str]:
        """Of the strategy that was recommended then, and of the one that is now.

        Each is held against its own earlier figures, since a close choice may fall either way.
        """
        rows = {row.strategy: row for row in now.rows if row.strategy in self.ranges}
        names = [
            each for each in dict.fromkeys([self.recommended, now.recommended]) if each in rows
        ]
        for name in names or ["blocking"]:
            if fault := rows[name].fault:
                yield f"{name} is now ruled out: {fault}"
                continue
            for key, then in self.ranges[name].items():
                least, most = getattr(rows[name], key)
                if least > then[1] * NOISE + NOISE_MS:
                    yield (
                        f"the {_FIGURES[key]} of {name} has got worse: "
                        f"{_span(least, most)}, against {_span(*then)} in the baseline"
                    )

    def differences(self, now: Comparison) -> Iterator[str]:
        """What may explain a change, other than the function's code."""
        conditions = _conditions(now.to_dict())
        for name, then in self.conditions.items():
            if conditions.get(name) != then:
                yield f"{name} was {then!r} and is {conditions.get(name)!r}"


def load_baselines(path: Path) -> list[Baseline]:
    """One for each size in the file. Format 1 has one size, and does not name its format."""
    try:
        report = json.loads(path.read_bytes())
        version = report.get("format", 1)
        if version <= FORMAT:
            return [_read(each) for each in report.get("sizes") or [report]]
    except OSError as error:
        raise ValueError(f"can't open {str(path)!r}: {error.strerror}") from None
    except AttributeError, LookupError, RecursionError, TypeError, ValueError:
        raise ValueError(f"{str(path)!r} is not the output of `jsloop compare --json`") from None
    raise ValueError(f"{str(path)!r} has format {version}, which needs a newer jsloop")


def _read(report: dict[str, Any]) -> Baseline:
    ranges = {
        row["strategy"]: {key: _range(*row[key]) for key in _FIGURES if key in row}
        for row in report["rows"]
        if row["error"] is None
    }
    if not (ranges["blocking"] and ranges[report["recommended"]]):
        raise ValueError("there are no figures")
    [count] = check_sizes([report["items"]])
    return Baseline(count, report["recommended"], ranges, _conditions(report))


def _range(least: float, most: float) -> tuple[float, float]:
    if not 0 <= least <= most:
        raise ValueError("this is no range")
    return least, most


def _conditions(report: dict[str, Any]) -> dict[str, Any]:
    conditions = {name: report[name] for name in _CONDITIONS if name in report}
    return {**conditions.pop("machine", {}), **conditions.pop("versions", {}), **conditions}


def _span(least: float, most: float) -> str:
    return ms(most) if ms(least) == ms(most) else f"{ms(least).removesuffix(' ms')} to {ms(most)}"
