"""The course as a static site, which needs no server and no network."""

from __future__ import annotations

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import quote

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from jsloop.teach.course.catalogue import Course
from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.course.quiz import END, Quiz
from jsloop.teach.course.runs import run_lesson
from jsloop.teach.trace.render.highlight import highlighted_lines

FILES = Path(__file__).with_name("site_files")
THEME = FILES.parent.parent / "trace" / "render" / "viewer" / "theme.css"
ASSETS = (THEME, FILES / "site.css", FILES / "quiz.js")
SIGNATURE = '<meta name="generator" content="jsloop learn">'
PICTURES = {".avif", ".gif", ".jpeg", ".jpg", ".png", ".svg", ".webp"}


def write_site(course: Course, folder: Path) -> Path:
    """Write the site and return its first page. Nothing is written if a lesson is faulty."""
    index = folder / "index.html"
    try:
        is_ours = index.exists() and SIGNATURE.encode() in index.read_bytes()
        if any(folder.glob("[!.]*")) and not is_ours:
            raise LessonError(f"{folder} holds other files; choose a new or empty folder")
        for name, page in _pages(course).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(page, "utf-8")
        for file in ASSETS:
            shutil.copyfile(file, folder / file.name)
        for lesson in course.lessons:
            _copy_pictures(lesson, folder)
    except OSError as error:
        raise LessonError(f"can't write {error.filename or folder}: {error.strerror}") from None
    return index


def _pages(course: Course) -> dict[str, str]:
    templates = _templates()
    with ThreadPoolExecutor(os.cpu_count(), "jsloop lessons") as threads:
        runs = list(threads.map(partial(run_lesson, as_page=True), course.lessons))
    pages = {"index.html": templates.get_template("index.html").render(course=course)}
    for lesson, run in zip(course.lessons, runs, strict=True):
        pages[f"{lesson.folder.name}/viewer.html"] = run.replay
        pages[f"{lesson.folder.name}/index.html"] = templates.get_template("lesson.html").render(
            course=course, lesson=lesson, run=run, quiz=Quiz(lesson, run.lines)
        )
    return pages


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FILES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    markdown = MarkdownIt("js-default")  # has tables, and leaves HTML as text
    templates.globals.update(signature=Markup(SIGNATURE), END=END)
    templates.filters.update(
        markdown=lambda text: Markup(markdown.render(text)),
        highlighted=lambda source, language: map(
            Markup, highlighted_lines(source.rstrip(), language)
        ),
        link=_link,
    )
    return templates


def _link(lesson: Lesson) -> str:
    return f"{quote(lesson.folder.name)}/index.html"


def _copy_pictures(lesson: Lesson, site: Path) -> None:
    for file in lesson.folder.rglob("*"):
        # The site may itself be inside the lesson's folder.
        if file.suffix.lower() in PICTURES and not file.resolve().is_relative_to(site.resolve()):
            copy = site / file.relative_to(lesson.folder.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
