"""Running a lesson under the recorder, in a process of its own.

Lessons are whole programs. Two of them may each import a `_helper` of their own, or change the
working directory, and neither must affect the next.
"""

from __future__ import annotations

import multiprocessing
import os
import sys
from bisect import bisect
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from jsloop.teach.course.accidents import first_accident, logged_errors
from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.trace import MAX_STEPS, trace_script
from jsloop.teach.trace.recording import Recording, Step
from jsloop.virtual import VirtualClock

STEPS_OF_AN_ENDLESS_LESSON = 300
LONGEST_RUN = 120  # seconds; a program that waits for ever takes no steps, so no cap would end it
TIME_TO_EXIT = 1  # seconds, for a child that has sent its run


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
    is_cut_short: bool  # by the cap on its steps
    has_errors: bool  # that nothing caught
    accident: str  # the first of those that the lesson does not mean to show


def run_lessons(lessons: list[Lesson], as_page: bool = False) -> list[Run]:
    """For a teacher, who has to hear of every lesson that crashes by accident."""
    with ThreadPoolExecutor(os.cpu_count(), "jsloop lessons") as threads:
        runs = list(threads.map(partial(run_lesson, as_page=as_page), lessons))
    if accidents := [run.accident for run in runs if run.accident]:
        raise LessonError("\n".join(accidents))
    return runs


def run_lesson(lesson: Lesson, as_page: bool = False) -> Run:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("spawn").Process(
        target=_send_run, args=(sender, lesson, as_page)
    )
    with receiver:
        with sender:
            child.start()
        try:
            if not receiver.poll(LONGEST_RUN):
                raise LessonError(
                    f"{lesson.script} had not ended after {LONGEST_RUN} s; "
                    "is a timer, a worker or a server left running?"
                )
            outcome: Run | LessonError = receiver.recv()
            child.join(TIME_TO_EXIT)
        except (EOFError, BrokenPipeError):
            raise LessonError(f"{lesson.script} ended its process abruptly") from None
        finally:
            child.kill()
            child.join()
    if isinstance(outcome, LessonError):
        raise outcome
    return outcome


def _send_run(sender: Connection, lesson: Lesson, as_page: bool) -> None:
    try:
        sender.send(_record(lesson, as_page))
    except SyntaxError as error:
        sender.send(LessonError(f"{lesson.script}: {error}"))


def _record(lesson: Lesson, as_page: bool) -> Run:
    os.chdir(lesson.folder)
    sys.dont_write_bytecode = True
    settings = lesson.settings
    with logged_errors() as uncaught:
        recording = trace_script(
            lesson.script.name,
            mode=settings.mode,
            clock=VirtualClock() if settings.virtual_time else None,
            max_steps=STEPS_OF_AN_ENDLESS_LESSON if settings.endless else MAX_STEPS,
            echo=False,
        )
    if recording.ending == "failed" and recording.error is not None:
        uncaught.append(recording.error)
    errors = "\n".join(each.text for each in recording.printed if each.stream == "stderr")
    last = recording.steps[-1]
    ending = "" if recording.ending == "finished" else last.sentence
    if recording.ending == "failed" and last.place:
        ending += f" It came from {_where(last)}."
    replay = recording.html(lesson.title) if as_page else recording.timeline()
    is_cut_short, accident = recording.ending == "capped", first_accident(lesson, uncaught)
    return Run([*_lines(recording)], ending, errors, replay, is_cut_short, bool(uncaught), accident)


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
