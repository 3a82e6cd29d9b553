import os
import re
from pathlib import Path

from support import python

EXAMPLE = Path(__file__).parents[2] / "examples" / "progress.py"


def percentages_painted(*args):
    result = python(EXAMPLE, *args, env={**os.environ, "FORCE_COLOR": "1", "TERM": "xterm"})
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith("There are 17,984 primes below 200,000.\n")
    return [int(figure) for figure in re.findall(r"(\d+)% done", result.stdout)]


def test_the_bar_is_painted_while_the_chunked_work_goes_on():
    painted = percentages_painted(200_000)
    assert painted == sorted(painted)
    assert {0, 100} < set(painted)


def test_nothing_is_painted_during_blocking_work():
    assert set(percentages_painted(200_000, "--blocking")) == {0, 100}
