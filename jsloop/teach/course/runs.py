"""Running a lesson under the recorder, in a process of its own.

Lessons are whole programs. Two of them may each import a `_helper` of their own, or change the
working directory, and neither must affect the next.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
from bisect import bisect
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.recording import Step
from jsloop.teach.trace import MAX_STEPS, trace_script
from jsloop.virtual import VirtualClock

STEPS_OF_AN_ENDLESS_LESSON = 300


class Line(NamedTuple):
    text: str
    callback: int  # which call of a callback printed it
    why: str  # why that call came when it did
    where: str
    step: int  # as the viewer counts


class Run(NamedTuple):
    lines: list[Line]
    ending: str  # what cut the program short, if anything did
    errors: str  # what went to standard error
    replay: str  # every step: the timeline, or the viewer's page


def run_lesson(lesson: Lesson, as_page: bool = False) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_record, lesson, as_page).result()
        except BrokenProcessPool:
            raise LessonError(f"{lesson.script} ended its process abruptly") from None


def _record(lesson: Lesson, as_page: bool) -> Run:
    os.chdir(lesson.folder)
    sys.dont_write_bytecode = True
    settings = lesson.settings
    try:
        recording = trace_script(
            lesson.script.name,
            mode=settings.mode,
            clock=VirtualClock() if settings.virtual_time else None,
            max_steps=STEPS_OF_AN_ENDLESS_LESSON if settings.endless else MAX_STEPS,
            echo=False,
        )
    except SyntaxError as error:
        raise LessonError(f"{lesson.script}, line {error.lineno}: {error.msg}") from None
    starts = [step.index for step in recording.steps if step.kind == "start"]
    lines = [
        Line(
            each.text,
            bisect(starts, each.step.index),
            each.why,
            _where(each.step),
            each.step.index + 1,
        )
        for each in recording.printed
        if each.stream == "stdout" and each.text.strip()
    ]
    errors = "\n".join(each.text for each in recording.printed if each.stream == "stderr")
    ending = "" if recording.ending == "finished" else recording.steps[-1].sentence
    return Run(
        lines, ending, errors, recording.html(lesson.title) if as_page else recording.timeline()
    )


def _where(step: Step) -> str:
    """Such as "line 2 of main.py, in `inner`, called by `outer`"."""
    if step.place is None:
        return "no line of the program's own"
    place = f"line {step.place.line} of {os.path.basename(step.place.file)}"
    callers = [f"`{each.function}`" for each in step.stack[::-1] if each.function.isidentifier()]
    return f"{place}, in {', called by '.join(callers[:3])}" if callers else place
