"""`SharedArrayBuffer`: memory that every process which is sent it sees at once."""

import mmap
import operator
import os
import weakref
from typing import Any

from jsloop.platform.pointers import with_pointers
from jsloop.workers.descriptors import Descriptor, nameless_file
from jsloop.workers.parcels import Attachable


class SharedMap(mmap.mmap, Attachable):
    """The `obj` of every view of shared memory. It arrives as a `SharedArrayBuffer`."""

    key: bytes
    file: Descriptor
    byte_length: int

    def open(self) -> SharedArrayBuffer:
        shared = object.__new__(SharedArrayBuffer)
        shared._use(self)
        return shared

    def __reduce__(self) -> tuple[Any, ...]:
        return _mapped, (self.key, self.file, self.byte_length)

    def _attachment(self) -> SharedMap:
        return self


mapped_buffers: weakref.WeakValueDictionary[bytes, SharedMap] = weakref.WeakValueDictionary()


def _mapped(key: bytes, file: Descriptor, size: int) -> SharedMap:
    """One for each buffer in a process, or a thousand messages would take a thousand files."""
    mapped = mapped_buffers.get(key)
    if mapped is None:
        mapped = mapped_buffers[key] = SharedMap(
            file.number, size or 1
        )  # nothing empty can be mapped
        mapped.key, mapped.file, mapped.byte_length = key, file, size
    return mapped


@with_pointers()
class SharedArrayBuffer(Attachable):
    """`size` bytes of zeros. The system frees them when no process refers to them any more."""

    buffer: memoryview

    def __init__(self, size: int) -> None:
        size = operator.index(size)
        if size < 0:
            raise ValueError(f"the size of a SharedArrayBuffer cannot be negative, as {size} is")
        file = nameless_file()
        os.ftruncate(file.number, size or 1)
        self._use(_mapped(os.urandom(16), file, size))

    @property
    def byte_length(self) -> int:
        return self._mapped.byte_length

    def __len__(self) -> int:
        return self._mapped.byte_length

    def __repr__(self) -> str:
        return f"<SharedArrayBuffer of {len(self):,} bytes>"

    def __reduce__(self) -> Any:
        raise TypeError("a SharedArrayBuffer travels only in jsloop's own messages and calls")

    def _use(self, mapped: SharedMap) -> None:
        self._mapped = mapped
        self.buffer = memoryview(mapped)[: mapped.byte_length]

    def _attachment(self) -> SharedMap:
        return self._mapped
