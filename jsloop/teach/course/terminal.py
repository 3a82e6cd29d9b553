"""Showing lessons on a terminal, or as plain text in a pipe."""

import shlex
from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from jsloop.teach.course.catalogue import Course
from jsloop.teach.course.lesson import Lesson, Listing
from jsloop.teach.course.quiz import Mistake, Quiz
from jsloop.teach.course.runs import Run

PROSE_WIDTH = 88
_CHROME = 9  # columns that the line numbers and the divider take

# A lesson's files and output are text, whatever escape sequences they hold.
_CONTROLS = {code: "?" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


class Screen:
    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)

    def say(self, text: str = "", style: str = "") -> None:
        self._print(_text(text, style))

    def contents(self, course: Course) -> None:
        self.say(course.title, "bold")
        self.say()
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right")
        for number, lesson in enumerate(course.lessons, 1):
            engine = _text(lesson.engine, "dim")
            table.add_row(f"{number:3}", _text(lesson.name, "cyan"), _text(lesson.title), engine)
        self._print(table)
        self.say()

    def lesson(self, course: Course, lesson: Lesson) -> None:
        self.say(f"Lesson {course.number_of(lesson)} of {len(course.lessons)}", "dim")
        self.say(lesson.title, "bold underline")
        self.prose(lesson.introduction)
        for listing in lesson.listings:
            self._listing(lesson, listing)

    def prose(self, markdown: str) -> None:
        if markdown:
            self.say()
            styled = Markdown(markdown.translate(_CONTROLS), inline_code_theme="ansi_dark")
            self._print(styled)

    def choices(self, quiz: Quiz) -> None:
        self._heading("What does it print?")
        self._rows(
            [_text(letter, "bold cyan"), _text(text)] for letter, text in quiz.choices.items()
        )
        self.say()
        self.say("Type the letters in order. A line may be printed twice, or not at all.", "dim")

    def output(self, run: Run) -> None:
        self._heading("It prints" if run.lines else "It prints nothing")
        self._rows(
            [
                _text(f"{number}", "dim"),
                _text(line.text),
                _text("(a race: either order is right)" * run.varies_at(number - 1), "dim"),
            ]
            for number, line in enumerate(run.lines, 1)
        )
        if run.errors:
            self._heading("On standard error")
            self.verbatim(run.errors)
        if run.ending:
            self.say()
            self._print(_sentence(run.ending))

    def verdict(self, quiz: Quiz, mistake: Mistake | None) -> None:
        self.say()
        if mistake is None:
            self.say(quiz.praise, "bold green")
            return
        self.say(f"Not quite. {mistake.summary}", "bold red")
        for line, verdict, why in mistake.reasons:
            self.say()
            self._print(Text.assemble("  ", _text(f'"{line}"', "bold"), f" {verdict}."))
            self._print(Padding(_sentence(why), (0, 0, 0, 2)))

    def verbatim(self, text: str) -> None:
        self._console.out(text.translate(_CONTROLS).rstrip("\n"))

    def command_to_trace(self, lesson: Lesson) -> None:
        words = ["jsloop", "trace", str(lesson.script)]
        words += ["--mode", "browser"] * (lesson.settings.mode == "browser")
        words += ["--virtual-time"] * lesson.settings.virtual_time
        self.say()
        self.verbatim(f"Every step: {shlex.join(words)}")

    def _listing(self, lesson: Lesson, listing: Listing) -> None:
        sides = {
            f"JavaScript ({lesson.engine}): {listing.name}.js": (listing.javascript, "javascript"),
            f"Python: {listing.name}.py": (listing.python, "python"),
        }
        width = _CHROME + sum(
            max(map(cell_len, [heading, *source.expandtabs(4).splitlines()]))
            for heading, (source, _) in sides.items()
        )
        if self._width_for(width) == width:
            table = Table(*sides, box=box.MINIMAL, show_edge=False, pad_edge=False)
            table.add_row(*(_code(*side) for side in sides.values()))
            self.say()
            self._print(table, width)
            return
        for heading, side in sides.items():
            self._heading(heading)
            self._print(_code(*side), width)
        self.say()
        self.say(f"(A window of {width} columns shows them side by side.)", "dim")

    def _heading(self, text: str) -> None:
        self.say()
        self.say(text, "bold")
        self.say()

    def _rows(self, rows: Iterable[list[Text]]) -> None:
        table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        table.add_column(justify="right")
        table.add_column(overflow="fold")
        for row in rows:
            table.add_row(*row)
        self._print(table)

    def _width_for(self, wanted: int) -> int:
        """A pipe has room for anything."""
        return min(wanted, self._console.width) if self._console.is_terminal else wanted

    def _print(self, content: RenderableType, width: int = PROSE_WIDTH) -> None:
        """Print without the spaces that rich would pad each line with."""
        console = self._console
        options = console.options.update_width(self._width_for(width))
        for segments in console.render_lines(content, options, pad=False):
            line = Text.assemble(*((each.text, each.style or "") for each in segments))
            line.rstrip()
            console.print(line, soft_wrap=True)


def _text(text: str, style: str = "") -> Text:
    return Text(text.translate(_CONTROLS), style)


def _sentence(sentence: str) -> Text:
    text = _text(sentence)
    text.highlight_regex("`[^`]+`", "cyan")
    return text


def _code(source: str, language: str) -> Syntax:
    # The ANSI theme takes the terminal's own colours, so it suits a light background too.
    source = source.translate(_CONTROLS).rstrip()
    numbered = language == "python"  # the explanations name Python's lines
    return Syntax(source, language, theme="ansi_light", word_wrap=True, line_numbers=numbered)
