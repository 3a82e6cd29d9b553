"""Fresh programs, and the recorded rules, on whichever engines are installed."""

import pytest
from engines import Chromium

import jsloop
from differential import corpus
from differential.drivers import ChromiumDriver, NodeDriver
from differential.exploring import examine
from differential.generator import FAMILIES, generate
from differential.ours import order_of
from differential.programs import Program
from differential.verdicts import judge, shrink

pytestmark = pytest.mark.slow

PROGRAMS_PER_FAMILY = 12


def check_against(driver):
    families = [family for family in FAMILIES if family.startswith(driver.mode)]
    programs = [each for name in families for each in generate(name, PROGRAMS_PER_FAMILY, "live")]
    rules = (case.program for case in corpus.load(corpus.REGRESSIONS))
    programs += [program for program in rules if program.mode == driver.mode]
    verdicts = judge(driver, programs, [order_of(program) for program in programs])
    for verdict in verdicts:
        if verdict.outcome == "different":
            pytest.fail(str(shrink(driver, verdict)))
    assert sum(verdict.outcome == "same" for verdict in verdicts) > len(verdicts) / 2


def test_node_mode_gives_nodes_order(node):
    check_against(NodeDriver(node))


def test_browser_mode_gives_chromiums_order():
    with Chromium() as chromium:
        check_against(ChromiumDriver(chromium))


def test_a_mismatch_is_found_and_shrunk(node, monkeypatch):
    monkeypatch.setattr("jsloop.next_tick", jsloop.queue_microtask)
    driver, empty = NodeDriver(node), ["function", False, ["end"]]
    race = [["microtask", empty], ["log"], ["tick", empty]]
    program = Program("node", [["log"], ["immediate", 0, [*empty, *race]]])
    [verdict] = judge(driver, [program], [order_of(program)])
    assert verdict.outcome == "different"
    assert shrink(driver, verdict).program.statements == [["microtask", empty], ["tick", empty]]


def test_exploring_finds_both_orders_that_node_gives_a_race_and_no_other(node):
    empty = ["function", False, ["end"]]
    race = Program("node", [["timeout", 0, empty, 0], ["immediate", 0, empty], ["log"]])
    [finding] = examine(NodeDriver(node), [race])
    assert len(finding.explored) == 2 and not finding.missed
    # Node can only be held up, and never hurried, so a busy machine may not show the calm order.
    [stalled] = (order for order, seed in finding.explored.items() if seed)
    assert finding.sample[stalled]
