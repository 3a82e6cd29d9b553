"""Programs with the order that the engines gave them, for the tests that run without an engine."""

import json
from pathlib import Path
from typing import NamedTuple

from differential.programs import Program

HERE = Path(__file__).parent
RECORDED = HERE / "recorded.jsonl"
REGRESSIONS = HERE / "regressions.jsonl"


class Case(NamedTuple):
    name: str
    program: Program
    order: str

    def line(self):
        record = {"name": self.name, "order": self.order, "family": self.program.family}
        return json.dumps({**record, "tree": self.program.statements}, separators=(",", ":")) + "\n"


def load(path):
    records = map(json.loads, path.read_text("utf-8").splitlines())
    return [Case(r["name"], Program(r["family"], r["tree"]), r["order"]) for r in records]
