"""Running a lesson under the recorder, in a process of its own.

Lessons are whole programs. Two of them may each import a `_helper` of their own, or change the
working directory, and neither must affect the next.
"""

import itertools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from jsloop.program.fresh import AbruptEndError, call_afresh
from jsloop.teach.course.accidents import first_accident, logged_errors
from jsloop.teach.course.feedback import Feedback, where
from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.course.orders import afresh, other_seeds
from jsloop.teach.trace import MAX_STEPS, Recording, trace_script
from jsloop.teach.trace.steps import Printed
from jsloop.virtual import VirtualClock

STEPS_OF_AN_ENDLESS_LESSON = 300
LONGEST_RUN = 120  # seconds; a program that waits for ever takes no steps, so no cap would end it
MOST_LINES = 26  # of a quiz, which has a letter for each
MOST_ORDERS = 24  # with more, there is little left to predict


class Line(NamedTuple):
    """A printed line. Steps are numbered as in the viewer."""

    text: str
    step: int  # at which it is decided that this line comes next
    why: str
    why_not: dict[str, str]  # for each line that comes later


class Order(NamedTuple):
    lines: list[Line]
    last_step: int
    replay: str  # every step: the timeline, or the viewer's page

    @property
    def texts(self) -> list[str]:
        return [line.text for line in self.lines]


class Run(NamedTuple):
    orders: list[Order]  # the first is that of a plain run, as is all the rest
    ending: str  # what cut the program short, if anything did
    errors: str  # what went to standard error
    is_cut_short: bool  # by the cap on its steps
    has_errors: bool  # that nothing caught
    accident: str  # the first of those that the lesson does not mean to show

    @property
    def lines(self) -> list[Line]:
        return self.orders[0].lines

    def varies_at(self, position: int) -> bool:
        return len({tuple(order.texts[position : position + 1]) for order in self.orders}) > 1


def run_lessons(lessons: list[Lesson], as_page: bool = False) -> list[Run]:
    """For a teacher, who has to hear of every lesson that crashes by accident."""
    with ThreadPoolExecutor(os.cpu_count(), "jsloop lessons") as threads:
        runs = list(threads.map(partial(run_lesson, as_page=as_page), lessons))
    if accidents := [run.accident for run in runs if run.accident]:
        raise LessonError("\n".join(accidents))
    return runs


def run_lesson(lesson: Lesson, as_page: bool = False) -> Run:
    try:
        outcome = call_afresh(_run, lesson, as_page, timeout=LONGEST_RUN)
    except TimeoutError:
        raise LessonError(
            f"{lesson.script} had not ended after {LONGEST_RUN} s; "
            "is a timer, a worker or a server left running?"
        ) from None
    except AbruptEndError:
        raise LessonError(f"{lesson.script} ended its process abruptly") from None
    if isinstance(outcome, LessonError):
        raise outcome
    return outcome


def _run(lesson: Lesson, as_page: bool) -> Run | LessonError:
    os.chdir(lesson.folder)
    sys.dont_write_bytecode = True
    try:
        with logged_errors() as uncaught:
            recording = _record(lesson, VirtualClock() if lesson.settings.virtual_time else None)
    except SyntaxError as error:
        return LessonError(f"{lesson.script}: {error}")
    if recording.ending == "failed" and recording.error is not None:
        uncaught.append(recording.error)
    errors = "\n".join(each.text for each in recording.printed if each.stream == "stderr")
    last = recording.steps[-1]
    ending = "" if recording.ending == "finished" else last.sentence
    if recording.ending == "failed" and last.place:
        ending += f" It came from {where(last)}."
    orders = [_order(each, lesson.title, as_page) for each in _each_order(lesson, recording)]
    is_cut_short, accident = recording.ending == "capped", first_accident(lesson, uncaught)
    return Run(orders, ending, errors, is_cut_short, bool(uncaught), accident)


def _record(lesson: Lesson, clock: VirtualClock | None) -> Recording:
    with afresh():
        return trace_script(
            lesson.script.name,
            mode=lesson.settings.mode,
            clock=clock,
            max_steps=STEPS_OF_AN_ENDLESS_LESSON if lesson.settings.endless else MAX_STEPS,
            echo=False,
        )


def _each_order(lesson: Lesson, first: Recording) -> list[Recording]:
    printed = [line.text for line in _output(first)]
    # A lesson in real time waits for real things in every run, so its author has to ask.
    has_marks = lesson.settings.virtual_time and any(step.race for step in first.steps)
    may_vary = lesson.settings.race or has_marks
    if not may_vary or first.ending == "capped" or len(printed) > MOST_LINES:
        return [first]
    seeds = itertools.islice(other_seeds(lesson, printed), MOST_ORDERS)
    return [first, *(_record(lesson, VirtualClock(seed=seed)) for seed in seeds)]


def _output(recording: Recording) -> list[Printed]:
    return [line for line in recording.printed if line.stream == "stdout" and line.text.strip()]


def _order(recording: Recording, title: str, as_page: bool) -> Order:
    feedback, printed, lines = Feedback(recording), _output(recording), []
    for position, line in enumerate(printed):
        now = feedback.moment_of(line, printed[position - 1] if position else None)
        later = printed[:position:-1] if len(printed) <= MOST_LINES else []
        why_not = {each.text: feedback.why_not(each, now) for each in later}  # the nearest wins
        lines.append(Line(line.text, now.step.index + 1, feedback.why(line, now), why_not))
    replay = recording.html(title) if as_page else recording.timeline()
    return Order(lines, len(recording.steps), replay)
