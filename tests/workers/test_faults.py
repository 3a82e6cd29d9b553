from pathlib import Path

import pytest

from support import python


@pytest.mark.slow
def test_no_message_is_lost_or_reordered_under_injected_faults():
    result = python(Path(__file__).with_name("faults.py"), 30_000, 7)
    assert (result.returncode, result.stderr) == (0, "")
    assert int(result.stdout.splitlines()[-1].split()[0].replace(",", "")) >= 30_000
