"""Loading a script as Python itself would, except that `await` works at its top level."""

from __future__ import annotations

import ast
import builtins
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any


class UsageError(Exception):
    """A mistake on the command line, which gets one line and no traceback."""


class Script:
    """A file, a folder or zip archive with a `__main__.py`, or `-` for standard input."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.module = ModuleType("__main__")
        vars(self.module).update(__builtins__=builtins, __cached__=None)
        self.source = self._read()

    def compile(self) -> CodeType:
        assert self.module.__file__ is not None
        code: CodeType = compile(
            self.source,
            self.module.__file__,
            "exec",
            flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT,
            dont_inherit=True,
        )
        return code

    def become_main(self, args: Sequence[str]) -> None:
        sys.modules["__main__"] = self.module
        sys.argv = [self.path, *args]
        if not sys.flags.safe_path:
            sys.path[0] = self._import_root

    @contextmanager
    def as_main(self, args: Sequence[str]) -> Iterator[None]:
        main, argv, path = sys.modules["__main__"], sys.argv, sys.path.copy()
        self.become_main(args)
        try:
            yield
        finally:
            sys.modules["__main__"], sys.argv, sys.path[:] = main, argv, path

    def start(self, code: CodeType) -> Any:
        """Run the top level. A script that awaits gives a coroutine instead."""
        return eval(code, vars(self.module))

    def _read(self) -> bytes | str:
        module = self.module
        if self.path == "-":
            module.__file__, self._import_root = "<stdin>", ""
            return sys.stdin.buffer.read()
        location = os.path.abspath(self.path)
        if (importer := pkgutil.get_importer(location)) is not None:
            spec: Any = importer.find_spec("__main__")
            if spec is None:
                raise UsageError(f"can't find a __main__.py in {self.path!r}")
            vars(module).update(__file__=spec.origin, __loader__=spec.loader, __spec__=spec)
            self._import_root = location
            source: bytes = spec.loader.get_data(spec.origin)
            return source
        module.__file__, module.__loader__ = location, SourceFileLoader("__main__", location)
        self._import_root = os.path.dirname(os.path.realpath(location))
        try:
            return Path(location).read_bytes()
        except OSError as error:
            raise UsageError(f"can't open {self.path!r}: {error.strerror}") from None
