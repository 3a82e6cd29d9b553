"""What exploring found: the distinct outcomes of a program's runs."""

import copy
import re
import reprlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from jsloop.virtual.equality import same_results
from jsloop.virtual.machine import Disturbance

MOST_ROWS = 20
WIDEST_CELL = 60

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}|(?<=Task-)\d+")  # these differ from run to run


@dataclass
class Outcome:
    """One way in which a program ends. `VirtualClock(seed=seed)` replays it."""

    output: str
    result: Any
    error: BaseException | None
    seed: int
    count: int = 1
    disturbances: list[Disturbance] = field(default_factory=list, repr=False)

    @property
    def disturbance(self) -> tuple[int, int]:
        return len(self.disturbances), sum(each.length for each in self.disturbances)

    def shared_lines(self, other: Outcome) -> int:
        """How many lines both print before their outputs differ."""
        these, those = self.output.splitlines(), other.output.splitlines()
        pairs = enumerate(zip(these, those, strict=False))
        return next((count for count, (a, b) in pairs if a != b), min(len(these), len(those)))


class Exploration:
    """Prints as a table. The least disturbed outcome is first."""

    def __init__(self) -> None:
        self.runs = 0
        self._found: dict[Hashable, list[Outcome]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._found.values()))

    @property
    def outcomes(self) -> list[Outcome]:
        found = (outcome for alike in self._found.values() for outcome in alike)
        return sorted(found, key=lambda outcome: (outcome.disturbance, outcome.seed))

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.error is not None]

    def add(self, run: Outcome) -> None:
        self.runs += 1
        key = (_ADDRESS.sub("", run.output), _ADDRESS.sub("", error_text(run.error)))
        alike = self._found.setdefault(key, [])
        for position, known in enumerate(alike):
            if _is_same(known.result, run.result):
                run.count = known.count = known.count + 1
                if run.disturbance < known.disturbance:
                    alike[position] = run
                return
        alike.append(run)

    def summary(self) -> str:
        count, failures = len(self), len(self.failures)
        failing = f", of which {failures:,} {'fails' if failures == 1 else 'fail'}" * (failures > 0)
        return (
            f"{count:,} outcome{'s' * (count != 1)} in {self.runs:,} run{'s' * (self.runs != 1)}"
            f"{failing}. This is a sample, so there may be others."
        )

    def __str__(self) -> str:
        outcomes = self.outcomes
        shown = outcomes[:MOST_ROWS]
        if self.failures and not any(outcome.error for outcome in shown):
            shown[-1] = self.failures[0]
        results = ["" if each.result is None else reprlib.repr(each.result) for each in shown]
        columns = {
            "Seed": [str(each.seed) for each in shown],
            "Runs": [str(each.count) for each in shown],
            "Output": _outputs(shown),
            "Result": results,
            "Error": [error_text(each.error).partition("\n")[0] for each in shown],
        }
        cells = [[title, *map(_cell, texts)] for title, texts in columns.items() if any(texts)]
        widths = [max(map(len, column)) for column in cells]
        padded = (
            [cell.ljust(width) for cell in column]
            for column, width in zip(cells, widths, strict=True)
        )
        rows = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        rows += [f"and {len(outcomes) - MOST_ROWS:,} more"] * (len(outcomes) > MOST_ROWS)
        return "\n".join([*rows, "", self.summary()])

    __repr__ = __str__


def error_text(error: BaseException | None) -> str:
    return "" if error is None else f"{type(error).__name__}: {error}".removesuffix(": ")


def _is_same(this: object, that: object) -> bool:
    """A result that has no value to compare, such as a timer's handle, goes by its text."""
    if same_results([this], [that]):
        return True
    if _ADDRESS.sub("", reprlib.repr(this)) != _ADDRESS.sub("", reprlib.repr(that)):
        return False
    try:
        return not same_results([this], [copy.deepcopy(this)])
    except Exception:
        return True


def _outputs(outcomes: list[Outcome]) -> list[str]:
    """Each on one line. One that is too long starts where it differs from its nearest kin."""
    texts = []
    for outcome in outcomes:
        others = (each for each in outcomes if each.output != outcome.output)
        lines, shared = (
            outcome.output.splitlines(),
            max(map(outcome.shared_lines, others), default=0),
        )
        is_long = shared and len(" | ".join(lines)) > WIDEST_CELL
        texts.append(" | ".join(["...", *lines[shared:]] if is_long else lines))
    return texts


def _cell(text: str) -> str:
    text = text if len(text) <= WIDEST_CELL else text[: WIDEST_CELL - 3] + "..."
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
