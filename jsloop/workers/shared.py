"""`SharedArrayBuffer`: memory that every process which is sent it sees at once."""

from __future__ import annotations

import mmap
import operator
import os
from typing import Any, NamedTuple

from jsloop.workers.descriptors import Descriptor, nameless_file
from jsloop.workers.parcels import Attachable


class _Memory(NamedTuple):
    file: Descriptor
    size: int

    def open(self) -> SharedArrayBuffer:
        shared = object.__new__(SharedArrayBuffer)
        shared._map(self)
        return shared


class SharedMap(mmap.mmap, Attachable):
    """The `obj` of every view of shared memory. It arrives as a `SharedArrayBuffer`."""

    memory: _Memory

    def _attachment(self) -> _Memory:
        return self.memory


class SharedArrayBuffer(Attachable):
    """`size` bytes of zeros. The system frees them when no process refers to them any more."""

    buffer: memoryview

    def __init__(self, size: int) -> None:
        size = operator.index(size)
        if size < 0:
            raise ValueError(f"the size of a SharedArrayBuffer cannot be negative, as {size} is")
        file = nameless_file()
        os.ftruncate(file.number, size or 1)  # nothing empty can be mapped
        self._map(_Memory(file, size))

    @property
    def byte_length(self) -> int:
        return self._memory.size

    def __len__(self) -> int:
        return self._memory.size

    def __repr__(self) -> str:
        return f"<SharedArrayBuffer of {len(self):,} bytes>"

    def __reduce__(self) -> Any:
        raise TypeError("a SharedArrayBuffer travels only in jsloop's own messages and calls")

    def _map(self, memory: _Memory) -> None:
        self._memory = memory
        mapped = SharedMap(memory.file.number, memory.size or 1)
        mapped.memory = memory
        self.buffer = memoryview(mapped)[: memory.size]

    def _attachment(self) -> _Memory:
        return self._memory
