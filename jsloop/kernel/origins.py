"""Whose code a frame runs, where a job was scheduled, and tracebacks without jsloop's frames."""

from __future__ import annotations

import linecache
import os
import site
import sys
from sys import _getframe
from types import CodeType, FrameType, TracebackType
from typing import Any, Literal, NamedTuple, TypeAlias

from jsloop.kernel.callbacks import unwrap

# "loop" is asyncio and uvloop, and "standard" the rest of the standard library.
Owner: TypeAlias = Literal["user", "library", "standard", "loop", "jsloop"]

_LOOP_PACKAGES = ("asyncio", "uvloop", "selectors")
_STANDARD_FOLDERS = (os.path.dirname(os.__file__) + os.sep, "<frozen")
_LIBRARY_FOLDERS = tuple(each + os.sep for each in site.getsitepackages() if each != sys.prefix)
_MACHINERY = frozenset({"jsloop", "loop"})
_owners: dict[str, Owner] = {}  # by file


class Place(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def owner_of(frame: FrameType) -> Owner:
    return owner_of_code(frame.f_code, frame.f_globals)


def owner_of_code(code: CodeType, namespace: dict[str, Any]) -> Owner:
    """The one answer to whether code is the user's. `namespace` is its globals."""
    file = code.co_filename
    owner = _owners.get(file)
    if owner is None:
        owner = _owners[file] = _find_owner(file, str(namespace.get("__name__")))
    return owner


def _find_owner(file: str, module: str) -> Owner:
    package = module.partition(".")[0]
    if package == "jsloop":  # by name, as the lessons lie in its folder but are the user's scripts
        return "jsloop"
    if package in _LOOP_PACKAGES:
        return "loop"
    if file.startswith(_LIBRARY_FOLDERS) or f"-packages{os.sep}" in file:
        return "library"
    return "standard" if file.startswith(_STANDARD_FOLDERS) else "user"


def calling_code() -> tuple[CodeType, int]:
    """Where the nearest frame is that is neither jsloop's nor the loop's, for `place_at`.

    A line number is costly and rarely wanted, so that is worked out later.
    """
    frame = _getframe()
    while True:
        code = frame.f_code
        owner = _owners.get(code.co_filename) or owner_of(frame)
        if owner not in _MACHINERY or frame.f_back is None:
            return code, frame.f_lasti
        frame = frame.f_back


def place_at(code: CodeType, offset: int) -> Place:
    lines = [line for start, end, line in code.co_lines() if start <= offset < end and line]
    return Place(code.co_filename, lines[0] if lines else code.co_firstlineno, code.co_name)


def place_of(frame: FrameType) -> Place:
    return place_at(frame.f_code, frame.f_lasti)


def definition_of(callback: object) -> Place | None:
    code = getattr(unwrap(callback), "__code__", None)
    if isinstance(code, CodeType):
        return Place(code.co_filename, code.co_firstlineno, code.co_name)
    return None


def note_origin(error: BaseException, api: str, place: Place | None) -> None:
    """Add to an error's traceback the line that scheduled the callback which raised it."""
    notes = getattr(error, "__notes__", ())
    if place is None or any(str(note).startswith("Scheduled by") for note in notes):
        return  # it was raised again further down a chain; the first place is the useful one
    file, line, function = place
    source = linecache.getline(file, line).strip()
    note = f'Scheduled by {api}:\n  File "{file}", line {line}, in {function}\n    {source}'
    error.add_note(note.rstrip())


def hide_our_frames(error: BaseException) -> BaseException:
    """Take jsloop's frames out of the traceback of `error` and of those chained to it."""
    pending: list[BaseException | None] = [error]
    seen = set()
    while pending:
        link = pending.pop()
        if link is None or id(link) in seen:
            continue
        seen.add(id(link))
        link.with_traceback(_without_our_frames(link.__traceback__))
        pending += (link.__cause__, link.__context__)
        if isinstance(link, BaseExceptionGroup):
            pending += link.exceptions
    return error


def _without_our_frames(entry: TracebackType | None) -> TracebackType | None:
    kept = []
    while entry is not None:
        if owner_of(entry.tb_frame) != "jsloop":
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        entry = TracebackType(entry, outer.tb_frame, outer.tb_lasti, outer.tb_lineno)
    return entry
