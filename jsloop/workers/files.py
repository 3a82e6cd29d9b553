"""Keeps what a worker has written to a file that it never closes.

A copied function and its globals are a cycle. The collector may close the layers of a file in one
in any order, and so drop its buffer. Holding the inner layer from outside leaves it only one order.
"""

import atexit
import builtins
import functools
import io
import weakref
from contextlib import suppress
from typing import Any

from jsloop.workers.imports import Reference

_inner_layers: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


class _Open:
    """No function, which would become a method of a class that keeps `open`."""

    def __init__(self) -> None:
        self._open = io.open
        functools.update_wrapper(self, io.open)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        file = self._open(*args, **kwargs)
        if file.writable() and not isinstance(file, io.FileIO):
            _inner_layers[file] = file.buffer if isinstance(file, io.TextIOWrapper) else file.raw
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference("io", "open").__reduce__()


def keep_files_whole() -> None:
    builtins.open = io.open = _Open()
    atexit.register(_flush_all)


def _flush_all() -> None:
    """In the last collection nothing is outside any more."""
    for file in list(_inner_layers):
        with suppress(ValueError):  # it is closed
            file.flush()
