"""The lessons' programs: what they print under `jsloop run`, and on the real engines."""

import asyncio
import html
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from engines import AFTERMATH, run_on_node

from jsloop.teach.course.catalogue import read_course

from support import cli

pytestmark = pytest.mark.slow

COURSE = read_course()

# The seventeen classic programs. Every other lesson is held to what its JavaScript prints.
CLASSICS = {
    "call-stack": "enter outer|enter inner|leave inner|leave outer|end",
    "timers": "start|end|0 ms timer|2 s timer",
    "promises": "end|first then|second then|timer",
    "nested-handlers": "outer then|inner then|outer timer|inner timer",
    "microtasks": "parent|sibling|child|timer",
    "starvation": "end|microtask 1|microtask 10",
    "busy-loop": "busy|done|timer: late",
    "after-io": "end|file read|immediate|timer",
    "node-queues": "tick|then|microtask|immediate|timer",
    "rejections": "end|handler|unhandled: boom",
    "animation": "end|frame 1: box at 10|shadow|frame 2: box at 20|frame 3: box at 30",
    "chunks": (
        "other work, 100000 done|timers: last is 2|frames: 25%|frames: 50%|frames: 75%|frames: 100%"
    ),
    "blocking-click": "saving|saved|frame: spinner drawn|cancel clicked",
    "listeners": (
        "script listener 1|script listener 2|script microtask 1|script microtask 2|"
        "user listener 1|user microtask 1|user listener 2|user microtask 2"
    ),
    "fetch": "requests started|answered: 200|answered: 404|failed: TimeoutError",
    "web-worker": "parent carries on|sum of squares: 9000000",
    "parallel-workers": "workers started|worker 0 met worker 1|worker 1 met worker 0",
}


def each_lesson(*modes):
    lessons = [each for each in COURSE.lessons if each.settings.mode in modes]
    return pytest.mark.parametrize("lesson", lessons, ids=lambda lesson: lesson.name)


def settled(lesson, lines):
    """The lines, with the two of a race put in one order."""
    racers = iter(sorted(line for line in lines if line in lesson.settings.race))
    return [next(racers) if line in lesson.settings.race else line for line in lines]


def printed_by(lesson, *options):
    arguments = ["run", "--mode", lesson.settings.mode, *options, str(lesson.script)]
    if lesson.settings.endless:
        return printed_until_ctrl_c(arguments)
    result = cli(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.splitlines()


def printed_until_ctrl_c(arguments):
    if sys.platform == "win32":
        pytest.skip("Ctrl-C cannot be sent to one process")
    command = [sys.executable, "-u", "-m", "jsloop", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as program:
        try:
            first = program.stdout.readline()
            with suppress(subprocess.TimeoutExpired):
                program.wait(1)  # long enough for a timer or a frame that does not starve
            program.send_signal(signal.SIGINT)
            assert program.wait(60) == 130
            return (first + program.stdout.read()).splitlines()
        finally:
            program.kill()


@pytest.fixture(scope="module")
def output_of():
    """What a lesson's Python prints in virtual time, run once for all the tests here."""
    outputs = {}

    def output_of(lesson):
        if lesson.name not in outputs:
            options = ["--virtual-time"] * lesson.settings.virtual_time
            outputs[lesson.name] = printed_by(lesson, *options)
        return outputs[lesson.name]

    return output_of


def scripts_of(lesson):
    return {file.name: file.read_text("utf-8") for file in lesson.folder.glob("*.js")}


@pytest.mark.parametrize("name", CLASSICS)
def test_a_classic_program_shows_what_it_is_known_for(name, backend):
    lesson = COURSE.called(name)
    lines = printed_by(lesson, "--backend", backend)
    assert settled(lesson, lines) == settled(lesson, CLASSICS[name].split("|"))


@pytest.mark.parametrize("name", sorted({each.name for each in COURSE.lessons} - {*CLASSICS}))
def test_another_lesson_prints_the_same_in_real_time(name, backend, output_of):
    lesson = COURSE.called(name)
    lines = printed_by(lesson, "--backend", backend)
    assert settled(lesson, lines) == settled(lesson, output_of(lesson))


def test_in_virtual_time_the_immediate_wins_its_race(backend):
    lines = printed_by(COURSE.called("node-queues"), "--backend", backend, "--virtual-time")
    assert lines[-2:] == ["immediate", "timer"]


@each_lesson("node", "browser")
def test_the_recorded_answer_is_what_the_program_prints(lesson, site, output_of):
    page = (site / lesson.folder.name / "index.html").read_text("utf-8")
    lines = [html.unescape(line) for line in re.findall("<li><samp>(.*?)</samp>", page)]
    assert settled(lesson, lines) == settled(lesson, output_of(lesson))
    assert "standard error" not in page


@each_lesson("node")
def test_node_prints_what_the_python_prints(lesson, node, output_of):
    scripts = scripts_of(lesson)
    lines = run_on_node(node, scripts["main.js"], scripts)
    assert settled(lesson, lines) == settled(lesson, output_of(lesson))


@each_lesson("browser")
def test_chromium_prints_what_the_python_prints(lesson, chromium, output_of):
    expected, logged = output_of(lesson), []
    scripts, clicks = scripts_of(lesson), lesson.settings.clicks
    buttons = "".join(f'<button id="{name}">{name}</button>' for name in dict.fromkeys(clicks))
    # Added to a page that has loaded, since one whose script never ends would never load.
    page = chromium.open("", {**scripts, "lesson.js": scripts["main.js"]}, buttons, logged.append)

    async def play():
        targets = [await page.locator(f"#{name}").bounding_box() for name in clicks]
        loading = asyncio.ensure_future(page.add_script_tag(url="lesson.js"))
        if not lesson.settings.endless:
            await loading
        # All at once, so that a click arrives while an earlier one's handler is still running.
        await asyncio.gather(*(page.mouse.click(box["x"] + 5, box["y"] + 5) for box in targets))
        while len(logged) < len(expected):
            await asyncio.sleep(0.01)
        await asyncio.sleep(AFTERMATH)
        loading.cancel()

    try:
        with suppress(TimeoutError):
            chromium.wait(play())
    finally:
        chromium.wait(page.context.close())
    assert settled(lesson, logged) == settled(lesson, expected)
