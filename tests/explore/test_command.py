"""`jsloop explore`, and `--seed` on the other commands."""

import json
import shlex

import pytest

from support import cli, write_script

pytestmark = pytest.mark.slow

RACE = """
    import sys, helper
    from jsloop import set_immediate, set_timeout

    class Early(Exception): pass

    def timer():
        print("timer", helper.count(), *sys.argv[1:])
        if not done:
            raise Early("too soon")

    done = []
    set_timeout(timer, 0)
    set_immediate(done.append, True)
"""


@pytest.fixture
def folder(tmp_path):
    write_script(tmp_path, RACE, "a race.py")
    write_script(tmp_path, "import itertools\ncount = itertools.count().__next__", "helper.py")
    return tmp_path


def test_a_failing_order_is_explained_and_its_commands_replay_it(folder):
    result = cli("explore", "a race.py", "--runs", "20", "x y", cwd=folder)
    assert (result.returncode, result.stderr) == (1, "")
    text = " ".join(result.stdout.split())
    assert "2 outcomes in 20 runs, of which 1 fails" in text and "Early: too soon" in text
    assert "runs in the check phase" in text and "stalls for" in text
    for line in result.stdout.splitlines()[-2:]:
        replay = cli(*shlex.split(line.partition("jsloop")[2]), cwd=folder)
        assert replay.returncode == 1 and replay.stdout.startswith("timer 0 x y\n")
        assert "Early: too soon" in replay.stderr


def test_json_has_each_outcome_of_a_fresh_program(folder):
    result = cli("explore", "--json", "--runs", "20", "a race.py", cwd=folder)
    report = json.loads(result.stdout)
    assert (report["format"], report["runs"]) == (1, 20)
    calm, failing = report["outcomes"]
    assert (calm["seed"], calm["output"], calm["error"]) == (0, "timer 0\n", None)
    assert (failing["error"], failing["parting"]["from_seed"]) == ("Early: too soon", 0)
    assert calm["count"] + failing["count"] == 20


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("import asyncio\nasyncio.run(asyncio.sleep(9))", 0, "1 outcome in 3 runs."),
        ("import jsloop\njsloop.process.exit_code = 4", 1, "SystemExit: 4"),
        ("import os\nos._exit(5)", 1, "ended abruptly, with code 5"),
        ("print(", 1, "SyntaxError"),
    ],
)
def test_the_exit_code_says_whether_any_order_fails(tmp_path, source, code, message):
    result = cli("explore", "--runs", "3", write_script(tmp_path, source))
    assert result.returncode == code and message in result.stdout + result.stderr


def test_a_run_that_blocks_for_ever_ends_the_search(tmp_path):
    result = cli("explore", "--timeout", "1", write_script(tmp_path, "while True: pass"))
    assert result.returncode == 1 and "had not ended after 1 s" in result.stdout
    assert "in 1 run," in result.stdout


@pytest.mark.parametrize("options", [["--runs", "0"], ["--seed", "x"], ["--timeout", "nan"]])
def test_a_wrong_option_is_refused(folder, options):
    assert cli("explore", *options, "a race.py", cwd=folder).returncode == 2
