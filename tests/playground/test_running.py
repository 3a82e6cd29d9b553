"""Running programs in the playground: real Chromium, and the Pyodide that npm has."""

import socket

import pytest
from lessons.pages import accessibility_faults

from jsloop.teach.course.catalogue import read_course
from jsloop.virtual.exploring import explore_script

pytestmark = pytest.mark.slow

NEED_A_COMPUTER = ("fetch", "web-worker", "parallel-workers")
RACE = """\
from jsloop import set_immediate, set_timeout
set_timeout(print, 0, "timer")
set_immediate(print, "immediate")
"""


@pytest.fixture
def set_limits(learner):
    def set_limits(**seconds):
        learner.wait(learner.page.evaluate("seconds => Object.assign(SECONDS, seconds)", seconds))

    usual = learner.wait(learner.page.evaluate("SECONDS"))
    yield set_limits
    set_limits(**usual)


def test_an_example_runs_on_both_sides_and_can_be_stepped_through(learner):
    learner.choose("03-promises")
    assert learner.run() == "Both print the same 4 lines."
    assert learner.output() == ["end", "first then", "second then", "timer"]
    assert "second then" in learner.viewer_at_the_end()
    assert learner.wait(accessibility_faults(learner.page)) == []


def test_a_lessons_buttons_are_clicked(learner):
    learner.choose("14-listeners")
    assert learner.run() == "Both print the same 8 lines."


def test_a_teachers_lesson_has_its_files_afresh_in_each_run(learner):
    learner.choose("99 own #1")
    assert learner.run() == "Both print the same line."
    learner.press("#explore")
    assert learner.orders() == [["été"]]
    assert "not for learners" not in learner.wait(learner.page.content())


def test_each_lessons_python_prints_what_it_does_on_a_computer(learner):
    learner.choose("")
    for lesson in read_course().lessons:
        if not (lesson.name in NEED_A_COMPUTER or lesson.settings.endless):
            mode = lesson.settings.mode
            (expected,) = explore_script(lesson.script, runs=1, mode=mode).outcomes
            learner.run(lesson.listings[0].python, mode=mode)
            assert learner.output() == expected.output.splitlines(), lesson.name
            assert learner.text("#python-notes") == "", lesson.name


def test_the_mode_decides_the_order_and_a_difference_is_marked(learner):
    python = "import jsloop\nfor n in (1, 0): jsloop.set_timeout(print, n, n)"
    javascript = "for (const n of [0, 1]) setTimeout(console.log, n, n);"
    assert learner.run(python, javascript) == "Both print the same 2 lines."
    verdict = learner.run(python, javascript, mode="node")
    assert "first differ at line 1" in verdict and "Node's order" in verdict
    assert len(learner.texts("#comparison .different")) == 2


def test_a_difference_that_is_only_a_race_is_called_one(learner):
    javascript = "console.log('timer'); console.log('immediate');"
    assert "This is a race" in learner.run(RACE, javascript, mode="node")


def test_all_orders_are_shown_and_each_can_be_stepped_through(learner):
    learner.write(RACE, mode="node")
    learner.press("#explore")
    assert learner.orders() == [["immediate", "timer"], ["timer", "immediate"]]
    learner.press("text=Step through order 2")
    console = learner.viewer_at_the_end()
    assert console.index("timer") < console.index("immediate")
    assert learner.wait(accessibility_faults(learner.page)) == []


@pytest.mark.parametrize("skips_waits", [True, False])
def test_all_that_needs_no_system_works(learner, skips_waits):
    python = """\
import asyncio
from jsloop import *

await asyncio.sleep(0.01)
await fs.write_file("a.txt", "é")
channel = MessageChannel()
channel.port2.post_message(structured_clone([await fs.read_file("a.txt", encoding="utf-8")]))
print(*await once(channel.port1, "message"))
channel.port1.close()
"""
    learner.run(python, mode="node", skips_waits=skips_waits)
    assert (learner.output(), learner.text("#python-notes")) == (["['é']"], "")


def test_a_run_finds_nothing_of_the_one_before(learner):
    python = """\
import builtins, os, random
print(hasattr(builtins, "left"), os.path.exists("left"))
print(random.random())
builtins.left = open("left", "w")
"""
    (first, drawn), (second, drawn_again) = (learner.run(python) and learner.output() for _ in "12")
    assert first == second == "False False" and drawn != drawn_again


