"""A program, and the smaller programs that it can be shrunk to."""

import re
from dataclasses import dataclass
from functools import cached_property

from differential.printers import FUNCTIONS, JavaScript, Python

# Without these, an error would end Node, and an open port would keep it waiting for ever.
SCAFFOLDING = ("on_uncaught", "on_unhandled", "ignore_rejections", "close_at_last")
LINKS = ("then", "then_or", "catch", "lastly")
DELAY_AT = {
    "timeout": 3, "interval": 3, "idle": 3, "ranked_task": 3, "signalled_task": 3,
    "sleep": 1, "sleep_until": 1, "timeout_signal": 1,
}  # fmt: skip


@dataclass
class Program:
    family: str
    statements: list

    @property
    def mode(self):
        return self.family.partition("-")[0]

    @cached_property
    def js(self):
        return JavaScript().program(self.statements)

    @cached_property
    def py(self):
        return Python().program(self.statements)

    @cached_property
    def longest_delay(self):
        nodes = (node for node in _walk(["list", *self.statements]) if node[0] in DELAY_AT)
        return max((node[DELAY_AT[node[0]]] for node in nodes), default=0)

    @property
    def may_leave_timers(self):
        """Whether Node could exit while a timer is pending."""
        return bool(re.search(r"unref|AbortSignal\.timeout", self.js))

    def smaller(self):
        """Each program that is one step simpler, the shortest first."""
        variants = [*_without_one(self.statements), *_one_replaced(self.statements)]
        for position, statement in enumerate(self.statements):
            for node in _walk(statement):
                if node[0] == "function" and statement[0] not in SCAFFOLDING:
                    before, after = self.statements[:position], self.statements[position + 1 :]
                    variants.append([*before, *node[3:], *after])
        programs = {each.js: each for each in (Program(self.family, tree) for tree in variants)}
        return [programs[js] for js in sorted(programs, key=len) if len(js) < len(self.js)]


def _walk(node):
    yield node
    for part in node:
        if isinstance(part, list):
            yield from _walk(part)


def _simpler(node):
    kind = node[0]
    if kind in FUNCTIONS:
        yield [*node[:2], ["end"], *node[3:]]
        yield node[:3]
        yield from (node[:3] + rest for rest in _without_one(node[3:]))
    elif kind == "list":
        yield from ([kind, *rest] for rest in _without_one(node[1:]))
    elif kind in LINKS:
        yield node[1]
    if kind in (*LINKS, "all", "all_settled", "any", "race", "call", "constructed"):
        yield ["resolved", ["number"]]
    yield from _one_replaced(node)


def _without_one(nodes):
    for position, node in enumerate(nodes):
        if node[0] not in SCAFFOLDING:
            yield nodes[:position] + nodes[position + 1 :]


def _one_replaced(parts):
    for position, part in enumerate(parts):
        if isinstance(part, list):
            for simpler in _simpler(part):
                yield [*parts[:position], simpler, *parts[position + 1 :]]
