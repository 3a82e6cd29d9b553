"""Predict what a program prints, run it, and read why: JavaScript beside Python."""

import argparse
import io
import os
import sys
from pathlib import Path

from jsloop.program.script import UsageError
from jsloop.teach.course.catalogue import BUILT_IN, Course, read_course
from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.course.session import Session, show
from jsloop.teach.course.terminal import Screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "lesson",
        nargs="?",
        metavar="LESSON",
        help="a lesson's number or name, or the path of a folder of your own lessons",
    )
    parser.add_argument(
        "--course", type=Path, metavar="DIR", help="take LESSON from this folder of lessons"
    )
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="list the lessons")
    instead.add_argument(
        "--html", type=Path, metavar="DIR", help="write the course as a static site"
    )
    instead.add_argument(
        "--check",
        action="store_true",
        help="run each main.js on the installed engines, and compare its output with the Python's",
    )
    parser.add_argument(
        "--pyodide",
        type=Path,
        metavar="FOLDER",
        help="with --html: copy this Pyodide into the site, so that its playground works offline",
    )


def execute(options: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # lessons are UTF-8; a pipe need not be
    if options.pyodide is not None and options.html is None:
        raise UsageError("--pyodide goes with --html DIR")
    try:
        return _learn(options, *_select(options.lesson, options.course))
    except LessonError as error:
        raise UsageError(str(error)) from None


def _select(wanted: str | None, folder: Path | None) -> tuple[Course, Lesson | None]:
    course = read_course(folder or BUILT_IN)
    if wanted is None:
        return course, None
    # A folder that happens to share a lesson's name is meant only if it is written as a path.
    is_path = Path(wanted).name != wanted or (os.path.isdir(wanted) and not course.called(wanted))
    if folder is not None or not is_path:
        return course, course.find(wanted)
    course = read_course(Path(wanted))
    return course, course.lessons[0] if len(course.lessons) == 1 else None


def _learn(options: argparse.Namespace, course: Course, lesson: Lesson | None) -> int:
    chosen = Course(course.title, [lesson]) if lesson else course
    if options.check:
        from jsloop.teach.course.check import check

        return 0 if check(chosen) else 1
    if options.html is not None:
        from jsloop.teach.course.site import write_site

        index = write_site(chosen, options.html, options.pyodide)
        print(f"Wrote the course. Open {index}")
    elif options.list:
        Screen().contents(course)
    elif sys.stdin.isatty() and sys.stdout.isatty():
        Session(course).start(lesson)
    elif lesson is not None:
        show(course, lesson)
    else:
        Screen().contents(course)
    return 0
