import json
import os
import platform
import sys
from pathlib import Path

import pytest

from jsloop.cli.main import main

from support import cli, write_script

WORK = """
    import time

    ITEMS = [1, 2, 3]
    COUNT = 3
    EMPTY = []

    def items():
        yield from ITEMS

    def double(item):
        print("working")
        return item * 2

    def fail(item):
        return 1 / (item - 2)

    async def later(item):
        return item

    def slowly(item):
        time.sleep(0.1)

    class DataFrame(list):
        columns = shape = ()

    FRAME = DataFrame()
"""
QUICK = ("--rounds", "1", "--strategies", "budget")

pytestmark = pytest.mark.slow


@pytest.fixture
def folder(tmp_path):
    write_script(tmp_path, WORK, "work.py")
    return tmp_path


def test_the_sample_gives_a_table_advice_and_a_plot(tmp_path):
    pytest.importorskip("matplotlib")
    result = cli("compare", "--rounds", "1", "--limit", "50", "--plot", tmp_path / "a plot.png")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("order_total on 50 items, one run")
    assert "Every strategy that ran gave the same results." in result.stdout
    assert "could not run" not in result.stdout
    assert (tmp_path / "a plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["work.py", "my wörk.py", "work.v2.py", "json.py"])
def test_json_is_all_that_is_printed_whatever_the_file_is_called(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(b"\xef\xbb\xbf" + write_script(tmp_path, WORK).read_bytes())
    result = cli(
        "compare", f"{path}:double", "--items", f"{path}:items", "--json", "--rounds", "1",
        "--strategies", "budget,workers",
    )  # fmt: skip
    report = json.loads(result.stdout)
    assert (report["format"], report["items"]) == (2, 3)
    assert report["versions"]["python"] == platform.python_version()
    assert report["machine"]["system"] == platform.system()
    assert [(row["strategy"], row["error"], row["same_results"]) for row in report["rows"]] == [
        (strategy, None, True) for strategy in ("blocking", "budget", "workers")
    ]
    for figure in (
        "total_ms",
        "p95_latency_ms",
        "longest_stall_ms",
        "p99_delay_ms",
        "dropped_frames",
    ):
        assert all(row[figure] >= 0 for row in report["rows"])


def test_a_text_file_gives_its_lines(tmp_path):
    (tmp_path / "café.jsonl").write_bytes('\ufeff{"a": "é"}\r\n\r\n[2]\r\n'.encode())
    result = cli("compare", "json:loads", "--items", "café.jsonl", *QUICK, cwd=tmp_path)
    assert result.stdout.startswith("loads on 2 items")


def test_a_terminal_without_block_characters_gets_plain_bars():
    result = cli("compare", "--limit", "5", *QUICK, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert "######" in result.stdout


@pytest.mark.parametrize(("limit", "code"), [("50", 1), ("60000", 0)])
def test_max_stall_is_a_limit_for_the_recommended_strategy(folder, limit, code):
    arguments = ("work.py:slowly", "--items", "work.py:ITEMS", "--limit", "1", "--json", *QUICK)
    result = cli("compare", *arguments, "--max-stall", limit, cwd=folder)
    assert result.returncode == code
    assert (f"{json.loads(result.stdout)['recommended']} stalls the loop" in result.stderr) == code


def test_work_that_has_got_slower_fails_against_a_baseline_of_format_1(folder):
    baseline = Path(__file__).with_name("format_1.json")
    arguments = ("work.py:slowly", "--items", "work.py:ITEMS", *QUICK, "--baseline", baseline)
    result = cli("compare", *arguments, cwd=folder)
    assert result.returncode == 1
    assert "function was 'double' and is 'slowly'" in result.stderr
    assert "Failed on 3 items: the total time of " in result.stderr


def test_a_sweep_is_the_baseline_of_a_later_one(folder):
    items = ("--items", "work.py:ITEMS", "--rounds", "1", "--strategies", "blocking", "--json")
    then = cli("compare", "work.py:slowly", *items, "--sizes", "1,2", cwd=folder)
    (folder / "then.json").write_text(then.stdout)
    now = cli("compare", "work.py:later", *items, "--baseline", "then.json", cwd=folder)
    assert now.returncode == 0
    assert [each["items"] for each in json.loads(now.stdout)["sizes"]] == [1, 2]
    other = cli("compare", "--sizes", "3", "--baseline", "then.json", cwd=folder)
    assert other.returncode == 2
    assert "none of these sizes, but only 1,2" in other.stderr


def test_an_error_in_the_function_is_shown_as_the_users(folder):
    result = cli("compare", "work.py:fail", "--items", "work.py:ITEMS", cwd=folder)
    files = [line for line in result.stderr.splitlines() if line.startswith("  File")]
    assert (result.returncode, result.stdout) == (1, "")
    assert len(files) == 1
    assert files[0].endswith("in fail")
    assert result.stderr.endswith("Raised by fail on item 1: 2\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("work.py:double", "give both a function and its items"),
        ("work.py --items work.py:ITEMS", "needs a file and a name"),
        ("work.py:double --items work.py", "needs a file and a name"),
        ("gone.py:double --items work.py:ITEMS", "can't open 'gone.py'"),
        ("gone:double --items work.py:ITEMS", "no module called 'gone'"),
        ("work.py:triple --items work.py:ITEMS", "nothing called 'triple'"),
        ("work.py:COUNT --items work.py:ITEMS", "is of type int"),
        ("work.py:double --items work.py:FRAME", "Give its rows"),
        ("work.py:double --items work.py:ITEMS --sizes 2,4", "needs more items than 3"),
        ("--budget nan", "the budget must be above 0"),
        ("--baseline gone.json", "can't open 'gone.json'"),
        ("--baseline work.py", "is not the output of"),
        ("work.py:double --items work.py:COUNT", "not iterable"),
        ("work.py:double --items work.py:EMPTY", "no items"),
        ("work.py:double --items gone.txt", "can't open 'gone.txt'"),
        ("--strategies fast", "no strategy is called 'fast'"),
        ("--plot gone/plot.png", "no folder 'gone'"),
        ("--plot plot.txt", "must end in .png"),
    ],
)
def test_a_mistake_gets_one_line(folder, arguments, message):
    result = cli("compare", *arguments.split(), cwd=folder)
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert message in line


def test_a_plot_without_matplotlib_is_refused_before_measuring(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["compare", "--plot", "plot.png"]) == 2
    assert "pip install 'jsloop[plot]'" in capsys.readouterr().err
