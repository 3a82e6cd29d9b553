"""Loading a script as Python itself would, except that `await` works at its top level."""

import ast
import builtins
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


class UsageError(Exception):
    """A mistake on the command line, which gets one line and no traceback."""


class Script:
    """A file, a folder or zip archive with a `__main__.py`, or `-` for standard input.

    With `is_module`, `path` is a module's name, as for `python -m`.
    """

    def __init__(self, path: str, is_module: bool = False) -> None:
        self.path, self._is_module = path, is_module
        self.module = ModuleType("__main__")
        vars(self.module).update(__builtins__=builtins, __cached__=None)
        self.source = self._read_module() if is_module else self._read()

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
        sys.argv = [str(self.module.__file__) if self._is_module else self.path, *args]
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
        if self.module.__package__:  # only now, so that its `__init__.py` has the loop too
            importlib.import_module(self.module.__package__)
        return eval(code, vars(self.module))

    def _read_module(self) -> bytes | str:
        self._import_root, plain = os.getcwd(), sys.path.copy()
        if not sys.flags.safe_path:
            sys.path[0] = self._import_root
        try:
            spec: Any = _find_module(self.path)
        finally:
            sys.path[:] = plain
        if spec is None:
            is_file = self.path.endswith((".py", *JAVASCRIPT))
            advice = "; -m takes a module's name, so leave it out for a file" if is_file else ""
            raise UsageError(f"there is no module named {self.path!r}{advice}")
        if spec.submodule_search_locations is not None:
            spec = _find_inside(spec, "__main__")
            if spec is None:
                raise UsageError(f"the package {self.path!r} has no __main__.py to run")
        source: str | None = spec.loader.get_source(spec.name)
        if source is None:
            raise UsageError(f"the module {self.path!r} has no Python source to run")
        vars(self.module).update(
            __file__=spec.origin, __loader__=spec.loader, __spec__=spec, __package__=spec.parent
        )
        return source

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
        if location.lower().endswith(JAVASCRIPT):
            raise UsageError(
                f"{self.path!r} is not Python. jsloop runs Python on JavaScript's event loop, so "
                "write it as a .py file; `jsloop learn` shows the two languages side by side"
            )
        loader: Any = SourceFileLoader("__main__", location)
        module.__file__, module.__loader__ = location, loader
        self._import_root = os.path.dirname(os.path.realpath(location))
        try:
            return Path(location).read_bytes()
        except OSError as error:
            raise UsageError(f"can't open {self.path!r}: {error.strerror}") from None


def _find_module(name: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, this runs none of the packages on the way."""
    first, *rest = name.split(".")
    spec = importlib.util.find_spec(first) if first and first != "__main__" else None
    for part in rest:
        spec = spec and _find_inside(spec, part)
    return spec


def _find_inside(package: ModuleSpec, name: str) -> ModuleSpec | None:
    finders = map(pkgutil.get_importer, package.submodule_search_locations or ())
    specs = (finder.find_spec(f"{package.name}.{name}") for finder in finders if finder)
    return next(filter(None, specs), None)
