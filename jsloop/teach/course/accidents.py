"""Telling a lesson that crashes by accident from one that shows an error on purpose.

An error is meant if the lesson names its class, in its text or in its Python. Code that raises or
rejects with an error does that already, and a misspelt name does not. Where only the JavaScript
throws, the Python is meant to fail in some other way, such as by `1 / 0`.
"""

from __future__ import annotations

import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from jsloop.kernel import RejectionError

if TYPE_CHECKING:  # the playground imports this module, and has no Markdown
    from jsloop.teach.course.lesson import Lesson

_ALWAYS_MEANT = (SystemExit, RejectionError)  # an exit, or a rejection with a plain value
_MISSPELLINGS = (NameError, AttributeError, ImportError)


@contextmanager
def logged_errors() -> Iterator[list[BaseException]]:
    """Those that the loop reports and survives, as it does in browser mode."""
    errors: list[BaseException] = []

    def note(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1] is not None:
            errors.append(record.exc_info[1])
        return True

    logger = logging.getLogger("asyncio")
    logger.addFilter(note)
    try:
        yield errors
    finally:
        logger.removeFilter(note)


def first_accident(lesson: Lesson, errors: list[BaseException]) -> str:
    """A message for the lesson's author, or nothing if every error is meant."""
    text, python, javascript = (_words(lesson, each) for each in ("*.md", "*.py", "*.js"))
    must_fail = "throw" in javascript and python.isdisjoint({"raise", "reject"})
    for error in errors:
        name = type(error).__name__
        is_named = name in text or name in python or isinstance(error, _ALWAYS_MEANT)
        if not is_named and (not must_fail or isinstance(error, _MISSPELLINGS)):
            detail = "".join(f": {line}" for line in str(error).splitlines()[:1])
            return (
                f"{_origin(lesson, error)}: the lesson crashes with {name}{detail}. "
                f"If it is meant to, name {name} in its {lesson.text_file.name}."
            )
    return ""


def _words(lesson: Lesson, pattern: str) -> set[str]:
    texts = (file.read_text("utf-8", "replace") for file in lesson.folder.glob(pattern))
    return {word for text in texts for word in re.findall(r"\w+", text)}


def _origin(lesson: Lesson, error: BaseException) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename).resolve().parent == lesson.folder.resolve():
            return f"{lesson.folder / Path(frame.filename).name}, line {frame.lineno}"
    return str(lesson.script)
