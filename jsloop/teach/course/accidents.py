"""Telling a lesson that crashes by accident from one that shows an error on purpose.

An error is meant if the lesson names its class, in its text or in its Python. Code that raises or
rejects with an error does that already, and a misspelt name does not.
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
    files = [lesson.text_file, *lesson.folder.glob("*.py")]
    words = {
        word for file in files for word in re.findall(r"\w+", file.read_text("utf-8", "replace"))
    }
    for error in errors:
        name = type(error).__name__
        if name not in words and not isinstance(error, _ALWAYS_MEANT):
            detail = "".join(f": {line}" for line in str(error).splitlines()[:1])
            return (
                f"{_origin(lesson, error)}: the lesson crashes with {name}{detail}. "
                f"If it is meant to, name {name} in its {lesson.text_file.name}."
            )
    return ""


def _origin(lesson: Lesson, error: BaseException) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename).resolve().parent == lesson.folder.resolve():
            return f"{lesson.folder / Path(frame.filename).name}, line {frame.lineno}"
    return str(lesson.script)
