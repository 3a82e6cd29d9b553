"""`jsloop.explore`: its outcomes, its table and its limits."""

import asyncio
import sys

import pytest

import jsloop
from jsloop import VirtualClock, explore, set_immediate, set_timeout
from jsloop.virtual import exploring

from support import in_both_modes, write_script


def race():
    set_timeout(print, 0, "timer")
    set_immediate(print, "immediate")


def test_each_outcome_has_its_count_and_its_least_disturbed_seed(backend, capsys):
    found = explore(race, runs=50, backend=backend)
    assert capsys.readouterr().out == ""
    assert [each.output for each in found.outcomes] == ["immediate\ntimer\n", "timer\nimmediate\n"]
    assert sum(each.count for each in found.outcomes) == found.runs == 50
    for outcome, disturbances in zip(found.outcomes, (0, 1), strict=True):
        jsloop.run(race, backend=backend, clock=(clock := VirtualClock(seed=outcome.seed)))
        assert (capsys.readouterr().out, len(clock.disturbances)) == (outcome.output, disturbances)


def test_the_table_says_that_it_is_a_sample():
    lines = str(explore(race, runs=20)).splitlines()
    assert lines[0].split() == ["Seed", "Runs", "Output"]
    assert lines[1].startswith("0 ") and lines[1].endswith("immediate | timer")
    assert lines[-1] == "2 outcomes in 20 runs. This is a sample, so there may be others."


def test_a_long_output_is_shown_from_where_it_differs_and_stays_text():
    def main():
        print("\x1b[2J" * 30)
        race()

    table = str(explore(main, runs=20))
    assert "... | timer | immediate" in table
    assert "\\x1b[2J" in str(explore(print, "\x1b[2J", runs=1))


def test_a_seed_chooses_the_sample():
    def seeds(seed):
        return [(each.seed, each.count) for each in explore(race, runs=30, seed=seed).outcomes]

    assert seeds(1) == seeds(1) != seeds(2)


class Box:
    def __init__(self):
        self.items = []


def test_results_are_told_apart_by_their_contents_at_the_time():
    box = Box()

    def main():
        box.items.clear()
        set_timeout(box.items.append, 0, "timer")
        set_immediate(box.items.append, "immediate")
        print(object())
        return box

    firsts = [each.result.items[0] for each in explore(main, runs=30).outcomes]
    assert firsts == ["immediate", "timer"]


async def fail():
    raise ValueError("lost")


@in_both_modes
@pytest.mark.parametrize(
    "main",
    [
        fail,
        lambda: set_timeout(fail),
        lambda: asyncio.get_running_loop().call_soon(int, "lost"),
        lambda: [asyncio.create_task(fail()), None][1],
    ],
)
def test_any_error_that_nobody_handles_is_the_outcomes(main, mode):
    [outcome] = explore(main, runs=5, mode=mode).outcomes
    assert type(outcome.error) is ValueError and "lost" in str(outcome.error)


@pytest.mark.parametrize(("code", "failures"), [(0, 0), (3, 1)])
def test_an_exit_fails_unless_its_code_is_zero(code, failures):
    assert len(explore(sys.exit, code, runs=2).failures) == failures


def test_a_deadlock_is_an_outcome():
    async def main():
        await asyncio.to_thread(int)
        await asyncio.Event().wait()

    [outcome] = explore(main, runs=3).outcomes
    assert isinstance(outcome.error, jsloop.ClockError)
    assert str(outcome.error).startswith("deadlock") and "test_explore.py" in str(outcome.error)


def starve():
    jsloop.queue_microtask(starve)


@pytest.mark.parametrize("main", [starve, lambda: jsloop.set_interval(int, 1000)])
def test_an_endless_program_ends_the_search(main, monkeypatch):
    monkeypatch.setattr(exploring, "MOST_CALLBACKS", 1000)
    found = explore(main)
    assert found.runs == 1 and "had not ended after 1,000" in str(found.failures[0].error)


def test_it_works_inside_a_running_loop(run):
    assert run(lambda: len(explore(race, runs=20).outcomes)) == 2


def test_a_script_gets_fresh_globals_for_each_run(tmp_path):
    script = write_script(tmp_path, "import sys\nprint('x' in globals(), *sys.argv[1:])\nx = 1")
    [outcome] = exploring.explore_script(script, ["a"], runs=3).outcomes
    assert (outcome.output, outcome.error) == ("False a\n", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"runs": 0}, "runs must be"), ({"seed": -1}, "seed must be"), ({"mode": "x"}, "mode must")],
)
def test_a_wrong_option_is_raised_and_is_no_outcome(options, message):
    with pytest.raises(ValueError, match=message):
        explore(race, **options)


def test_a_coroutine_cannot_be_run_twice():
    with pytest.raises(TypeError, match=r"explore\(fail\), not explore\(fail\(\)\)"):
        explore(fail())
