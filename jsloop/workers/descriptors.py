"""File descriptors that travel in messages, and the nameless memory that some of them hold."""

import os
from typing import ClassVar

FEW = 64


class Descriptor:
    """Owns a descriptor, which is closed with the last message or object that refers to it."""

    __slots__ = ("number",)

    open_count: ClassVar[int] = 0

    def __init__(self, number: int) -> None:
        self.number = number
        Descriptor.open_count += 1

    def detach(self) -> int:
        number, self.number = self.number, -1
        return number

    def __del__(self, close: object = os.close) -> None:  # `os` may be gone at exit
        type(self).open_count -= 1
        if self.number >= 0:
            close(self.number)  # type: ignore[operator]


def allowance() -> int:
    """While fewer than this are open, a large message may use one to save copies."""
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return FEW if limit < 0 else min(FEW, limit // 8)


def reserve(count: int) -> list[Descriptor]:
    """Keeps so many descriptors from other uses until it is dropped. `OSError` if it cannot."""
    return [Descriptor(os.open(os.devnull, os.O_RDONLY)) for _ in range(count)]


def nameless_file() -> Descriptor:
    """The system frees it with its last descriptor, so not even a crash leaves it behind."""
    if hasattr(os, "memfd_create"):
        return Descriptor(os.memfd_create("jsloop"))
    import tempfile

    with tempfile.TemporaryFile() as file:
        return Descriptor(os.dup(file.fileno()))
