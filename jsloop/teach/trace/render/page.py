"""The viewer: one page that holds the recording, the styles and the script."""

from __future__ import annotations

import html
import json
from collections import Counter
from collections.abc import Hashable
from importlib import resources
from string import Template
from typing import TYPE_CHECKING, Any

from jsloop.kernel import Place
from jsloop.teach.trace.record.sources import DEEPEST_STACK
from jsloop.teach.trace.render.highlight import highlighted_lines
from jsloop.teach.trace.wording import TERMINAL_CONTROLS, printable

if TYPE_CHECKING:
    from jsloop.teach.trace.recording import Recording

STYLES = ("theme.css", "layout.css", "parts.css", "small.css")
SCRIPTS = (
    "elements.js", "recording.js", "source.js", "console.js", "panels.js", "queues.js",
    "search.js", "overview.js", "player.js", "controls.js",
)  # fmt: skip


def viewer_page(recording: Recording, title: str, step: int) -> str:
    folder = resources.files(__package__) / "viewer"

    def read(*names: str) -> str:
        return "\n".join((folder / name).read_text("utf-8") for name in names)

    # With no "<" in it, nothing in the data can end its element or open another.
    data = json.dumps(_data(recording) | {"firstStep": step}, separators=(",", ":")).replace(
        "<", "\\u003c"
    )
    return Template(read("page.html")).substitute(
        title=html.escape(printable(title)), styles=read(*STYLES), data=data, script=read(*SCRIPTS)
    )


class _Table(dict[Any, int]):
    """Numbers values as they are first seen, so that a long recording spells each out once."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def _data(recording: Recording) -> dict[str, object]:
    """The rows that viewer/recording.js unpacks."""
    text, stack, places = _Table(), _Table(), _Table({None: 0})
    files = {file: number for number, file in enumerate(recording.sources)}
    never = len(recording.steps)

    def located(place: Place | None) -> list[object] | None:
        return place and [files[place.file], place.line, place.function]

    steps = [
        [
            *(text[each] for each in (s.kind, s.sentence, s.race, s.phase, s.queue, s.callback)),
            round(s.time, 2), stack[s.stack], places[s.place], s.job, int(s.in_library),
        ]
        for s in recording.steps
    ]  # fmt: skip
    stays = [
        [
            text[s.callback], text[s.api], text[s.queue], places[s.place],
            s.since, never if s.until is None else s.until, s.due and round(s.due, 2), s.job,
        ]
        for s in recording.stays
    ]  # fmt: skip
    promises = [
        [
            text[p.label], text[p.state], text[p.value], places[p.place],
            p.made, never if p.settled is None else p.settled,
        ]
        for p in recording.promises
    ]  # fmt: skip
    never_ran = Counter((text[s.callback], places[s.place]) for s in recording.never_ran)
    stacks = [[places[place] for place in each] for each in stack]
    return {
        "mode": recording.mode,
        "isVirtual": recording.is_virtual,
        "files": [
            {"name": printable(recording.file_names[file]), "lines": highlighted_lines(source)}
            for file, source in recording.sources.items()
        ],
        "steps": steps,
        "stays": stays,
        "promises": promises,
        "writes": [[each.text, each.stream, each.step] for each in recording.writes],
        "terminalControls": TERMINAL_CONTROLS.pattern,
        "marks": [[each.name, each.start, each.end, each.step] for each in recording.marks],
        "ending": recording.ending,
        "error": recording.error_text,
        "neverRan": [[*key, count] for key, count in never_ran.items()],
        "stacks": stacks,
        "deepestStack": DEEPEST_STACK,
        "places": [located(place) for place in places],
        "texts": list(text),
    }
