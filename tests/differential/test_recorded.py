"""jsloop gives the engines' recorded order, whichever way a program gets its loop."""

import itertools

import pytest

from differential import corpus
from differential.generator import FAMILIES
from differential.ours import order_of, ways_for

RECORDED = corpus.load(corpus.RECORDED)
REGRESSIONS = corpus.load(corpus.REGRESSIONS)
SETUPS = [(family, way) for family in FAMILIES for way in ways_for(family.partition("-")[0])]
# These set no timer, so their order is the same on a machine of any speed.
UNTIMED = ["node-microtasks", "node-immediates", "node-events", "browser-microtasks"]


def cases_of(family):
    cases = [case for case in RECORDED if case.program.family == family]
    assert cases, "python -m differential record"
    return cases


def check(case, way, backend, **options):
    order = order_of(case.program, way, backend, length=len(case.order.split()), **options)
    assert order == case.order, f"python -m differential show {case.name}"


@pytest.mark.parametrize(("family", "way"), SETUPS)
def test_programs_log_what_the_engine_did(family, way, backend):
    for case in cases_of(family):
        check(case, way, backend)


@pytest.mark.parametrize("family", UNTIMED)
def test_the_real_clock_gives_the_same_order(family, backend):
    ways = itertools.cycle(ways_for(family.partition("-")[0]))
    for case in cases_of(family):
        check(case, next(ways), backend, real_time=True)


@pytest.mark.parametrize("case", REGRESSIONS, ids=lambda case: case.name)
def test_rule(case, backend):
    for way in ways_for(case.program.mode):
        check(case, way, backend)
