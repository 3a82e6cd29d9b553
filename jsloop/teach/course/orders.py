"""The other orders in which a lesson can print its lines, found by exploring it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

from jsloop.teach.course.lesson import Lesson
from jsloop.virtual.exploring import RUNS, run_script

# A learner is waiting, so a lesson whose runs are slow gets fewer of them.
LEAST_RUNS = 8
LONGEST_SEARCH = 2  # seconds


def other_seeds(lesson: Lesson, printed: list[str]) -> Iterator[int]:
    """A seed for each other order. A run with a line of its own, such as a time, is no answer."""
    known, choices = {tuple(printed)}, {*printed, *lesson.settings.never}
    deadline = monotonic() + LONGEST_SEARCH
    for seed in range(RUNS):
        with afresh():
            output = run_script(lesson.script.name, (), lesson.settings.mode, None, seed).output
        order = tuple(line for line in output.split("\n") if line.strip())
        if order not in known and choices.issuperset(order):
            known.add(order)
            yield seed
        is_missing_one = lesson.settings.race and len(known) == 1
        if seed >= LEAST_RUNS and monotonic() > deadline and not is_missing_one:
            return


@contextmanager
def afresh() -> Iterator[None]:
    """Forget the lesson's own modules afterwards, so that the next run imports them again."""
    before, folder = set(sys.modules), Path.cwd()
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            file = getattr(sys.modules[name], "__file__", None)
            if file and Path(file).resolve().is_relative_to(folder):
                del sys.modules[name]
