"""The course as a static site, which needs no server. Only its playground may need the network."""

import itertools
from pathlib import Path
from urllib.parse import quote, urlencode

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from jsloop.teach.course.catalogue import Course
from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.course.pictures import pictures_of, require_pictures
from jsloop.teach.course.quiz import END, Quiz
from jsloop.teach.course.runs import STEPS_OF_AN_ENDLESS_LESSON, run_lessons
from jsloop.teach.course.site_folder import SIGNATURE, SiteFolder
from jsloop.teach.playground import bundle
from jsloop.teach.trace.render.highlight import highlighted_lines

FILES = Path(__file__).with_name("site_files")
THEME = FILES.parent.parent / "trace" / "render" / "viewer" / "theme.css"
ASSETS = (THEME, *FILES.glob("*.css"), *FILES.glob("*.js"))
PLAYGROUND = "playground"


def write_site(course: Course, folder: Path, pyodide: Path | None = None) -> Path:
    """Write the site and return its first page. Nothing is written if a lesson is faulty."""
    if pyodide is not None and (fault := bundle.why_not_pyodide(pyodide)):
        raise LessonError(fault)
    try:
        destination = SiteFolder(folder)
        files = _Site(course, folder, pyodide).files()
    except OSError as error:
        raise LessonError(f"can't read {error.filename or folder}: {error.strerror}") from None
    try:
        destination.update(files)
    except OSError as error:
        raise LessonError(f"can't write {error.filename or folder}: {error.strerror}") from None
    return folder / "index.html"


class _Site:
    def __init__(self, course: Course, folder: Path, pyodide: Path | None) -> None:
        self._course = course
        self._folder = folder
        self._pyodide = pyodide
        self._templates = _templates()
        self._templates.globals["course"] = course
        self._templates.filters["link"] = self._link

    def files(self) -> dict[str, bytes]:
        """Every file's content, by its path in the site."""
        pictures = self._pictures()
        return self._playground() | self._lessons() | pictures

    def _lessons(self) -> dict[str, bytes]:
        lessons = self._course.lessons
        files = {file.name: file.read_bytes() for file in ASSETS}
        files["index.html"] = self._page("index.html")
        for lesson, run in zip(lessons, run_lessons(lessons, as_page=True), strict=True):
            for number, order in enumerate(run.orders):
                name = f"viewer-{number + 1}.html" if number else "viewer.html"
                files[f"{self._place(lesson)}/{name}"] = order.replay.encode()
            files[f"{self._place(lesson)}/index.html"] = self._page(
                "lesson.html", lesson=lesson, run=run, quiz=Quiz(lesson, run.orders)
            )
        return files

    def _pictures(self) -> dict[str, bytes]:
        pictures = {
            f"{self._place(lesson)}/{name}": file.read_bytes()
            for lesson in self._course.lessons
            for name, file in pictures_of(lesson, self._folder).items()
        }
        for lesson in self._course.lessons:
            require_pictures(lesson, self._place(lesson), pictures)
        return pictures

    def _playground(self) -> dict[str, bytes]:
        data = {
            "lessons": [*map(self._example, self._course.lessons)],
            "pyodide": {
                "host": None if self._pyodide else bundle.PYODIDE_HOST,
                "files": bundle.PYODIDE_FILES,
            },
            "stepsIfEndless": STEPS_OF_AN_ENDLESS_LESSON,
        }
        files = bundle.playground_files(self._pyodide)
        files["index.html"] = self._page("playground.html", data=data)
        return {f"{PLAYGROUND}/{name}": content for name, content in files.items()}

    def _example(self, lesson: Lesson) -> dict[str, object]:
        main, settings = lesson.listings[0], lesson.settings
        return {
            "name": lesson.folder.name,
            "title": f"{self._course.number_of(lesson)}. {lesson.title}",
            "link": f"../{self._link(lesson)}",
            "program": {
                "python": main.python,
                "javascript": main.javascript,
                "mode": settings.mode,
                "virtualTime": settings.virtual_time,
            },
            "files": lesson.other_files(),
            "clicks": settings.clicks,
            "isEndless": settings.endless,
        }

    def _page(self, template: str, **values: object) -> bytes:
        page = self._templates.get_template(template).render(values)
        return page.encode(errors="backslashreplace")

    def _place(self, lesson: Lesson) -> str:
        """A lesson's folder in the site: its own name, unless that is the playground's."""
        if lesson.folder.name.casefold() != PLAYGROUND:
            return lesson.folder.name
        taken = {each.folder.name.casefold() for each in self._course.lessons}
        names = (f"{PLAYGROUND}-{number}" for number in itertools.count(1))
        return next(name for name in names if name not in taken)

    def _link(self, lesson: Lesson) -> str:
        return f"{quote(self._place(lesson))}/index.html"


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
        in_playground=lambda lesson: (
            f"{PLAYGROUND}/index.html#{urlencode({'lesson': lesson.folder.name})}"
        ),
    )
    return templates
