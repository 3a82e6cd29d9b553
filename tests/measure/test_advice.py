"""What follows from given figures: the advice, the table, a sweep's changes and regressions."""

import json
import random
from pathlib import Path

import pytest

from jsloop.measure.baseline import load_baselines
from jsloop.measure.comparison import Comparison
from jsloop.measure.rows import Difference, Row, ms
from jsloop.measure.strategies import STRATEGIES
from jsloop.measure.sweep import Sweep
from jsloop.measure.trial import Trial

FORMAT_1 = Path(__file__).with_name("format_1.json")  # as the first release wrote it


def trial(total, latency, stall=None):
    stall = latency if stall is None else stall
    return Trial(total, latency / 2, latency, stall, stall, 0, [(0, stall)], [])


def made_up(items=100, first_run=None, **figures):
    """A comparison from each strategy's total, p95 latency and stall, or from a list of those."""
    runs = {"blocking": (500, 500), **figures}
    runs = {name: each if isinstance(each, list) else [each] for name, each in runs.items()}
    rows = [Row(name, [trial(*run) for run in runs[name]], same_results=True) for name in runs]
    return Comparison("parse", items, 1, 10, rows, first_run and trial(*first_run))


@pytest.mark.parametrize(
    ("figures", "recommended", "words"),
    [
        ({"blocking": (9, 9), "budget": (9, 4)}, "blocking", "Leave it as it is"),
        ({"blocking": (900, 2), "budget": (900, 1)}, "blocking", "longest stall, 2.0 ms"),
        ({"blocking": (900, 80, 10), "budget": (900, 11)}, "budget", "11 ms instead of 80 ms"),
        ({"blocking": (30, 30), "budget": (31, 4)}, "budget", "Use map_chunked"),
        ({"budget": (510, 41, 3), "workers": (600, 14, 6)}, "workers", "Use a WorkerPool"),
        ({"budget": (510, 4), "workers": (500, 3)}, "budget", "and budget is simpler"),
        ({"budget": (510, 3), "workers": (260, 4)}, "workers", "workers does the job sooner"),
        ({"budget": (510, 5), "workers": (1500, 1)}, "budget", "out: its job takes 1,500 ms"),
        ({"budget": (510, 40), "workers": (1500, 1)}, "workers", "the job 1,500 ms instead of 500"),
        ({"budget": (510, 5), "workers": (500, 1, 200)}, "budget", "out: it stalls the loop"),
        ({"budget": (510, 250)}, "budget", "still stalls the loop for 250 ms, so cut"),
        ({"budget": (510, 490)}, "blocking", "No strategy that was run does clearly better"),
        ({"frame": (2000, 4), "timeout": (600, 4)}, "timeout", "set_timeout"),
        (
            {"budget": [(500, n) for n in (4, 9, 12)], "timeout": [(500, n) for n in (5, 6, 7)]},
            "budget", "timeout is ruled out: it does not clearly beat budget",
        ),
        (
            {"budget": [(500, n) for n in (4, 9, 12)], "workers": [(500, n) for n in (2, 3, 7)]},
            "workers", "ranges of workers and budget overlap too much to choose",
        ),
        (
            {"blocking": (1, 1), "budget": (1, 1), "first_run": (400, 5)},
            "budget", "first run was far slower",
        ),
        (
            {"blocking": (1, 1), "budget": (1, 1), "first_run": (400, 399)},
            "blocking", "make that one at start-up",
        ),
        ({"budget": (510, 5), "first_run": (4000, 5)}, "budget", "it took 4,000 ms"),
    ],
)  # fmt: skip
def test_the_advice_rests_on_latency_and_says_why(figures, recommended, words):
    comparison = made_up(**figures)
    assert comparison.recommended == recommended
    assert words in comparison.advice


def test_clear_advice_is_one_sentence_with_its_figures():
    comparison = made_up(
        blocking=(1500, 1500), budget=[(1510, 5), (1520, 6)], workers=[(800, 2), (810, 3)],
        first_run=(1600, 5),
    )  # fmt: skip
    comparison["workers"].startup_ms = 90
    assert comparison.advice == (
        "Use a WorkerPool: a request takes 2.0 ms instead of 1,500 ms (p95), and the job "
        "800 ms instead of 1,500 ms, once the workers have started (90 ms)."
    )


def test_a_strategy_with_other_results_is_never_advised():
    comparison = made_up(budget=(510, 4), workers=(100, 1))
    comparison["workers"].difference = Difference(7, "'a'", "1", "2")
    assert comparison.recommended == "budget"
    assert "for item 7, 'a', it gave 2 where a plain loop gave 1" in comparison.advice


