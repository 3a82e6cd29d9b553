"""Where a callback was scheduled, and tracebacks that show the user's frames alone."""

from __future__ import annotations

import asyncio
import linecache
import os
import sys
from collections.abc import Callable
from contextvars import Context
from os.path import dirname
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple, Protocol, TypeAlias

from jsloop.core.callbacks import Callback, unwrap


class RunContext(Protocol):
    """What a job runs in: its `contextvars.Context`, or a watcher's stand-in for that."""

    @property
    def run(self) -> Callable[..., Any]: ...

    def copy(self) -> Context: ...


# Told of a callback as it is scheduled: the API's name, the callback and its context.
Watcher: TypeAlias = Callable[[str, Any, Context], RunContext]


class Place(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Scheduled:
    """A context that remembers the line which scheduled its callback."""

    __slots__ = ("api", "code", "context", "offset", "run")

    def __init__(self, api: str, callback: object, context: Context) -> None:
        self.api = api
        self.context = context
        self.run = context.run
        frame = users_frame(sys._getframe(2))
        # The line number is costly and rarely wanted, so it is worked out from these later.
        self.code = frame.f_code
        self.offset = frame.f_lasti

    def copy(self) -> Context:
        return self.context.copy()

    @property
    def place(self) -> Place:
        code = self.code
        lines = (line for start, end, line in code.co_lines() if start <= self.offset < end)
        return Place(code.co_filename, next(lines, None) or code.co_firstlineno, code.co_name)


_MACHINERY = (dirname(dirname(__file__)) + os.sep, dirname(asyncio.__file__) + os.sep)


def is_ours(frame: FrameType) -> bool:
    # By package, not path: the lessons live in our folder but run as the user's scripts.
    return str(frame.f_globals.get("__package__")).partition(".")[0] == "jsloop"


def users_frame(frame: FrameType) -> FrameType:
    """The nearest frame, from this one outwards, that is neither jsloop's nor asyncio's."""
    while (
        frame.f_code.co_filename.startswith(_MACHINERY)
        and frame.f_globals.get("__name__") != "__main__"
        and frame.f_back is not None
    ):
        frame = frame.f_back
    return frame


def calling_place() -> Place:
    frame = users_frame(sys._getframe(1))
    return Place(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


def place_of(callback: Callback | None, context: object) -> Place | None:
    """Where a callback was scheduled if that is known, or else where it is defined."""
    if isinstance(context, Scheduled):
        return context.place
    code = getattr(unwrap(callback), "__code__", None)
    if isinstance(code, CodeType):
        return Place(code.co_filename, code.co_firstlineno, code.co_name)
    return None


def note_origin(error: object, context: object) -> None:
    """Add to an error's traceback the line that scheduled the callback which raised it."""
    if not (isinstance(context, Scheduled) and isinstance(error, BaseException)):
        return
    if any(str(note).startswith("Scheduled by") for note in getattr(error, "__notes__", ())):
        return  # it was raised again further down a chain; the first place is the useful one
    file, line, function = context.place
    source = linecache.getline(file, line).strip()
    note = f'Scheduled by {context.api}:\n  File "{file}", line {line}, in {function}\n    {source}'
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
        if not is_ours(entry.tb_frame):
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        entry = TracebackType(entry, outer.tb_frame, outer.tb_lasti, outer.tb_lineno)
    return entry
