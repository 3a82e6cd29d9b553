"""A recording as text: each callback, why it ran then, and what it did."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from jsloop.kernel import Place
from jsloop.teach.trace.steps import Step
from jsloop.teach.trace.wording import as_seen, printable

if TYPE_CHECKING:
    from jsloop.teach.trace.recording import Recording


LONGEST_REPEAT = 30  # more items than this in a repeating pattern are cut down
LONGEST_PATTERN = 6
KEPT_PATTERNS = 2  # at each end of what is cut
GUTTER = 24

_COLOURS = {
    "script": "blue",
    "tick": "magenta",
    "microtask": "bright_magenta",
    "timers": "yellow",
    "check": "green",
    "task": "yellow",
}
_UNLISTED = ("call", "return", "end")


class Row(NamedTuple):
    label: str  # to the left of the text
    text: str
    style: str = ""
    is_prose: bool = False


def plain_timeline(recording: Recording) -> str:
    return "".join(f"{row.label:>{GUTTER}}  {row.text}".rstrip() + "\n" for row in _rows(recording))


def print_timeline(recording: Recording, after_output: bool = False) -> None:
    """Coloured and wrapped on a terminal; anywhere else, plain."""
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False, emoji=False, markup=False)
    if after_output:
        console.file.write("\n")
    if not console.is_terminal:
        text = plain_timeline(recording)
        console.file.write(text.encode(console.encoding, "replace").decode(console.encoding))
        return
    for row in _rows(recording):
        body = Text(style=row.style)
        for position, part in enumerate(row.text.split("`") if row.is_prose else [row.text]):
            body.append(part, "cyan" if position % 2 else "")
        label_style = row.style if row.style.startswith("bold ") else "dim"
        lines = body.wrap(console, max(20, min(console.width, 130) - GUTTER - 2))
        for label, line in zip([row.label, *[""] * len(lines)], lines, strict=False):
            line.rstrip()
            console.print(Text(f"{label:>{GUTTER}}  ", label_style), line, sep="", soft_wrap=True)


def _rows(recording: Recording) -> Iterator[Row]:
    engine = "Node" if recording.mode == "node" else "the browser"
    time = ", on virtual time" if recording.is_virtual else ""
    yield Row("Timeline", printable(f"{recording.title}, in the order of {engine}{time}"), "bold ")

    output = {write.step: write.text for write in recording.writes}
    main_file = next(iter(recording.sources), "")

    def where(place: Place | None) -> str:
        if place is None:
            return ""
        if place.file == main_file:
            return f"line {place.line}"
        return printable(recording.where(place)[-GUTTER:])

    def rows_of(step: Step) -> Iterator[Row]:
        if step.kind == "start":
            kind = step.queue[:-1] if step.queue in ("ticks", "microtasks") else step.phase
            yield Row("", "")
            style = f"bold {_COLOURS.get(kind, 'cyan')}"
            yield Row(_heading(step, kind), printable(step.callback), style)
            yield Row("why", step.sentence, is_prose=True)
            if step.race:
                yield Row("race", step.race, "red", is_prose=True)
        elif step.kind == "exit":
            yield Row("", "")
            yield Row(_heading(step, "exit"), step.sentence, "bold ", is_prose=True)
            if recording.error_text and step.place:
                yield Row(where(step.place), "The error comes from here.", "red")
            for stay in _without_repeats(recording.never_ran, lambda stay: stay.place):
                if isinstance(stay, int):
                    yield Row("...", f"{stay:,} more like these", "dim")
                else:
                    at = f", from {recording.where(stay.place)}" if stay.place else ""
                    yield Row("never ran", printable(stay.callback + at), "dim")
        elif step.kind == "print":
            for line in output[step.index].removesuffix("\n").split("\n"):
                yield Row(where(step.place), f"> {printable(as_seen(line))}", "green")
        else:
            label = "then" if step.kind == "wait" or not step.callback else where(step.place)
            yield Row(label, step.sentence, "red" if step.kind == "raise" else "dim", is_prose=True)

    blocks: list[list[Step]] = [[]]
    for step in recording.steps:
        is_stray = step.kind == "print" and not step.callback  # a thread's, or after the loop
        if step.kind in ("start", "exit") or (is_stray and blocks[-1] and blocks[-1][0].callback):
            blocks.append([])
        is_waking = step.kind == "due" and step.phase == "waiting"  # the wait has said as much
        if step.kind not in _UNLISTED and not is_waking:
            blocks[-1].append(step)
    for block in _without_repeats([each for each in blocks if each], _shape):
        if isinstance(block, int):
            yield Row("", "")
            yield Row("...", f"{block:,} more callbacks like these", "dim")
            continue
        if block[0].kind == "print":
            yield Row("", "")
            yield Row(_heading(block[0], ""), "outside any callback", "bold ")
        for item in _without_repeats(block, lambda step: (step.kind, step.place)):
            if isinstance(item, int):
                yield Row("...", f"{item:,} more steps like these", "dim")
            else:
                yield from rows_of(item)


def _heading(step: Step, kind: str) -> str:
    return f"{step.time:,.1f} ms  {kind:>9}"


def _shape(block: list[Step]) -> Hashable:
    return block[0].kind, block[0].queue, block[0].place


def _without_repeats[T](items: Sequence[T], key: Callable[[T], Hashable]) -> Iterator[T | int]:
    """The items, with the middle of each long repetition replaced by its length."""
    keys, start = [key(item) for item in items], 0
    while start < len(items):
        for period in range(1, LONGEST_PATTERN + 1):
            end = start + period
            while end < len(items) and keys[end] == keys[end - period]:
                end += 1
            if end - start > LONGEST_REPEAT:
                kept = KEPT_PATTERNS * period
                yield from items[start : start + kept]
                yield end - start - 2 * kept
                yield from items[end - kept : end]
                start = end
                break
        else:
            yield items[start]
            start += 1
