"""Running a script: as an engine's top level, or as a Python program that starts its loop."""

from __future__ import annotations

import ast
import asyncio
import contextvars
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from jsloop.core.clock import Clock
from jsloop.core.loop import Backend
from jsloop.core.modes import ModeName
from jsloop.program import Program, start_program
from jsloop.script import Script

_STARTERS = ("jsloop", "asyncio")
_SECOND_LOOP = re.compile("(?i)already running|another loop is running|from a running event loop")
_ONE_LOOP = (
    "Under `jsloop run` a loop is running already. Write `await main()` at the top level, "
    "or start with `jsloop.run(main)` or `asyncio.run(main())`."
)


class Launch:
    """The options that are not None apply to the script's loop, whoever starts it.

    `prepare` sees each program before it runs.
    """

    def __init__(
        self,
        prepare: Callable[[Program], object],
        mode: ModeName | None = None,
        backend: Backend | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._prepare = prepare
        given: dict[str, Any] = {"mode": mode, "backend": backend, "clock": clock}
        self._options = {name: value for name, value in given.items() if value is not None}
        self._thread = threading.get_ident()
        self.program: Program | None = None

    def run(self, script: Script, code: CodeType) -> None:
        if not _starts_its_own_loop(script.source):
            try:
                self._start(script.start, (code,), is_script=True).run()
            except RuntimeError as error:
                if _SECOND_LOOP.search(str(error)):
                    error.add_note(_ONE_LOOP)
                raise
            return
        context = contextvars.copy_context()
        context.run(start_program.set, self._start)
        asyncio_run, asyncio.run = asyncio.run, self._asyncio_run
        try:
            context.run(script.start, code)
        finally:
            asyncio.run = asyncio_run

    def _start(self, main: Any, args: tuple[Any, ...], **options: Any) -> Program:
        if threading.get_ident() != self._thread:  # such a loop is not the script's
            return Program(main, args, **options)
        self.program = Program(main, args, **options | self._options)
        self._prepare(self.program)
        return self.program

    def _asyncio_run(self, main: Any, *, debug: bool | None = None, **_: object) -> Any:
        program = self._start(main, (), ends_with_main=True)
        if debug is not None:
            program.loop.set_debug(debug)
        return program.run()


def _starts_its_own_loop(source: bytes | str) -> bool:
    """Whether the top level calls `jsloop.run` or `asyncio.run`, which no running loop allows."""
    with warnings.catch_warnings(action="ignore"):  # compiling has shown them already
        nodes = list(_top_level(ast.parse(source)))
    names = {f"{module}.run" for module in _STARTERS}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module in _STARTERS:
            names |= {each.asname or "run" for each in node.names if each.name in ("run", "*")}
        elif isinstance(node, ast.Import):
            names |= {f"{each.asname}.run" for each in node.names if each.name in _STARTERS}
    if any(isinstance(node, ast.Await | ast.AsyncWith | ast.AsyncFor) for node in nodes):
        return False
    return any(isinstance(node, ast.Call) and _dotted(node.func) in names for node in nodes)


def _top_level(module: ast.Module) -> Iterator[ast.AST]:
    """With the bodies of the plain functions that it calls, such as `main()`."""
    pending: list[ast.AST] = [module]
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.Call) and (called := functions.pop(_dotted(node.func), None)):
            pending += called.body
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
