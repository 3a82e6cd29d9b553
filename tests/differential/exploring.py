"""Whether exploring finds the orders that an engine shows, and no order that it cannot show."""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

import jsloop
from differential.ours import order_of
from differential.programs import Program
from differential.verdicts import STALL_MS, STALLS_PER_RUN
from jsloop.host import current
from jsloop.kernel import MILLISECOND, Hooks

SEEDS = 200
ENGINE_RUNS = (6, 24)  # of every program, and then of those that have shown a second order
SAMPLE = 3  # of a program's orders, to replay
REPLAYS = (3, 10, 40)  # where a run starts within a millisecond, or a frame, is left to chance

# The calls that set a timer, each with the object that it is a method of.
_JS_TIMERS = re.compile(
    r"\b(?:setTimeout|setInterval|sleep|(scheduler)\.postTask|(AbortSignal)\.timeout)(?=\()"
)
_JS_REFRESH = re.compile(r"(timers\[\d\])\?\.refresh")
_PY_TIMERS = re.compile(
    r"\b(?:set_timeout|set_interval|sleep|scheduler\.post_task|AbortSignal\.timeout"
    r"|timers\[\d\]\.refresh)(?=\()"
)
_JS_REPLAY = """
function main(log, spin) {
  const holds = HOLDS, start = performance.now();
  let point = 0;
  function pass(result) {
    const left = start + holds[++point] - performance.now();
    if (left > 0) spin(left);
    return result;
  }
  const timed = (call, owner) => (...args) => pass(call.apply(pass(owner), args));
  (PROGRAM)((...line) => pass(log(...line)), spin);
}
"""
# A frame's time cannot be set. To a page at rest one comes soon, and else on the display's beat.
REST = 150
_JS_AT_REST = """
function main(log, spin) {
  const longer = Math.random() * 4;
  const start = () => (PROGRAM)(log, milliseconds => spin(milliseconds + longer));
  Math.random() < 0.5 ? start() : scheduler.postTask(start, { delay: 120 });
}
"""


@dataclass
class Finding:
    program: Program
    explored: dict  # each order, with its least disturbed seed
    shown: Counter = field(default_factory=Counter)  # by the engine, under stalls at random
    sample: dict = field(default_factory=dict)  # whether the engine has shown each of these

    @property
    def missed(self):
        return [order for order in self.shown if order not in self.explored]


def explored_orders(program, backend=None):
    code, found = compile(program.py, "<program>", "exec"), {}
    for seed in range(SEEDS):
        clock = jsloop.VirtualClock(seed=seed)
        order = order_of(program, backend=backend, clock=clock, code=code)
        found[order] = min(found.get(order, (SEEDS, 0)), (len(clock.disturbances), seed))
    return {order: seed for order, (_, seed) in found.items()}


def examine(driver, programs):
    """A finding for each program whose order varies, on the engine or under the seeds."""
    findings = [Finding(program, explored_orders(program)) for program in programs]
    for count in ENGINE_RUNS:
        runs = [(finding, number) for finding in findings for number in range(count)]
        orders = driver.orders([(each.program, _stalls(each, number)) for each, number in runs])
        for (finding, _), order in zip(runs, orders, strict=True):
            finding.shown[order] += 1
        findings = [each for each in findings if len({*each.shown, *each.explored}) > 1]
    for finding in findings:
        orders = sorted(finding.explored)
        chosen = random.Random(finding.program.js).sample(orders, min(SAMPLE, len(orders)))
        finding.sample = {order: order in finding.shown for order in chosen}
    for count in REPLAYS:
        doubts = [(each, order) for each in findings for order, ok in each.sample.items() if not ok]
        replays = [replay_of(each.program, each.explored[order]) for each, order in doubts]
        orders = driver.orders([(replay, {}) for replay in replays for _ in range(count)])
        for number, (finding, order) in enumerate(doubts):
            finding.sample[order] = order in orders[number * count : (number + 1) * count]
    return findings


def replay_of(program, seed):
    """The program in JavaScript, held up wherever this seed holds up the Python."""
    holds = _Holds()
    source = _PY_TIMERS.sub(r"timed(\g<0>)", program.py)
    order_of(program, clock=jsloop.VirtualClock(seed=seed), code=source, watcher=holds)
    js = _JS_TIMERS.sub(lambda it: f"timed({it[0]}, {it[1] or it[2] or 'globalThis'})", program.js)
    js = _JS_REFRESH.sub(r"\1 && timed(\1.refresh, \1)", js)
    js = _JS_REPLAY.replace("HOLDS", json.dumps(holds.until)).replace("PROGRAM", js)
    has_frames = "requestAnimationFrame" in program.js
    return SimpleNamespace(
        js=_JS_AT_REST.replace("PROGRAM", js) if has_frames else js,
        longest_delay=program.longest_delay + REST * has_frames,
        may_leave_timers=program.may_leave_timers,
    )


class _Holds(Hooks):
    """Counts the points after each line and around each new timer, as the replay does."""

    def __init__(self):
        self.point = 0
        self.until = {}

    def watch(self, namespace, log):
        current().hooks, namespace["timed"] = self, self._timed
        return lambda *line: self._pass(log(*line))

    def held_up(self, kind, duration):
        self.until[self.point] = current().clock.now() / MILLISECOND

    def _pass(self, result):
        self.point += 1
        return result

    def _timed(self, call):
        return lambda *args, **options: self._pass(self._pass(call)(*args, **options))


def _stalls(finding, number):
    """As in verdicts.py: one run in three goes at full speed."""
    choice = random.Random(f"{finding.program.js} {finding.shown.total()} {number}")
    lines = range(len(next(iter(finding.explored)).split()) + 1)
    return dict.fromkeys(choice.choices(lines, k=STALLS_PER_RUN * bool(number % 3)), STALL_MS)


def tally(findings):
    varied = [each for each in findings if len(each.shown) > 1 or each.missed]
    return Counter(
        {
            "programs that vary on the engine": len(varied),
            "orders shown": sum(len(each.shown) for each in varied),
            "orders found": sum(len(each.shown) - len(each.missed) for each in varied),
            "orders sampled": sum(len(each.sample) for each in findings),
            "orders confirmed": sum(sum(each.sample.values()) for each in findings),
        }
    )
