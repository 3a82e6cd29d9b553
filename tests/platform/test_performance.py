import json
import time

import pytest
from engines import run_on_node

import jsloop
from jsloop import performance
from jsloop.host import current
from jsloop.kernel import MILLISECOND, Hooks

STEPS = """
performance.mark("b", { startTime: 20, detail: [1] });
performance.mark("a", { startTime: 30 });
performance.mark("a", { startTime: 10 });
performance.measure("a", "a", "b");
performance.measure("backwards", "b", "a");
performance.measure("from zero", undefined, "b");
performance.measure("after", { start: "b", duration: 5, detail: "x" });
performance.measure("before", { end: 9, duration: 5 });
const show = entries => console.log(JSON.stringify(
  entries.map(it => [it.name, it.entryType, it.startTime, it.duration, it.detail])));
show(performance.getEntries());
show(performance.getEntriesByName("a"));
show(performance.getEntriesByName("a", "measure"));
performance.clearMarks("a");
show(performance.getEntriesByType("mark"));
performance.clearMeasures();
show(performance.getEntries());
"""


@pytest.mark.slow
def test_entries_are_those_of_node(node, log):
    def main():
        performance.mark("b", start_time=20, detail=[1])
        performance.mark("a", start_time=30)
        performance.mark("a", start_time=10)
        performance.measure("a", "a", "b")
        performance.measure("backwards", "b", "a")
        performance.measure("from zero", end="b")
        performance.measure("after", "b", duration=5, detail="x")
        performance.measure("before", end=9, duration=5)
        log(performance.get_entries())
        log(performance.get_entries_by_name("a"))
        log(performance.get_entries_by_name("a", "measure"))
        performance.clear_marks("a")
        log(performance.get_entries_by_type("mark"))
        performance.clear_measures()
        log(performance.get_entries())

    jsloop.run(main)
    assert json.loads(json.dumps(log)) == list(map(json.loads, run_on_node(node, STEPS)))


def test_marks_follow_the_loops_clock_and_reach_the_hooks(run_virtual, log):
    class Listener(Hooks):
        def marked(self, name, start, end):
            zero = current().time_origin
            log((name, start - zero, end and end - zero))

    async def main():
        current().hooks = Listener()
        await jsloop.sleep(10)
        performance.mark("start")
        await jsloop.sleep(250)
        return performance.measure("load", "start")

    assert run_virtual(main) == ("load", "measure", 10, 250, None)
    assert log == [("start", 10 * MILLISECOND, None), ("load", 10 * MILLISECOND, 260 * MILLISECOND)]


@pytest.mark.parametrize("patch_time", [None, False, True])
def test_the_time_origin_is_when_the_loop_was_made(run, patch_time):
    async def main():
        started = time.time()
        await jsloop.sleep(20 if patch_time is None else 3_600_000)
        return started, performance.time_origin / 1000

    before = time.time()
    clock = None if patch_time is None else jsloop.VirtualClock(patch_time=patch_time)
    started, origin = run(main, clock=clock)
    assert before - 0.001 <= origin <= started + 0.001


def test_each_loop_has_its_own_entries_with_their_own_details(run):
    def main():
        performance.mark("once", detail=(detail := [1]))
        detail.clear()
        return [each.detail for each in performance.get_entries()]

    assert run(main) == run(main) == [[1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: performance.measure("m", "nowhere"), "no mark called 'nowhere'"),
        (lambda: performance.measure("m", {"start": 1}), "options are keywords"),
        (lambda: performance.measure("m", 1, 2, duration=1), "either a start or an end"),
        (lambda: performance.mark("m", start_time=float("nan")), "0 or more milliseconds"),
        (lambda: performance.mark(1), "must be text"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jsloop.run(call)
