"""A finished recording, and the forms that it can be shown in."""

import html
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jsloop.kernel import Place
from jsloop.teach.trace.steps import Ending, Mark, Printed, PromiseLife, Stay, Step, Write
from jsloop.teach.trace.wording import short_names

__all__ = ["Printed", "Recording", "Step"]


@dataclass(repr=False)
class Recording:
    """What `trace` returns. In a notebook it shows itself as the viewer."""

    title: str
    mode: str
    is_virtual: bool
    sources: dict[str, str]  # the text of each file that a step points into
    steps: list[Step]
    stays: list[Stay]
    promises: list[PromiseLife]
    printed: list[Printed]
    ending: Ending
    error: BaseException | None
    exit_code: int
    result: Any
    writes: list[Write]
    marks: list[Mark]
    never_ran: list[Stay]  # what was still queued or waiting when the run was cut short
    error_text: str  # the error that ended it, with its traceback

    @property
    def output(self) -> str:
        """The lines that went to standard output."""
        return "".join(line.text + line.end for line in self.printed if line.stream == "stdout")

    @cached_property
    def file_names(self) -> dict[str, str]:
        """For each source, as much of the end of its path as tells it from the others."""
        return short_names(self.sources)

    def where(self, place: Place) -> str:
        """Such as "db.py:6"."""
        return f"{self.file_names.get(place.file, os.path.basename(place.file))}:{place.line}"

    def timeline(self) -> str:
        """The timeline that `jsloop trace` prints, as plain text."""
        from jsloop.teach.trace.render.timeline import plain_timeline

        return plain_timeline(self)

    def html(self, title: str | None = None, *, step: int = 1) -> str:
        """The viewer, as one page that needs no network. It opens at `step`, counted from 1."""
        from jsloop.teach.trace.render.page import viewer_page

        return viewer_page(self, title or self.title, step)

    def perfetto(self) -> str:
        """JSON in Chrome's trace format, for Perfetto."""
        from jsloop.teach.trace.render.perfetto import chrome_trace

        return chrome_trace(self)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html(), encoding="utf-8")

    def save_perfetto(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.perfetto(), encoding="utf-8")

    def __str__(self) -> str:
        return self.timeline()

    def __repr__(self) -> str:
        return f"<Recording of {self.title}: {len(self.steps):,} steps, {self.ending}>"

    def _repr_html_(self) -> str:
        # A frame keeps the viewer's styles and keys apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self.html())}" sandbox="allow-scripts" '
            'title="jsloop trace" style="width:100%;height:720px;border:0"></iframe>'
        )
