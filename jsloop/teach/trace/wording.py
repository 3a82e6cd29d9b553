"""Small pieces of English."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePath

from jsloop.kernel import MILLISECOND

# The viewer's script uses this pattern too.
TERMINAL_CONTROLS = re.compile(
    r"([\r\x07\x08]"
    r"|\x1b\[[0-?]*[ -/]*[@-~]"  # colours, and moves of the cursor
    r"|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)"  # links and titles
    r"|\x1b\(B)"
)
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def counted(count: int, noun: str) -> str:
    number = _NUMBERS[count] if count < len(_NUMBERS) else f"{count:,}"
    return f"{number} {noun}{'' if count == 1 else 's'}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def code(text: str) -> str:
    """Backticks mark code in a sentence, so the code itself may have none."""
    return "`{}`".format(printable(text).replace("`", "'"))


def printable(text: str) -> str:
    """Control characters spelled out, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text.expandtabs())


def duration(nanoseconds: float) -> str:
    value = nanoseconds / MILLISECOND
    return f"{value:,.0f} ms" if value >= 10 else f"{round(value, 1):g} ms"


def capitalised(text: str) -> str:
    return text if text.startswith("asyncio") else text[:1].upper() + text[1:]


def shortened(text: str, length: int = 60) -> str:
    """The middle is left out, since texts that begin alike tend to differ at the end."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}…{text[-((length - 1) // 2) :]}"


def short_names(files: Collection[str]) -> dict[str, str]:
    paths = {file: PurePath(file).parts for file in files}
    names = {}
    for file, parts in paths.items():
        depth = 1
        while depth < len(parts) and sum(p[-depth:] == parts[-depth:] for p in paths.values()) > 1:
            depth += 1
        names[file] = "/".join(parts[-depth:])
    return names


def as_seen(line: str) -> str:
    """What a terminal shows of a line: no colour codes, and nothing that was overwritten."""
    cells: list[str] = []
    cursor = 0
    for position, part in enumerate(TERMINAL_CONTROLS.split(line)):
        if position % 2 == 0:
            cells[cursor : cursor + len(part)] = part
            cursor += len(part)
        elif part == "\r":
            cursor = 0
        elif part == "\b":
            cursor = max(0, cursor - 1)
        elif part in ("\x1b[K", "\x1b[0K"):
            del cells[cursor:]
        elif part == "\x1b[2K":
            cells = [" "] * cursor
    return "".join(cells)
