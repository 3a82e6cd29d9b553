"""What a teacher gets from `--html` and `--check`."""

import os
import shutil

import pytest
from lessons.pages import build

from support import cli, in_both_modes

pytestmark = pytest.mark.slow

DOT = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
SIGNED = '<meta name="generator" content="jsloop learn">'


def refusal(*args, **options):
    result = cli("learn", *args, **options)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    return result.stderr


def files_in(folder):
    return {each.relative_to(folder).as_posix() for each in folder.rglob("*") if each.is_file()}


@pytest.fixture
def format_1_course(write_lesson):
    """Every setting and kind of file of lesson format 1, saved as Windows' Notepad saves."""
    saved = {"encoding": "utf-8-sig", "newline": "\r\n"}
    files = {
        "lesson.md": '+++\n[never]\n"second" = "The first timer cleared it."\n+++\n\n'
        "# Two timers\n\nOne clears the other. ![A dot](<é dot.svg>)\n\n## Why\n\nIt may.\n",
        "main.py": "from jsloop import clear_timeout, set_timeout\nfrom _words import END\n"
        "import other\n"
        "set_timeout(lambda: (print('first'), clear_timeout(second)), 10)\n"
        "second = set_timeout(lambda: print('second'), 200)\nprint(END)\n",
        "main.js": "setTimeout(() => { console.log('first'); clearTimeout(second); }, 10);\n"
        "const second = setTimeout(() => console.log('second'), 200);\nconsole.log('end');\n",
        "_words.py": "END = 'end'",
        "other.py": "# the other Python",
        "other.js": "// the other JavaScript",
        "é dot.svg": DOT,
    }
    course = write_lesson("1-two-timers", files=files, **saved).parent
    race = {
        "main.py": "import jsloop\njsloop.set_timeout(print, 0, 'timer')\n"
        "jsloop.set_immediate(print, 'immediate')",
        "main.js": "setTimeout(console.log, 0, 'timer');\nsetImmediate(console.log, 'immediate');",
    }
    settings = 'mode = "node"\nvirtual_time = false\nrace = ["timer", "immediate"]'
    write_lesson("2-race", settings=settings, files=race, **saved)
    endless = {
        "main.py": "import jsloop\ndef spin(): jsloop.queue_microtask(spin)\nprint('go')\nspin()",
        "main.js": "const spin = () => queueMicrotask(spin);\n"
        "go.onclick = () => { console.log('go'); spin(); };",
    }
    settings = 'mode = "browser"\nendless = true\nclicks = ["go"]'
    write_lesson("3-endless", settings=settings, files=endless, **saved)
    crash = {"main.py": "print('before')\n1 / 0", "main.js": "console.log('before');\nthrow 1;"}
    write_lesson("10-crash", files=crash, **saved)
    return course


def test_a_course_of_format_1_opens_whole(format_1_course, tmp_path):
    site = build(tmp_path / "site", format_1_course)
    first = (site / "1-two-timers" / "index.html").read_text("utf-8")
    for part in ("The first timer cleared it.", "the other Python", "the other JavaScript"):
        assert part in first
    assert "_words.py" not in first and (site / "1-two-timers" / "é dot.svg").is_file()
    assert "either order" in (site / "2-race" / "index.html").read_text("utf-8")
    assert "limit of 300 steps" in (site / "3-endless" / "index.html").read_text("utf-8")
    assert "ZeroDivisionError" in (site / "10-crash" / "index.html").read_text("utf-8")


def test_check_passes_a_course_of_format_1(format_1_course, chromium, node):
    result = cli("learn", format_1_course, "--check")
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert "2-race: the same on Node" in result.stdout
    assert "3-endless: the same on Chromium" in result.stdout
    assert "Lessons: 4 the same." in result.stdout


