"""A lesson's pictures: those in its folder, and those that its text shows."""

import posixpath
from collections.abc import Container, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from jsloop.teach.course.lesson import Lesson, LessonError

SUFFIXES = (".avif", ".gif", ".jpeg", ".jpg", ".png", ".svg", ".webp")


def pictures_of(lesson: Lesson, site: Path) -> dict[str, Path]:
    """By their paths in the lesson's folder, which the site may itself be inside."""
    return {
        file.relative_to(lesson.folder).as_posix(): file
        for file in lesson.folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not file.resolve().is_relative_to(site.resolve())
    }


def require_pictures(lesson: Lesson, place: str, in_site: Container[str]) -> None:
    """Names are compared exactly, as a web host does even where the teacher's disk does not."""
    for path in _shown_by(lesson):
        if posixpath.normpath(posixpath.join(place, path)) not in in_site:
            raise LessonError(
                f"{lesson.text_file} shows the picture {path!r}, which is not in the "
                f"lesson's folder under just that name, as one of {', '.join(SUFFIXES)}"
            )


def _shown_by(lesson: Lesson) -> Iterator[str]:
    """Those on the web are not the site's to check."""
    for text in (lesson.introduction, lesson.explanation):
        for block in MarkdownIt("js-default").parse(text):
            for token in block.children or ():
                if token.type == "image":
                    address = urlsplit(str(token.attrs["src"]))
                    if not (address.netloc or address.scheme == "data"):
                        yield unquote(address.path).replace("\\", "/")
