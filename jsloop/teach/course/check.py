"""`--check`: whether each lesson's JavaScript prints, on real engines, what its Python prints."""

import asyncio
import itertools
from collections import Counter

from jsloop.teach.course import runs
from jsloop.teach.course.catalogue import Course
from jsloop.teach.course.engines import POLL, Engine, Output, installed_engines
from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.course.quiz import Quiz
from jsloop.teach.course.runs import Run, run_lessons
from jsloop.teach.course.terminal import Screen

AFTERMATH = 1  # seconds for which an endless program runs on, to show that nothing else comes
MOST_EXTRA_LINES = 10_000
HOW_TO_INSTALL = {
    "node": "there is no `node` on PATH",
    "browser": "it needs Chrome, Chromium or Edge, and `pip install playwright`",
}


def check(course: Course) -> bool:
    """Print a line for each lesson and engine, and return whether none differs."""
    quizzes = [
        (lesson, run, Quiz(lesson, run.orders))
        for lesson, run in zip(course.lessons, run_lessons(course.lessons), strict=True)
    ]
    screen = Screen()
    counts = asyncio.run(_check_all(quizzes, screen))
    if counts.keys() == {"not checked"}:
        raise LessonError("no lesson was checked, since no engine for it is installed")
    screen.say()
    screen.say(f"Lessons: {', '.join(f'{n} {verdict}' for verdict, n in sorted(counts.items()))}.")
    return "different" not in counts


async def _check_all(quizzes: list[tuple[Lesson, Run, Quiz]], screen: Screen) -> Counter[str]:
    counts = Counter[str]()
    async with installed_engines({lesson.settings.mode for lesson, _, _ in quizzes}) as engines:
        for lesson, run, quiz in quizzes:
            name, mode, faults = lesson.folder.name, lesson.settings.mode, []
            for engine in (each for each in engines if each.mode == mode):
                faults.append(fault := await _fault(engine, lesson, run, quiz))
                words = (
                    f"differs on {engine.name}: {fault}" if fault else f"the same on {engine.name}"
                )
                screen.verbatim(f"{name}: {words}")
            if not faults:
                screen.verbatim(f"{name}: not checked, as {HOW_TO_INSTALL[mode]}")
            counts["different" if any(faults) else "the same" if faults else "not checked"] += 1
    return counts


async def _fault(engine: Engine, lesson: Lesson, run: Run, quiz: Quiz) -> str:
    expected, output = [line.text for line in run.lines], Output()
    has_ended = await _run(engine, lesson, output, len(expected), run.is_cut_short)
    lines = output.lines
    if output.error and not run.has_errors:
        return f"only the JavaScript fails, with {output.error}"
    if run.is_cut_short:  # the JavaScript has run for longer, so it may have printed more
        if unstarved := [line for line in lines if line in lesson.settings.never]:
            return f'the JavaScript prints "{unstarved[0]}", which is listed under [never]'
        lines = lines[: len(expected)]
    if lines != expected and not _is_right_answer(quiz, lines):
        pairs = enumerate(itertools.zip_longest(expected, lines), 1)
        number, pair = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
        ours, theirs = ("missing" if line is None else f'"{line}"' for line in pair)
        return f"line {number} is {ours} in Python, but {theirs} in JavaScript"
    if run.has_errors and not output.error:
        return "only the Python fails"
    if has_ended == run.is_cut_short:
        return f"only the {'JavaScript' if has_ended else 'Python'} comes to an end"
    return ""


async def _run(
    engine: Engine, lesson: Lesson, output: Output, lines: int, is_endless: bool
) -> bool:
    """Run until the program ends or has shown enough, and return whether it ended."""
    running = asyncio.ensure_future(engine.run(lesson, output))
    now = asyncio.get_running_loop().time
    deadline = now() + runs.LONGEST_RUN
    while not running.done() and now() < deadline and len(output.lines) < lines + MOST_EXTRA_LINES:
        await asyncio.wait([running], timeout=POLL)
        if is_endless and len(output.lines) >= lines:
            deadline = min(deadline, now() + AFTERMATH)
    has_ended = not running.cancel()
    await asyncio.wait([running])
    if has_ended:
        running.result()
    return has_ended


def _is_right_answer(quiz: Quiz, lines: list[str]) -> bool:
    """Where there is a race, more than one is."""
    letters = {text: letter for letter, text in quiz.choices.items()}
    is_offered = bool(letters) and all(line in letters for line in lines)
    return is_offered and quiz.first_mistake("".join(letters[line] for line in lines)) is None