def test_check_names_each_lesson_that_differs_and_how(write_lesson, chromium, node):
    both = "console.log('quick'); console.log('slow');"
    late = {"main.js": f"{both} setTimeout(console.log, 300, 'extra');"}
    course = write_lesson("1-same").parent
    write_lesson("2-order", files={"main.js": "console.log('slow'); console.log('quick');"})
    write_lesson("3-late", settings='mode = "browser"', files=late)
    write_lesson("4-typo", files={"main.js": f"{both} consol.log(1);"})
    result = cli("learn", course, "--check")
    assert (result.returncode, result.stderr) == (1, "")
    verdicts = dict(line.split(": ", 1) for line in result.stdout.splitlines() if line)
    assert verdicts["2-order"].endswith('line 1 is "quick" in Python, but "slow" in JavaScript')
    assert verdicts["3-late"].endswith('line 3 is missing in Python, but "extra" in JavaScript')
    assert verdicts["4-typo"].endswith("fails, with ReferenceError: consol is not defined")
    assert verdicts["Lessons"] == "3 different, 1 the same."


def test_check_does_not_pass_when_it_has_no_engine(write_lesson):
    folders = [each for each in os.get_exec_path() if not shutil.which("node", path=each)]
    without_node = os.environ | {"PATH": os.pathsep.join(folders)}
    assert "no lesson was checked" in refusal(write_lesson(), "--check", env=without_node)


@in_both_modes
def test_each_lesson_that_crashes_by_accident_fails_the_build(write_lesson, tmp_path, mode):
    def write(name, python, **files):
        files["main.py"] = f"from jsloop import Promise, set_timeout\n{python}"
        return write_lesson(name, settings=f'mode = "{mode}"', files=files)

    course = write("1-typo", "set_timeout(lambda: prnt(1))", **{"main.js": "throw 1"}).parent
    write("2-meant", "Promise.reject(ValueError('boom'))")
    write("3-rejects", "Promise.resolve().then(lambda: [][0])")
    first, second = refusal(course, "--html", tmp_path / "site").splitlines()
    assert f"1-typo{os.sep}main.py, line 2" in first and "NameError" in first
    assert "3-rejects" in second and "name IndexError in its lesson.md" in second
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize("name", ["gone.png", "Dot.svg", "../../dot.svg"])
def test_a_lesson_that_lacks_a_picture_fails_the_build(write_lesson, tmp_path, name):
    text = f"# T\n\n![](dot.svg)\n\n## Why\n\n![][it]\n\n[it]: {name}"
    lesson = write_lesson(files={"lesson.md": text, "dot.svg": DOT})
    message = refusal(lesson, "--html", tmp_path / "site")
    assert "1-timers" in message and repr(name) in message


def test_a_rebuild_drops_a_deleted_lesson_and_keeps_the_teachers_files(write_lesson, tmp_path):
    course = write_lesson().parent
    deleted = [write_lesson(name, files={"dot.svg": DOT}) for name in ("2-gone", "3-gone")]
    site = build(tmp_path / "site", course)
    for name in ("CNAME", "3-gone/notes.txt"):
        (site / name).write_text("mine")
    for lesson in deleted:
        shutil.rmtree(lesson)
    build(site, course)
    assert not (site / "2-gone").exists() and files_in(site / "3-gone") == {"notes.txt"}
    assert (site / "CNAME").exists()
    assert "2-gone" not in (site / "playground" / "index.html").read_text("utf-8")


def test_a_site_without_a_manifest_is_rebuilt_too(write_lesson, tmp_path):
    site = tmp_path / "site"
    (site / "2-gone").mkdir(parents=True)
    old = {"index.html": SIGNED, "quiz.js": "", "2-gone/viewer.html": "", "2-gone/dot.svg": DOT}
    for name, text in (old | {"2-gone/index.html": f'{SIGNED}<img src="dot.svg">'}).items():
        (site / name).write_text(text)
    build(site, write_lesson())
    assert not (site / "2-gone").exists() and (site / "quiz.js").read_text("utf-8")


def test_a_lesson_may_be_called_playground(write_lesson, tmp_path):
    site = build(tmp_path / "site", write_lesson("playground"))
    assert 'href="playground-1/index.html"' in (site / "index.html").read_text("utf-8")
    assert 'id="run"' in (site / "playground" / "index.html").read_text("utf-8")


def test_a_folder_that_is_not_pyodide_is_refused(tmp_path):
    assert "npm install pyodide@" in refusal("--html", tmp_path / "site", "--pyodide", tmp_path)
    assert "goes with --html" in refusal("--pyodide", tmp_path)
