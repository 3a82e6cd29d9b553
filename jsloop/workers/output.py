"""A worker's `print` goes through its parent, and so shows up in a notebook too."""

from __future__ import annotations

import codecs
import io
import os
import sys
from typing import Any

from jsloop.workers.endpoint import Notice
from jsloop.workers.wire import Wire


class _ToParent(io.RawIOBase):
    def __init__(self, wire: Wire, name: str, number: int) -> None:
        self.name = f"<{name}>"
        self._wire = wire
        self._stream = name
        self._number = number
        self._pid = os.getpid()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def write(self, data: Any) -> int:
        if os.getpid() != self._pid:  # a fork of the worker would garble the wire
            return os.write(self._number, data)
        self._wire.put(Notice(self._stream, self._decoder.decode(data)))
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._number

    def isatty(self) -> bool:
        return os.isatty(self._number)


def forward_output(wire: Wire) -> None:
    """Line by line, so that the lines of several workers never mix."""
    for name, number in (("stdout", 1), ("stderr", 2)):
        buffer = io.BufferedWriter(_ToParent(wire, name, number))
        setattr(sys, name, io.TextIOWrapper(buffer, "utf-8", "backslashreplace", None, True))
