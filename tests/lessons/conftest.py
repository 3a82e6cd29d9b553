import pytest
from engines import Chromium

from support import cli

TEXT = "# Two timers\n\nWhich is first?\n\n## Why\n\nThe shorter delay.\n"
PYTHON = """\
from jsloop import set_timeout

set_timeout(lambda: print("slow"), 20)
set_timeout(lambda: print("quick"), 10)
"""
JAVASCRIPT = 'setTimeout(console.log, 20, "slow");\nsetTimeout(console.log, 10, "quick");\n'


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The built-in course, as `--html` writes it."""
    folder = tmp_path_factory.mktemp("site")
    result = cli("learn", "--html", folder)
    assert (result.returncode, result.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def chromium():
    with Chromium() as browser:
        yield browser


@pytest.fixture
def write_lesson(tmp_path):
    """Write a lesson into a teacher's course, and return its folder."""

    def write_lesson(name="1-timers", *, settings="", files=None, **how):
        folder = tmp_path / "cours d'été" / name
        folder.mkdir(parents=True)
        text = f"+++\n{settings}\n+++\n{TEXT}" if settings else TEXT
        usual = {"lesson.md": text, "main.py": PYTHON, "main.js": JAVASCRIPT}
        for file, content in (usual | (files or {})).items():
            if content is not None:
                (folder / file).write_text(content, **{"encoding": "utf-8"} | how)
        return folder

    return write_lesson
