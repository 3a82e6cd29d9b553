"""Reading a teacher's folders, and finding a lesson in them."""

from dataclasses import replace

import pytest

from jsloop.teach.course.catalogue import read_course
from jsloop.teach.course.lesson import LessonError, read_lesson


def test_the_text_is_held_back_from_its_second_heading(write_lesson):
    text = "# The `then` *trap*\n\n```\n# no heading\n```\n\n## Why\n\nSo.\n\n## More\n"
    lesson = read_lesson(write_lesson(files={"lesson.md": text}))
    assert lesson.title == "The then trap"
    assert lesson.introduction == "```\n# no heading\n```"
    assert lesson.explanation == "## Why\n\nSo.\n\n## More"


def test_files_saved_on_windows_give_the_same_lesson(write_lesson):
    settings = 'mode = "browser"\n[never]\n"café" = "Fermé."'
    clean = read_lesson(write_lesson("a", settings=settings))
    saved = read_lesson(write_lesson("b", settings=settings, encoding="utf-8-sig", newline="\r\n"))
    assert clean.settings.never == {"café": "Fermé."}
    assert replace(saved, folder=clean.folder) == clean


def test_pairs_are_shown_and_scaffolding_is_not(write_lesson):
    files = {"a_worker.py": "pass", "a_worker.js": ";", "_server.py": "pass"}
    lesson = read_lesson(write_lesson(files=files))
    assert [listing.name for listing in lesson.listings] == ["main", "a_worker"]


def test_lessons_are_in_the_order_of_their_numbers(write_lesson):
    folders = [write_lesson(name) for name in ("10-ten", "2-two", "_draft", "1 One")]
    assert [each.name for each in read_course(folders[0].parent).lessons] == ["One", "two", "ten"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"files": {"main.js": None}}, r"can't read .*main\.js: No such file"),
        ({"files": {"aid.py": "pass"}}, r"aid\.py has no aid\.js .* calling it _aid\.py"),
        ({"files": {"lesson.md": None}}, r"can't read .*lesson\.md: No such file"),
        ({"files": {"lesson.md": "No title."}}, "must begin with a title"),
        ({"files": {"lesson.md": "+++\nendless = true\n# Title"}}, r"need a second \+\+\+"),
        ({"encoding": "utf-16"}, "save it as UTF-8"),
        ({"settings": "endless = true\nmode = browser"}, "not valid TOML.*line 3"),
        ({"settings": "colour = 1"}, "'colour' is no setting; there are mode, "),
        ({"settings": 'mode = ["node"]'}, 'mode must be "node" or "browser"'),
        ({"settings": 'race = ["a", "a"]'}, "race must be two different lines"),
        ({"settings": 'never = ["a"]'}, "never must be a table"),
    ],
)
def test_a_faulty_lesson_is_refused_with_the_cause(write_lesson, fault, message):
    with pytest.raises(LessonError, match=message):
        read_course(write_lesson(**fault).parent)


@pytest.mark.parametrize("wanted", ["3", "03", "promises", "03-promises", "PROMISES", "prom"])
def test_a_lesson_is_found_by_number_name_or_part_of_it(wanted):
    assert read_course().find(wanted).folder.name == "03-promises"


@pytest.mark.parametrize(
    ("wanted", "hint"),
    [
        ("promisses", "did you mean promises"),
        ("worker", "did you mean web-worker or parallel-workers"),
        ("0", "try 1 to "),
    ],
)
def test_an_unknown_lesson_gets_a_suggestion(wanted, hint):
    with pytest.raises(LessonError, match=hint):
        read_course().find(wanted)
