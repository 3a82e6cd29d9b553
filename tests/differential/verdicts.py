"""Whether jsloop and an engine agree on a program, and the shrinking of one where they do not."""

import random
from collections import Counter
from dataclasses import dataclass, field

from differential.ours import order_of
from differential.programs import Program

LOOKS = (3, 12, 30, 300)  # runs on the engine: of every program, then of those still in doubt
STEADY = 0.8  # an order's share of the runs; a busy machine may upset the rest
STALL_MS = 1.5
STALLS_PER_RUN = 3
CANDIDATES_AT_ONCE = 12


@dataclass
class Verdict:
    program: Program
    engine: str
    ours: str
    seen: Counter = field(default_factory=Counter)

    @property
    def usual(self):
        return self.seen.most_common(1)[0][0]

    @property
    def outcome(self):
        is_steady = self.seen[self.usual] >= STEADY * self.seen.total()
        if self.ours not in self.seen:
            return "different" if is_steady else "varies, ours unseen"
        return "same" if is_steady and self.ours == self.usual else "varies, ours seen"

    def __str__(self):
        orders = [
            f"{self.engine}, {runs} runs: {order}" for order, runs in self.seen.most_common(3)
        ]
        return "\n".join([self.program.js, self.program.py, *orders, f"jsloop: {self.ours}"])


def judge(driver, programs, ours, looks=LOOKS):
    """A verdict on each program, given the order that jsloop gave it."""
    verdicts = [
        Verdict(each, driver.name, order) for each, order in zip(programs, ours, strict=True)
    ]
    in_doubt = verdicts
    for look, count in enumerate(looks):
        runs = [(verdict, number) for verdict in in_doubt for number in range(count)]
        orders = driver.orders([(each.program, _stalls(each, number)) for each, number in runs])
        for (verdict, _), order in zip(runs, orders, strict=True):
            verdict.seen[order] += 1
        settled = ("same", "varies, ours seen") if look else ("same",)
        in_doubt = [verdict for verdict in in_doubt if verdict.outcome not in settled]
    return verdicts


def shrink(driver, verdict):
    """The verdict on the smallest program found that still differs."""
    candidates = verdict.program.smaller()
    while candidates:
        batch, candidates = candidates[:CANDIDATES_AT_ONCE], candidates[CANDIDATES_AT_ONCE:]
        glances = judge(driver, batch, [order_of(each) for each in batch], looks=[1])
        for glance in (each for each in glances if each.outcome == "different"):
            [closer] = judge(driver, [glance.program], [glance.ours], looks=LOOKS[1:3])
            if closer.outcome == "different":
                verdict, candidates = closer, closer.program.smaller()
                break
    return verdict


def _stalls(verdict, number):
    """One run in three goes at full speed. The others stall at a few of their lines."""
    if number % 3 == 0:
        return {}
    choice = random.Random(f"{verdict.ours} {verdict.seen.total()} {number}")
    lines = range(len(verdict.ours.split()) + 1)
    return dict.fromkeys(choice.choices(lines, k=STALLS_PER_RUN), STALL_MS)
