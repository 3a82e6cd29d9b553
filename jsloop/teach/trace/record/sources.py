"""Which code is the user's, and what its source says."""

import ast
import asyncio
import dis
import inspect
import itertools
import linecache
import os
import re
import sys
import time
import warnings
from types import CodeType, FrameType
from typing import Any, NamedTuple

from jsloop.kernel import Place, owner_of_code
from jsloop.program import Program
from jsloop.teach.trace.record.journal import Stack
from jsloop.teach.trace.wording import shortened

DEEPEST_STACK = 64
LONGEST_NAME = 100
COMPREHENSIONS = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"}  # on no shown stack

_CLOCKS = {"time", "monotonic", "perf_counter", "process_time", "thread_time", "now", "utcnow"}
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Node = ast.Lambda | ast.While | ast.For | _Comprehension
_IMPORTS_SLEEP = re.compile(r"from time import .*\bsleep\b")
_RUNNERS = {
    id(each.__code__)
    for each in (Program.run, asyncio.Runner.run, asyncio.BaseEventLoop.run_forever)
}
# These have no frames when they are compiled, so their frames never count.
_CORE = ("jsloop.kernel.", "jsloop.host.", "jsloop.platform.events", "jsloop.platform.priorities")


class Call(NamedTuple):
    """A call out of the user's code. `library` is the function's frame, unless it is the core's."""

    caller: FrameType
    library: FrameType | None


