"""Every Python example in the manual runs, and prints what the manual says it prints.

A ```python block is run with `python`. A first line such as `# jsloop run --mode browser a.py`
or `# pytest test_a.py` names its file and its command; `# file: a.py` only writes the file, for
the page's later examples. A ```text block right after an example is its exact output.
"""

import re
import shlex
from pathlib import Path

import pytest

from support import python

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
LINK = re.compile(r"\]\((?!https?:|#)([^)#]+)")


def examples_on(page):
    return EXAMPLE.findall(page.read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples_on, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    for source, output in examples_on(page):
        words = (
            shlex.split(source.partition("\n")[0])
            if re.match(r"# (jsloop|pytest|file:) ", source)
            else []
        )
        name = next((word.partition(":")[0] for word in words if ".py" in word), "example.py")
        (tmp_path / name).write_text(source, "utf-8")
        if words[1:2] == ["file:"]:
            continue
        result = python(*(["-m", *words[1:]] if words else [name]), cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, ""), source + result.stdout
        if output:
            assert result.stdout == output, source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = LINK.findall(page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
