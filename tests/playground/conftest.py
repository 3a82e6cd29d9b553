import shutil

import pytest
from engines import Chromium
from lessons.pages import build, npm_package, visiting
from playground.learner import Learner

from jsloop.teach.course.catalogue import read_course

OWN_LESSON = {
    "lesson.md": "# My own </script> lesson",
    "main.py": "from _seen import seen\nseen.append(open('word.txt').read())\nprint(*seen)",
    "main.js": "console.log('été');",
    "_seen.py": "seen = []",
    "word.txt": "été",
    "marks.txt": "not for learners",
}


@pytest.fixture(scope="session")
def course(tmp_path_factory):
    """A teacher's, with some of the built-in lessons."""
    folder = tmp_path_factory.mktemp("cours d'été")
    for name in ("promises", "listeners", "web-worker"):
        lesson = read_course().called(name).folder
        shutil.copytree(lesson, folder / lesson.name)
    (folder / "99 own #1").mkdir()
    for name, text in OWN_LESSON.items():
        (folder / "99 own #1" / name).write_text(text, "utf-8")
    return folder


@pytest.fixture(scope="session")
def offline_site(course, tmp_path_factory):
    return build(tmp_path_factory.mktemp("my site"), course, "--pyodide", npm_package("pyodide"))


@pytest.fixture(scope="module")
def chromium():
    with Chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def page(chromium, offline_site):
    """One for many tests, as loading Python takes seconds."""
    with visiting(chromium, offline_site / "playground" / "index.html") as page:
        yield page


@pytest.fixture
def learner(chromium, page):
    return Learner(chromium, page)


@pytest.fixture
def newcomer(chromium, offline_site):
    """In a browser that has stored nothing, at the site's first page."""
    with visiting(chromium, offline_site / "index.html") as page:
        yield Learner(chromium, page)
