"""A worker's `print` goes through its parent, and so shows up in a notebook too."""

import codecs
import io
import os
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from jsloop.workers.wire import Wire

STREAMS = {-1: "stdout", -2: "stderr"}  # by their tags, which are minus their descriptors
BACKLOG = 16 * 1024 * 1024  # unread bytes at which `print` waits, as it would for a full pipe


class TextFormat(NamedTuple):
    encoding: str
    errors: str
    newline: str | None


def text_formats() -> list[TextFormat]:
    """How this process's streams turn text into bytes, except that no character is refused."""
    formats = []
    for name in STREAMS.values():
        stream = getattr(sys, name)
        if not hasattr(stream, "buffer"):
            formats.append(TextFormat("utf-8", "backslashreplace", "\n"))
        elif stream.errors == "strict":
            formats.append(TextFormat(stream.encoding, "backslashreplace", None))
        else:
            formats.append(TextFormat(stream.encoding, stream.errors, None))
    return formats


def forward_output(wire: Wire, formats: list[TextFormat]) -> None:
    """In the worker. Line by line, so that the lines of several workers never mix."""
    for (tag, name), text_format in zip(STREAMS.items(), formats, strict=True):
        buffer = io.BufferedWriter(_ToParent(wire, tag))
        setattr(sys, name, io.TextIOWrapper(buffer, *text_format, line_buffering=True))


class _ToParent(io.RawIOBase):
    def __init__(self, wire: Wire, tag: int) -> None:
        self.name = f"<{STREAMS[tag]}>"
        self._wire = wire
        self._tag = tag

    def write(self, data: Any) -> int:
        if self._wire.is_inherited:
            return os.write(self.fileno(), data)
        self._wire.wait_for_reader(BACKLOG)
        self._wire.put(bytes(data), self._tag)
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return -self._tag

    def isatty(self) -> bool:
        return os.isatty(self.fileno())


class Relay:
    """In the parent: passes one worker's output on to whatever the streams are by then."""

    def __init__(self, formats: list[TextFormat]) -> None:
        self._decoders = {
            tag: codecs.getincrementaldecoder(each.encoding)("replace")
            for tag, each in zip(STREAMS, formats, strict=True)
        }

    def write(self, tag: int, data: bytes) -> None:
        stream = getattr(sys, STREAMS[tag])
        # Output that a stream refuses, as a closed one does, must not cost anything else.
        with suppress(Exception):
            if hasattr(stream, "buffer"):
                stream.flush()
                stream.buffer.write(data)
            else:
                stream.write(self._decoders[tag].decode(data))
            stream.flush()
