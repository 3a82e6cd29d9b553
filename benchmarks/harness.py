"""Measuring contenders side by side, and laying the results out as a table."""

import gc
import json
import shutil
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

Measure = Callable[[], float]  # runs the work once and returns its cost; lower is better

ROUNDS = 7


@dataclass
class Row:
    """`peers` are what the ratio is taken against, the best of them; `others` are for scale."""

    work: str
    unit: str
    ours: Measure
    peers: dict[str, Measure]
    target: float | None = None  # the least ratio, peer's cost over ours, that meets the goal
    others: dict[str, Measure | None] = field(default_factory=dict)
    rounds: int = ROUNDS


def measure(row: Row, rounds: int | None = None) -> dict[str, float]:
    """Each contender's median. They take turns, so that a noisy spell hits them all alike."""
    contenders = {"jsloop": row.ours, **row.peers, **row.others}
    samples = {name: [] for name, run in contenders.items() if run is not None}
    for _ in range(rounds or row.rounds):
        for name, costs in samples.items():
            gc.collect()
            costs.append(contenders[name]())
    return {name: statistics.median(costs) for name, costs in samples.items()}


HEADER = "| Work | jsloop | Peer | Ratio | Target | For scale |\n|---|--:|---|--:|---|---|"


def table_line(row: Row, costs: dict[str, float]) -> str:
    ours = costs.pop("jsloop")
    peer = ratio = target = ""
    if row.peers:
        best = min(row.peers, key=costs.get)
        factor = costs[best] / ours
        peer, ratio = f"{best} {number(costs.pop(best))}", f"{factor:.2f}x"
        if row.target is not None:
            target = f"{row.target:g}x, {'met' if factor >= row.target else '**missed**'}"
    scale = ", ".join(f"{name} {number(cost)}" for name, cost in costs.items())
    return f"| {row.work} | {number(ours)} {row.unit} | {peer} | {ratio} | {target} | {scale} |"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def on_node(source: str, *args: object) -> Measure | None:
    """A contender that runs JavaScript, which prints its cost. None where Node is missing."""
    node = shutil.which("node")
    command = [node, "-e", source, *map(str, args)]
    return node and (lambda: json.loads(subprocess.check_output(command)))
