"""`jsloop learn`, in a pipe and on a terminal."""

import os
import sys
from contextlib import closing

import pytest

from jsloop.teach.course import runs
from jsloop.teach.course.catalogue import read_course
from jsloop.teach.course.lesson import LessonError, read_lesson
from jsloop.teach.course.terminal import Screen

from support import cli, in_both_modes

pytestmark = pytest.mark.slow


def shown(*args, **options):
    result = cli("learn", *args, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture
def terminal():
    if sys.platform == "win32":
        pytest.skip("Windows has no pseudo-terminal for pexpect")
    import pexpect

    def terminal(*args, columns=120):
        command = ["-W", "error", "-m", "jsloop", "learn", *map(str, args)]
        options = {"encoding": "utf-8", "timeout": 60, "dimensions": (50, columns)}
        return closing(pexpect.spawn(sys.executable, command, **options))

    return terminal


def answer(learner, prompt, reply):
    """Reply to a prompt, and return what was shown before it."""
    learner.expect_exact(prompt)
    learner.sendline(reply)
    return " ".join(learner.before.split())


def test_the_list_has_at_least_twenty_lessons():
    listing = shown("--list")
    assert listing.count("Node\n") + listing.count("Browser\n") >= 20
    assert shown() == listing


def test_without_a_terminal_a_lesson_is_shown_whole_and_plain():
    text = shown("promises", input="")
    assert any("setTimeout(" in line and "from jsloop" in line for line in text.splitlines())
    assert "1  end\n  2  first then\n  3  second then\n  4  timer\n" in text
    assert "checkpoint" in text
    assert "\x1b" not in text and "prediction" not in text


def test_the_endless_lesson_ends_and_says_why():
    output = shown("starvation").partition("It prints")[2].partition("Why")[0]
    assert "microtask 10" in output
    assert "starv" in output


def test_a_teachers_folder_is_a_course(write_lesson):
    course = write_lesson().parent
    write_lesson("2-other", files={"lesson.md": "# Another"})
    assert "Two timers" in shown(course, "--list")
    assert "Lesson 2 of 2\nAnother" in shown("--course", course, "2")


def test_a_lesson_runs_in_its_folder_and_leaves_nothing_there(write_lesson):
    files = {"main.py": "from _words import WORD\nprint(WORD)", "word.txt": "hello"}
    files["_words.py"] = "from pathlib import Path\nWORD = Path('word.txt').read_text()"
    folder = write_lesson(files=files)
    before = sorted(folder.iterdir())
    assert "1  hello\n" in shown(".", cwd=folder)
    assert sorted(folder.iterdir()) == before


def test_a_folder_that_shares_a_lessons_name_does_not_hide_it(tmp_path):
    (tmp_path / "timers").mkdir()
    assert "2 s timer" in shown("timers", cwd=tmp_path)


def test_escape_sequences_and_markup_stay_text(write_lesson):
    files = {"main.py": 'print("\\x1b[2J[bold]x")  # \x1b[2J', "lesson.md": "# T\x1b[2J\n\x1b[2J"}
    text = shown(write_lesson(files=files))
    assert "?[2J[bold]x" in text
    assert "\x1b" not in text


def test_accents_do_not_fail_on_an_ascii_pipe(write_lesson):
    lesson = write_lesson(files={"lesson.md": "# Café"})
    assert "Caf\\xe9" in shown(lesson, env=os.environ | {"PYTHONIOENCODING": "ascii"})


@in_both_modes
def test_a_program_that_fails_is_still_a_lesson(write_lesson, mode):
    files = {"main.py": "print('before')\n1 / 0"}
    text = shown(write_lesson(settings=f'mode = "{mode}"', files=files))
    assert "1  before" in text and "ZeroDivisionError" in text
    assert mode == "browser" or "line 2 of main.py" in " ".join(text.split())


@pytest.mark.parametrize(
    ("python", "message"),
    [("x = 1\nx = (", "(main.py, line 2)"), ("import os\nos._exit(0)", "ended its process")],
)
def test_a_program_that_cannot_be_recorded_gets_one_line(write_lesson, python, message):
    result = cli("learn", write_lesson(files={"main.py": python}))
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr


def test_a_program_that_waits_for_ever_is_stopped(write_lesson, monkeypatch):
    monkeypatch.setattr(runs, "LONGEST_RUN", 1)
    files = {"main.py": "from jsloop import set_interval\nset_interval(print, 1e9)"}
    lesson = read_lesson(write_lesson(settings="virtual_time = false", files=files))
    with pytest.raises(LessonError, match="had not ended after 1 s"):
        runs.run_lesson(lesson)


def test_a_learner_guesses_is_corrected_and_goes_on(write_lesson, terminal):
    course = write_lesson().parent
    write_lesson("2-again")
    with terminal(course) as learner:
        answer(learner, "Which lesson?", "9")
        assert "there is no lesson '9'" in answer(learner, "Which lesson?", "")
        question = answer(learner, "Your prediction", "x")
        assert "Which is first?" in question and "The shorter delay" not in question
        assert "not one of the letters a to b" in answer(learner, "Your prediction", "a b")
        verdict = answer(learner, "next lesson", "t")
        assert 'Output line 1 is "quick", not "slow"' in verdict and "The shorter delay" in verdict
        assert "Timeline" in answer(learner, "next lesson", "")
        answer(learner, "Your prediction", "ba")
        assert "Right, every line" in answer(learner, "finish", "")
        assert "You predicted 1 of 2." in learner.read()
        assert learner.wait() == 0


def test_a_narrow_terminal_gets_one_language_above_the_other(terminal):
    with terminal("animation", columns=80) as learner:
        learner.expect(r"(?s)main\.js.*console.*main\.py.*print.*A window of \d+ columns")


def test_every_lesson_fits_side_by_side_in_120_columns(capsys):
    course = read_course()
    for lesson in course.lessons:
        Screen().lesson(course, lesson)
    assert 100 < max(map(len, capsys.readouterr().out.splitlines())) <= 120


@pytest.mark.parametrize(("key", "code"), [("c", 130), ("d", 0)])
def test_a_learner_can_leave_at_the_question(terminal, key, code):
    with terminal("1") as learner:
        learner.expect_exact("(Enter to skip): ")
        learner.sendcontrol(key)
        assert "Traceback" not in learner.read()
        assert learner.wait() == code
