"""Seeing what a program prints."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TextIO

OnWrite = Callable[[str, str], None]


@contextmanager
def watching_output(
    listener: OnWrite, unseen: Callable[[], AbstractContextManager[Any]], echo: bool
) -> Iterator[None]:
    """Tell `listener(stream, text)` of each write, which happens inside `unseen()`."""
    originals = sys.stdout, sys.stderr
    tees = [_Tee(name, listener, unseen, echo) for name in ("stdout", "stderr")]
    sys.stdout, sys.stderr = tees
    try:
        yield
    finally:
        sys.stdout, sys.stderr = originals
        for tee in tees:  # a logging handler may keep one for good
            tee.is_watching = False


class _Tee:
    def __init__(
        self,
        name: str,
        listener: OnWrite,
        unseen: Callable[[], AbstractContextManager[Any]],
        echo: bool,
    ) -> None:
        self._name = name
        self._stream: TextIO = getattr(sys, name)
        self._listener = listener
        self._unseen = unseen
        self._echo = echo
        self.is_watching = True

    def write(self, text: str) -> int:
        if not (self.is_watching and isinstance(text, str)):
            return self._stream.write(text)
        with self._unseen():
            if self._echo:
                self._stream.write(text)
            if text:
                self._listener(self._name, text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
