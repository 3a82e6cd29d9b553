"""Running a lesson under the recorder, in a process of its own.

Lessons are whole programs. Two of them may each import a `_helper` of their own, or change the
working directory, and neither must affect the next.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from bisect import bisect
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.recording import Recording, Step
from jsloop.teach.trace import MAX_STEPS, trace_script
from jsloop.virtual import VirtualClock

STEPS_OF_AN_ENDLESS_LESSON = 300
LONGEST_RUN = 120  # seconds; a program that waits for ever takes no steps, so no cap would end it


class Line(NamedTuple):
    """A printed line. Steps are numbered as in the viewer."""

    text: str
    start: int  # the step at which the callback that printed it began
    why: str  # why that callback ran then
    where: str
    step: int


class Run(NamedTuple):
    lines: list[Line]
    ending: str  # what cut the program short, if anything did
    errors: str  # what went to standard error
    replay: str  # every step: the timeline, or the viewer's page


def run_lesson(lesson: Lesson, as_page: bool = False) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_record, lesson, as_page, LONGEST_RUN).result()
        except BrokenProcessPool:
            raise LessonError(f"{lesson.script} ended its process abruptly") from None


def _record(lesson: Lesson, as_page: bool, patience: float) -> Run:
    os.chdir(lesson.folder)
    sys.dont_write_bytecode = True
    settings = lesson.settings
    alarm = threading.Timer(patience, os.kill, (os.getpid(), signal.SIGINT))
    alarm.name = "jsloop lesson alarm"
    alarm.start()
    try:
        recording = trace_script(
            lesson.script.name,
            mode=settings.mode,
            clock=VirtualClock() if settings.virtual_time else None,
            max_steps=STEPS_OF_AN_ENDLESS_LESSON if settings.endless else MAX_STEPS,
            echo=False,
        )
    except SyntaxError as error:
        raise LessonError(f"{lesson.script}: {error}") from None
    except KeyboardInterrupt:  # it came just before or after the run
        recording = None
    finally:
        alarm.cancel()
    if recording is None or recording.ending == "interrupted":
        raise LessonError(
            f"{lesson.script} had not ended after {patience:g} s; "
            "is a timer, a worker or a server left running?"
        )
    errors = "\n".join(each.text for each in recording.printed if each.stream == "stderr")
    ending = "" if recording.ending == "finished" else recording.steps[-1].sentence
    replay = recording.html(lesson.title) if as_page else recording.timeline()
    return Run([*_lines(recording)], ending, errors, replay)


def _lines(recording: Recording) -> Iterator[Line]:
    starts = [0, *(step.index for step in recording.steps if step.kind == "start")]
    for line in recording.printed:
        if line.stream == "stdout" and line.text.strip():
            start = starts[bisect(starts, line.step.index) - 1]
            yield Line(line.text, start + 1, line.why, _where(line.step), line.step.index + 1)


def _where(step: Step) -> str:
    """Such as "line 2 of main.py, in `inner`, called by `outer`"."""
    if step.place is None:
        return "no line of the program's own"
    place = f"line {step.place.line} of {os.path.basename(step.place.file)}"
    callers = [f"`{each.function}`" for each in step.stack[::-1] if each.function.isidentifier()]
    return f"{place}, in {', called by '.join(callers[:3])}" if callers else place
