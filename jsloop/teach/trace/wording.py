"""Small pieces of English."""

from __future__ import annotations

from collections.abc import Sequence

from jsloop.kernel import MILLISECOND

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
    return text if len(text) <= length else text[: length - 1] + "…"