def test_the_advice_accounts_for_every_row_that_looks_better():
    chance = random.Random(0)

    def runs():
        figures = [10 ** chance.uniform(0, 3) for _ in range(3)]
        return [[each * chance.uniform(1, 2) for each in figures] for _ in range(3)]

    for _ in range(500):
        comparison = made_up(
            **{name: runs() for name in ["blocking", *chance.sample([*STRATEGIES], 4)]}
        )
        verdict, *remarks = comparison.weigh().sentences()
        best = comparison[comparison.recommended]
        if verdict.startswith("Leave it"):
            assert max(best.p95_latency_ms, best.longest_stall_ms) < 17
            continue
        assert best.strategy == "blocking" or ms(best.p95_latency_ms) in verdict
        for row in comparison.rows:
            if row.p95_latency_ms < best.p95_latency_ms:
                assert row.strategy in " ".join(remarks)


def test_the_table_has_bars_in_proportion():
    lines = str(made_up(frame=(1000, 125, 20))).splitlines()
    assert [line.split() for line in lines if "█" in line] == [
        ["blocking", "500", "█" * 4, "250", "500", "█" * 8, "500", "0"],
        ["frame", "1,000", "█" * 8, "62", "125", "█" * 2, "20", "0"],
    ]


def test_large_figures_are_never_cut():
    text = str(made_up(blocking=[(123_456, 234_567, 345_678), (223_456, 334_567, 445_678)]))
    assert {"123,456", "±50,000", "234,567", "345,678"} <= set(text.split())


@pytest.mark.slow
def test_a_functions_name_stays_text(tmp_path):
    pytest.importorskip("matplotlib")
    comparison = made_up(budget=(510, 4))
    comparison.function = r"[/bold]$\nosuch$"
    comparison.plot(tmp_path / "plot.svg")
    assert comparison.function in str(comparison)
    assert comparison.function in (tmp_path / "plot.svg").read_text("utf-8")


@pytest.mark.slow
def test_a_sweep_shows_where_the_best_strategy_changes(tmp_path):
    pytest.importorskip("matplotlib")
    small = [made_up(n, blocking=(n / 20, n / 20), budget=(n / 20, 4)) for n in (10, 100)]
    sweep = Sweep([*small, made_up(10_000, budget=(510, 4))])
    assert sweep.advice == (
        "The best strategy changes from blocking to budget between 100 and 10,000 items."
    )
    assert ["10,000", "budget", "510", "4.0", "4.0"] in map(str.split, str(sweep).splitlines())
    sweep.plot(tmp_path / "plot.svg")
    assert "blocking → budget" in (tmp_path / "plot.svg").read_text("utf-8")
    assert Sweep(small).advice == "The best strategy is blocking at every size."


@pytest.fixture
def regressions(tmp_path):
    then = made_up(budget=[(500, 5), (550, 8)], workers=[(500, 1), (550, 2)])
    (tmp_path / "then.json").write_text(json.dumps(then.to_dict()))
    [baseline] = load_baselines(tmp_path / "then.json")
    return lambda now: list(baseline.regressions(now))


def test_noise_is_no_regression(regressions):
    assert regressions(made_up(budget=(500, 5), workers=[(600, 4), (9000, 90)])) == []


def test_a_regression_is_named_with_both_ranges(regressions):
    assert regressions(made_up(budget=(500, 5), workers=[(900, 1), (950, 1)])) == [
        "the total time of workers has got worse: 900 to 950 ms, "
        "against 500 to 550 ms in the baseline"
    ]


def test_the_strategy_that_was_advised_is_checked_when_another_wins_now(regressions):
    now = made_up(budget=(500, 5), workers=(500, 40, 2))
    assert [line.partition(" has")[0] for line in regressions(now)] == [
        "the p95 latency of workers"
    ]
    now.rows[-1] = Row("workers", error="DataCloneError")
    assert regressions(now) == ["workers is now ruled out: it could not run. DataCloneError"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_format_1_is_a_baseline_however_a_shell_saved_it(tmp_path, encoding):
    (tmp_path / "old.json").write_text(FORMAT_1.read_text(), encoding, newline="\r\n")
    [baseline] = load_baselines(tmp_path / "old.json")
    assert (baseline.item_count, list(baseline.ranges)) == (3, ["blocking", "budget", "workers"])
    assert not list(baseline.regressions(made_up(budget=(5, 1), workers=(5, 1))))
    assert len(list(baseline.regressions(made_up(budget=(400, 90), workers=(400, 90))))) >= 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *[
            (text, "is not the output of")
            for text in ("", "[]", "{}", '{"rows": [1]}', "[" * 10**5)
        ],
        (FORMAT_1.read_text().replace('"items": 3', '"items": "3"'), "is not the output of"),
        ('{"format": 3}', "needs a newer jsloop"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_baseline_is_refused(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_baselines(tmp_path / "bad.json")
