"""From the tests folder: `python -m differential compare`, `explore`, `record` or `show`."""

import argparse
import itertools
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack

from engines import Chromium, find_node

from differential import corpus, exploring
from differential.drivers import ChromiumDriver, NodeDriver
from differential.generator import FAMILIES, generate
from differential.ours import order_of, ways_for
from differential.verdicts import judge, shrink

from support import BACKENDS

REAL_TIME_SHARE = 10  # one program in this many also runs on the real clock
REAL_TIME_TRIES = 10
RUNS_TO_RECORD = 9
RECORDED_PER_FAMILY = 12


def compare(drivers, options):
    """Go on until enough programs of each family are the same on the engine."""
    tally, started = defaultdict(Counter), time.monotonic()
    for family in options.families:
        wanted, known = -(-options.programs // len(options.families)), set()
        for batch in itertools.count():
            missing = wanted - tally[family]["same"] - tally[family]["different"]
            if missing <= 0:
                break
            programs = generate(
                family, missing * 2 if batch else missing, f"{options.seed}.{batch}"
            )
            programs = [each for each in programs if each.js not in known]
            known.update(each.js for each in programs)
            tally[family] += _compare_batch(drivers[family.partition("-")[0]], programs)
        print(f"{family}: {dict(tally[family])}", flush=True)
    total = sum(tally.values(), Counter())
    names = ", ".join(driver.name for driver in drivers.values())
    print(f"{names}, {time.monotonic() - started:.0f} s: {dict(total)}")
    return bool(total["different"] or total["real time: different"])


def _compare_batch(driver, programs):
    backends = itertools.cycle(BACKENDS)
    ours = [order_of(program, backend=next(backends)) for program in programs]
    verdicts = judge(driver, programs, ours)
    tally = Counter(verdict.outcome for verdict in verdicts)
    for verdict in verdicts:
        if verdict.outcome == "different":
            _report(driver, verdict)
    steady = [verdict for verdict in verdicts if verdict.outcome == "same"]
    for number, verdict in enumerate(steady[::REAL_TIME_SHARE]):
        tally[f"real time: {_in_real_time(driver, verdict, number)}"] += 1
    return tally


def _in_real_time(driver, verdict, number):
    """Python is slower than the engine, so here it may lose a race that the engine can lose."""
    program, length = verdict.program, len(verdict.ours.split())
    setups = list(itertools.product(ways_for(program.mode), BACKENDS))
    way, backend = setups[number % len(setups)]
    for _ in range(REAL_TIME_TRIES):
        order = order_of(program, way, backend, real_time=True, length=length)
        if order == verdict.ours:
            return "same"
    [second] = judge(driver, [program], [order])
    if second.outcome != "different":
        return "varies"
    print(f"In real time, by {way} on {backend}:\n{second}\n", flush=True)
    return "different"


def _report(driver, verdict):
    smallest = shrink(driver, verdict)
    case = corpus.Case("name-the-rule", smallest.program, smallest.usual)
    print(f"{verdict}\n\nShrunk:\n{smallest}")
    print(f"For {corpus.REGRESSIONS.name}: {case.line()}", flush=True)


def explore(drivers, options):
    """Set the orders of 200 seeds beside those that the engine shows under stalls."""
    total = {mode: Counter() for mode in drivers}
    for family in options.families:
        mode = family.partition("-")[0]
        programs = generate(family, -(-options.programs // len(options.families)), options.seed)
        counts = exploring.tally(exploring.examine(drivers[mode], programs))
        total[mode] += counts
        print(f"{family}: {dict(counts)}", flush=True)
    for mode, counts in total.items():
        print(f"{drivers[mode].name}: {dict(counts)}")


def record(drivers, options):
    """Keep the programs on which all runs of the engine agree. jsloop has no say in that."""
    for family in options.families:
        programs = generate(family, 2 * RECORDED_PER_FAMILY, options.seed)
        driver = drivers[family.partition("-")[0]]
        first = driver.orders([(program, {}) for program in programs])
        seen = [each.seen for each in judge(driver, programs, first, looks=[RUNS_TO_RECORD])]
        steady = [
            corpus.Case(f"{family}-{number}", program, *orders)
            for number, (program, orders) in enumerate(zip(programs, seen, strict=True))
            if len(orders) == 1
        ][:RECORDED_PER_FAMILY]
        others = [case for case in corpus.load(corpus.RECORDED) if case.program.family != family]
        cases = sorted(others + steady, key=lambda case: case.program.family)
        corpus.RECORDED.write_text("".join(case.line() for case in cases), "utf-8")
        print(f"{family}: {len(steady)} programs", flush=True)


def show(name):
    for case in corpus.load(corpus.RECORDED) + corpus.load(corpus.REGRESSIONS):
        if case.name == name:
            print(case.program.js, case.program.py, case.order, sep="\n")
            return None
    return f"no recorded program is called {name!r}"


def main():
    parser = argparse.ArgumentParser(prog="python -m differential")
    commands = parser.add_subparsers(required=True)
    for action in (compare, explore, record):
        command = commands.add_parser(action.__name__, help=action.__doc__)
        command.add_argument("--seed", default="1")
        command.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
        command.set_defaults(action=action)
        if action is not record:
            command.add_argument(
                "--programs", type=int, default=10_000 if action is compare else 500
            )
    commands.add_parser("show", help="Print a recorded program.").add_argument("name")
    options = parser.parse_args()
    if "name" in options:
        return show(options.name)
    if not find_node():
        return "Node is not installed"
    with ExitStack() as stack:
        drivers = {"node": NodeDriver(find_node())}
        if any(family.startswith("browser") for family in options.families):
            drivers["browser"] = ChromiumDriver(stack.enter_context(Chromium()))
        return options.action(drivers, options)


if __name__ == "__main__":
    sys.exit(main())