def test_javascript_runs_to_its_end(learner):
    javascript = """\
await new Promise((resolve) => setTimeout(resolve, 200));
const { port1, port2 } = new MessageChannel(), end = Date.now() + 300;
port1.onmessage = () => (Date.now() < end ? port2.postMessage(0) : console.log("%d,", 1, [true]));
port2.postMessage(0);
"""
    assert learner.run("print('1, [ true ]')", javascript) == "Both print the same line."


@pytest.mark.parametrize(
    ("python", "python_says", "javascript", "javascript_says"),
    [
        ("def f(:", "SyntaxError", "let x = (;", "SyntaxError"),
        ("jsloop.set_timeout(lambda: 1 / 0)", "ZeroDivisionError", "null.x", "TypeError"),
        ("jsloop.Worker('a.py')", "Worker needs processes", "process.exit()", "process is Node's"),
        ("jsloop.fetch('/')", "fetch needs sockets", "fetch('/')", "fetch needs the network"),
        ("input()", "input() needs a terminal", "alert(1)", "alert belongs to a page"),
        ("import numpy", "only jsloop and", "Promise.reject(Error('no'))", "Unhandled rejection"),
    ],
)
def test_a_fault_is_explained_with_its_line(
    learner, python, python_says, javascript, javascript_says
):
    learner.run(f"import jsloop\n{python}", f"\n{javascript}")
    for side, message in (("python", python_says), ("javascript", javascript_says)):
        assert message in learner.text(f"#{side}-notes .problem")
        assert learner.text(f"#{side}-notes button") == "Go to line 2"


def test_what_a_browser_lacks_is_not_called_a_difference_or_an_order(learner):
    learner.choose("16-web-worker")
    assert "The Python cannot run in the playground" in learner.run()
    assert learner.output("javascript")[-1] == "sum of squares: 9000000"
    assert learner.wait(accessibility_faults(learner.page)) == []
    learner.press("#explore")
    assert "needs processes" in learner.text("#python-notes") and not learner.sees("#orders")


def test_endless_loops_are_stopped_and_the_page_goes_on(learner, set_limits):
    set_limits(stuck=0.3)
    for python, javascript in (
        ("while True: pass", "while (true);"),
        ("import time; time.sleep(99)", "(function spin() { queueMicrotask(spin); })()"),
    ):
        learner.run(python, javascript)
        for side in ("python", "javascript"):
            assert "Stopped after" in learner.text(f"#{side}-notes")
            assert "endless loop" in learner.text(f"#{side}-notes")


def test_a_program_that_waits_for_ever_is_stopped(learner, set_limits):
    set_limits(inAll=0.5)
    python = "import jsloop\njsloop.set_interval(print, 1e6)"
    learner.run(python, "setInterval(console.log, 1e6);", skips_waits=False)
    assert "Stopped after" in learner.text("#python-notes") and learner.sees("#steps")
    assert "a timer, a frame or a worker was still waiting" in learner.text("#javascript-notes")


def test_a_flood_of_output_is_cut(learner):
    verdict = learner.run("print('x\\n' * 5000)", "for (;;) console.log('x');")
    assert "agree for 1,000 lines" in verdict and len(learner.output()) == 1000


def test_output_stays_text_and_code_has_no_access_to_the_site(learner):
    markup = "</script><u>x</u>"
    python = f"import js\nprint('{markup}')\nprint(js.origin)"
    learner.run(python, f"console.log('{markup}'); console.log(origin);")
    assert learner.output() == learner.output("javascript") == [markup, "null"]
    assert markup in learner.viewer_at_the_end() and learner.texts("u") == []


def test_code_has_no_network(learner):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.js"
        learner.run("", f"await import('{address}');")
        assert "Failed to fetch" in learner.text("#javascript-notes")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_stop_ends_a_program_that_cannot_be_interrupted(learner):
    learner.run("pass")
    learner.write("sum(range(10**15))", "setInterval(() => {}, 10);")
    learner.wait(learner.page.click("#run"))
    learner.press("#stop")
    assert all("You stopped it." in text for text in learner.texts(".notes"))
    assert learner.run("print(1)", "console.log(1)") == "Both print the same line."
