"""File descriptors that travel in messages, and the nameless memory that some of them hold."""

from __future__ import annotations

import os
import socket
from array import array
from collections.abc import Sequence
from typing import ClassVar

MOST_PER_SEND = 200  # Linux takes 253 in one `sendmsg`
FEW = 64  # while no more than this are open, a large message may use one to save copies


class Descriptor:
    """Owns a descriptor, which is closed with the last message or object that refers to it."""

    __slots__ = ("number",)

    open_count: ClassVar[int] = 0

    def __init__(self, number: int) -> None:
        self.number = number
        Descriptor.open_count += 1

    def fileno(self) -> int:
        return self.number

    def detach(self) -> int:
        number, self.number = self.number, -1
        return number

    def __del__(self, close: object = os.close) -> None:  # `os` may be gone at exit
        type(self).open_count -= 1
        if self.number >= 0:
            close(self.number)  # type: ignore[operator]


def nameless_file() -> Descriptor:
    """Having no name, it cannot be left behind by a crash, or opened by another user."""
    if hasattr(os, "memfd_create"):
        return Descriptor(os.memfd_create("jsloop"))
    import tempfile

    with tempfile.TemporaryFile() as file:
        return Descriptor(os.dup(file.fileno()))


def send_with(sock: socket.socket, data: bytes | bytearray, numbers: Sequence[int]) -> int:
    return sock.sendmsg([data], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", numbers))])


def receive_with(sock: socket.socket, size: int) -> tuple[bytes, list[Descriptor]]:
    data, extras, flags, _ = sock.recvmsg(size, 8 * MOST_PER_SEND)
    descriptors = []
    for _, _, numbers in extras:
        for number in array("i", numbers):
            os.set_inheritable(number, False)
            descriptors.append(Descriptor(number))
    if flags and flags & socket.MSG_CTRUNC:
        raise OSError("a message was lost: this process has too many open files (see `ulimit -n`)")
    return data, descriptors