class Sources:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.outermost: FrameType | None = None  # whoever asked for the recording
        self.foreign: set[str] = set()  # the files that are known not to be the user's
        self._names: dict[int, str] = {}  # by id, as equal code may be in two files
        self._codes: list[CodeType] = []  # kept, so that their ids stay theirs
        self._lines: dict[str, list[str]] = {}
        self._calls: dict[tuple[CodeType, int], str] = {}
        self._nodes: dict[str, list[_Node]] = {}
        self._clock_lines: dict[CodeType, set[int | None]] = {}
        self._stacks: dict[Stack, Stack] = {}

    def add(self, file: str, text: str | None = None) -> None:
        """Count a file as the user's, wherever it is."""
        self.foreign.discard(file)
        linecache.checkcache(file)
        self.texts[file] = "".join(linecache.getlines(file)) if text is None else text

    def is_users(self, frame: FrameType) -> bool:
        return self.is_users_code(frame.f_code, frame.f_globals)

    def is_users_code(self, code: CodeType, namespace: dict[str, Any]) -> bool:
        file = code.co_filename
        if file not in self.texts and file not in self.foreign:
            self.foreign.add(file)
            # A prompt's code has no file either, but it runs in the main module itself.
            is_generated = file.startswith("<") and namespace is not vars(sys.modules["__main__"])
            is_users = not is_generated and owner_of_code(code, namespace) == "user"
            if is_users and linecache.getlines(file):
                self.add(file)
        return file in self.texts

    def call_under_way(self, frame: FrameType | None) -> Call | None:
        """The call through which the user's code got to a hook, given the hook's caller."""
        library = None
        while frame is not None and not self.is_boundary(frame):
            if self.is_users(frame):
                return Call(frame, library)
            if not str(frame.f_globals.get("__name__")).startswith((*_CORE, __package__)):
                library = frame
            frame = frame.f_back
        return None

    def is_boundary(self, frame: FrameType) -> bool:
        """Whether this frame runs the loop, so that what lies beyond is on no callback's stack."""
        return id(frame.f_code) in _RUNNERS or frame is self.outermost

    def frames(self, frame: FrameType | None) -> list[FrameType]:
        """The user's frames from the loop in to this one."""
        frames: list[FrameType] = []
        while frame is not None and len(frames) < DEEPEST_STACK and not self.is_boundary(frame):
            if self.is_users(frame):
                frames.append(frame)
            frame = frame.f_back
        return frames[::-1]

    def stack(self, frame: FrameType | None) -> Stack:
        return self.places(self.frames(frame))

    def places(self, frames: list[FrameType]) -> Stack:
        stack = tuple(
            Place(code.co_filename, frame.f_lineno or code.co_firstlineno, self.name(code))
            for frame in frames
            if (code := frame.f_code).co_name not in COMPREHENSIONS
        )
        return self._stacks.setdefault(stack, stack)

    def name(self, code: CodeType) -> str:
        """A function's name; for a lambda, which has none, its text."""
        key = id(code)
        if key not in self._names:
            self._codes.append(code)
            if code.co_name == "<module>":
                name = os.path.basename(code.co_filename)
            elif code.co_name == "<lambda>":
                name = self._lambda_text(code)
            else:
                name = code.co_qualname.rpartition("<locals>.")[2]
            self._names[key] = name
        return self._names[key]

    def line(self, place: Place) -> str:
        return self._excerpt(place.file, place.line, 0, None).strip()

    def call_text(self, frame: FrameType) -> str:
        """The call that a frame is making, as it is written; nothing if it takes several lines."""
        key = (frame.f_code, frame.f_lasti)
        if key not in self._calls:
            positions = itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None)
            line, last_line, start, end = next(positions)
            text = self._excerpt(frame.f_code.co_filename, line or 0, start, end)
            self._calls[key] = shortened(text, LONGEST_NAME) if line == last_line and end else ""
        return self._calls[key]

    def reads_wall_clock(self, frame: FrameType) -> bool:
        """Whether the line that a frame is about to run asks `time` or `datetime` for the time."""
        code = frame.f_code
        if code not in self._clock_lines:
            lines: dict[bool, set[int | None]] = {True: set(), False: set()}
            for instruction in dis.get_instructions(code):
                name, where = instruction.argval, instruction.positions
                if instruction.opcode in dis.hasname and where is not None:
                    if name == "performance":
                        lines[False].add(where.lineno)
                    elif _is_clock(name, frame.f_globals.get(name)):
                        lines[True].add(where.lineno)
            self._clock_lines[code] = lines[True] - lines[False]
        return frame.f_lineno in self._clock_lines[code]

    def waits(self, place: Place) -> bool:
        """Whether a line is there to hold the thread, as no `sleep` does but that of `time`."""
        text = self.line(place)
        if text.startswith("while ") or "time.sleep(" in text:
            return True
        return text.startswith("sleep(") and bool(_IMPORTS_SLEEP.search(self.texts[place.file]))

    def loops(self, place: Place) -> bool:
        """Whether a line is part of a loop or a comprehension, or has no source to tell."""
        return not self.texts.get(place.file) or any(
            not isinstance(node, ast.Lambda) and node.lineno <= place.line <= (node.end_lineno or 0)
            for node in self._nodes_in(place.file)
        )

    def _nodes_in(self, file: str) -> list[_Node]:
        if file not in self._nodes:
            self._nodes[file] = _lambdas_and_loops(self.texts.get(file, ""))
        return self._nodes[file]

    def _excerpt(self, file: str, line: int, start: int | None, end: int | None) -> str:
        if file not in self._lines:
            self._lines[file] = self.texts.get(file, "").split("\n")
        text = "".join(self._lines[file][line - 1 : line])
        return text.encode()[start:end].decode(errors="replace")  # columns count bytes

    def _lambda_text(self, code: CodeType) -> str:
        file = code.co_filename
        starts = [
            (line, column)
            for line, _, column, end in code.co_positions()
            if line and column is not None and end
        ]
        around = [
            node
            for node in self._nodes_in(file)
            if isinstance(node, ast.Lambda)
            and node.lineno == code.co_firstlineno
            and all(
                (node.lineno, node.col_offset) <= start < (node.end_lineno, node.end_col_offset)
                for start in starts
            )
        ]
        if not around:
            return "lambda"
        node = around[-1]
        text = self._excerpt(file, node.lineno, node.col_offset, node.end_col_offset)
        return shortened(
            text if node.lineno == node.end_lineno else ast.unparse(node), LONGEST_NAME
        )


def is_worth_a_step(code: CodeType) -> bool:
    """Whether a call of this code is one that its author would think of as a call."""
    is_function = bool(code.co_flags & inspect.CO_OPTIMIZED)  # not a module or a class body
    return is_function and code.co_name not in COMPREHENSIONS


def _is_clock(name: str, value: object) -> bool:
    if type(value) is type(time.time):  # perhaps imported under another name
        name = value.__name__
    return name.removesuffix("_ns") in _CLOCKS and value is not time


def _lambdas_and_loops(text: str) -> list[_Node]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # compiling the file has given them already
        try:
            tree = ast.parse(text)
        except SyntaxError:  # a notebook's cell may hold magics
            return []
    return [node for node in ast.walk(tree) if isinstance(node, _Node)]
