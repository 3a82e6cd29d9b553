"""A course is a folder of lessons, in the order of their names."""

import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from jsloop.teach.course.lesson import TEXT_FILE, Lesson, LessonError, read_lesson

BUILT_IN = Path(__file__).parent.parent / "lessons"


@dataclass(frozen=True)
class Course:
    title: str
    lessons: list[Lesson]

    def number_of(self, lesson: Lesson) -> int:
        return self.lessons.index(lesson) + 1

    def after(self, lesson: Lesson) -> Lesson | None:
        return next(iter(self.lessons[self.number_of(lesson) :]), None)

    def called(self, name: str) -> Lesson | None:
        for number, lesson in enumerate(self.lessons, 1):
            names = map(str.casefold, (lesson.name, lesson.folder.name, lesson.title))
            if name.lstrip("0") == str(number) or name.casefold() in names:
                return lesson
        return None

    def find(self, wanted: str) -> Lesson:
        """The lesson with this number or name, or the only one whose name contains it."""
        if lesson := self.called(wanted):
            return lesson
        word = wanted.casefold()
        partial = [each for each in self.lessons if word in each.name.casefold()]
        if len(partial) == 1:
            return partial[0]
        near = [each.name for each in partial] or difflib.get_close_matches(
            word, [each.name for each in self.lessons]
        )
        hint = f"did you mean {' or '.join(near)}?" if near else f"try 1 to {len(self.lessons)}"
        raise LessonError(f"there is no lesson {wanted!r}; {hint}")


def read_course(folder: Path = BUILT_IN) -> Course:
    """The lessons in a folder. A lesson's own folder is a course of one."""
    folder = Path(os.path.abspath(folder))
    if not os.path.isdir(folder):
        raise LessonError(f"there is no folder {folder}")
    folders = _lesson_folders(folder)
    if not folders:
        raise LessonError(f"{folder} has no lessons: each is a folder with a {TEXT_FILE} in it")
    title = "The event loop, lesson by lesson" if folder == BUILT_IN else folder.name
    return Course(title, [read_lesson(each) for each in folders])


def _lesson_folders(folder: Path) -> list[Path]:
    if (folder / TEXT_FILE).exists():
        return [folder]
    # A script without its text is a lesson too, so that it is reported and not left out.
    files = (*folder.glob(f"[!_.]*/{TEXT_FILE}"), *folder.glob("[!_.]*/main.py"))
    return sorted({each.parent for each in files}, key=_natural_order)


def _natural_order(folder: Path) -> list[str | int]:
    """So that 2 comes before 10."""
    parts = re.split(r"(\d+)", folder.name.casefold())
    return [int(part) if part.isdecimal() else part for part in parts]
