"""A lesson is a folder: `lesson.md`, `main.py`, `main.js`, and whatever else those two need."""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it import MarkdownIt

from jsloop.kernel import MODES, ModeName

TEXT_FILE = "lesson.md"
_FRONT_MATTER = re.compile(r"\A\s*\+\+\+ *\n(.*?)^\+\+\+ *$", re.DOTALL | re.MULTILINE)


class LessonError(Exception):
    """A lesson that cannot be found, read or run. The message is for its author."""


@dataclass(frozen=True)
class Settings:
    """What may stand between `+++` lines at the top of `lesson.md`. See docs/lessons.md."""

    mode: ModeName = "node"
    virtual_time: bool = True
    endless: bool = False
    clicks: list[str] = field(default_factory=list)
    race: list[str] = field(default_factory=list)
    never: dict[str, str] = field(default_factory=dict)


class Listing(NamedTuple):
    """One file in both languages."""

    name: str
    javascript: str
    python: str


@dataclass(frozen=True)
class Lesson:
    folder: Path
    title: str
    introduction: str  # Markdown, as is the explanation
    explanation: str
    settings: Settings
    listings: list[Listing]

    @property
    def name(self) -> str:
        """The folder's name, without the number that sorts it."""
        return re.sub(r"^\d+[-_ ]+(?=.)", "", self.folder.name)

    @property
    def script(self) -> Path:
        return self.folder / "main.py"

    @property
    def text_file(self) -> Path:
        return self.folder / TEXT_FILE

    @property
    def engine(self) -> str:
        return "Node" if self.settings.mode == "node" else "Browser"

    def other_files(self) -> dict[str, str]:
        """What the main pair needs: the code beside it, and each text file that the code names."""
        files = sorted(file for file in self.folder.glob("[!.]*") if file.is_file())
        texts = {
            file.name: file.read_text("utf-8-sig", "replace")
            for file in files
            if file.suffix in (".py", ".js")
        }
        code = "\n".join(texts.values())
        for file in files:
            if re.search(rf"""["'`/]{re.escape(file.name)}["'`]""", code):
                with suppress(UnicodeDecodeError):
                    texts[file.name] = file.read_text("utf-8-sig")
        return {name: text for name, text in texts.items() if name not in ("main.py", "main.js")}


def read_lesson(folder: Path) -> Lesson:
    file = folder / TEXT_FILE
    settings, text = _split_settings(_read(file), file)
    title, introduction, explanation = _split_text(text, file)
    # A file whose name starts with an underscore is scaffolding, and is not shown.
    others = {each.stem for each in folder.glob("[!_.]*.py")} - {"main"}
    for name in others:
        if not (folder / f"{name}.js").exists():
            raise LessonError(
                f"{folder / name}.py has no {name}.js to be shown beside; "
                f"add that, or hide the file by calling it _{name}.py"
            )
    listings = [
        Listing(name, _read(folder / f"{name}.js"), _read(folder / f"{name}.py"))
        for name in ["main", *sorted(others)]
    ]
    return Lesson(folder, title, introduction, explanation, settings, listings)


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise LessonError(f"can't read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise LessonError(f"can't read {file}: save it as UTF-8") from None


def _are_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(each, str) for each in values)


_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "mode": ('"node" or "browser"', lambda mode: mode in list(MODES)),
    "virtual_time": ("true or false", lambda value: isinstance(value, bool)),
    "endless": ("true or false", lambda value: isinstance(value, bool)),
    "clicks": ("a list of buttons' ids", _are_texts),
    "race": (
        "two different lines",
        lambda pair: _are_texts(pair) and len({*pair}) == len(pair) == 2,
    ),
    "never": (
        'a table of "line" = "reason"',
        lambda table: isinstance(table, dict) and _are_texts([*table.values()]),
    ),
}


def _split_settings(text: str, file: Path) -> tuple[Settings, str]:
    match = _FRONT_MATTER.match(text)
    if match is None:
        if text.lstrip().startswith("+++"):
            raise LessonError(f"{file}: the settings need a second +++ line to end them")
        return Settings(), text
    try:
        # The blank lines make an error's line number the file's.
        values = tomllib.loads("\n" * text.count("\n", 0, match.start(1)) + match[1])
    except tomllib.TOMLDecodeError as error:
        raise LessonError(f"{file}: the settings are not valid TOML: {error}") from None
    for name, value in values.items():
        if name not in _RULES:
            raise LessonError(f"{file}: {name!r} is no setting; there are {', '.join(_RULES)}")
        expected, is_valid = _RULES[name]
        if not is_valid(value):
            raise LessonError(f"{file}: {name} must be {expected}, not {value!r}")
    return Settings(**values), text[match.end() :]


def _split_text(text: str, file: Path) -> tuple[str, str, str]:
    """The title; what leads up to the next heading; and the rest, which gives the answer away."""
    tokens, lines = MarkdownIt().parse(text), text.split("\n")
    if not tokens or tokens[0].type != "heading_open":
        raise LessonError(f"{file}: the text must begin with a title, such as '# Timers'")
    words = (each for each in tokens[1].children or () if each.type in ("text", "code_inline"))
    title = "".join(each.content for each in words)
    headings = [each.map for each in tokens if each.type == "heading_open" and each.map]
    start, end = headings[0][1], headings[1][0] if len(headings) > 1 else len(lines)
    return title, "\n".join(lines[start:end]).strip(), "\n".join(lines[end:]).strip()
