"""A link on Unix is a socket pair. Each write is one number: 0 for a signal, or that of a loan."""

import asyncio
import errno
import functools
import mmap
import os
import select
import socket
import sys
from array import array
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from jsloop.workers.descriptors import Descriptor
from jsloop.workers.system.loans import Loans

MOST_PER_SEND = 200  # descriptors; Linux takes 253 in one `sendmsg`
SOCKET_SIZE = 1024 * 1024  # a wish, which the system trims. It bounds the loans under way
# macOS may close a socket that is in flight, unless its sender still has it open.
KEEPS_UNTIL_CLAIMED = sys.platform != "linux"

_SIGNAL = bytes(8)
_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)
_TRY_LATER = (errno.EAGAIN, errno.ENOBUFS, errno.EMSGSIZE, errno.ETOOMANYREFS)


class _Socket(socket.socket):
    """Closed when the last of its users lets go, since a loan may outlast its link."""

    def __del__(self) -> None:
        self.close()


def link_ends() -> tuple[Descriptor, Descriptor]:
    near, far = socket.socketpair()
    for end in (near, far):  # now, as macOS refuses this once the peer has closed
        with suppress(OSError):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_SIZE)
    return Descriptor(near.detach()), Descriptor(far.detach())


class Link:
    def __init__(
        self, end: Descriptor, arrived: dict[int, list[list[Descriptor]]] | None = None
    ) -> None:
        self._socket = _Socket(socket.AF_UNIX, fileno=end.detach())
        self._socket.setblocking(False)
        self.arrived = arrived or {}  # the parts of each loan that has not been claimed
        self._sending, self._keeping = Loans(), Loans()

    def fileno(self) -> int:
        return self._socket.fileno()

    def signal(self) -> None:
        try:  # noqa: SIM105 - `suppress` would double the cost
            self._socket.send(_SIGNAL, _NO_SIGPIPE)
        except OSError, AttributeError:
            pass  # the other end has gone or has plenty to wake it, or this one has been closed

    def take_signal(self) -> bool:
        """False once the other end has gone, and has left nothing more."""
        try:
            data, extras, flags, _ = self._socket.recvmsg(256, 8 * MOST_PER_SEND)
        except BlockingIOError:
            return True
        except ConnectionError:  # it went with signals unread
            return False
        if extras or flags:  # a read ends with the first descriptors, even if it had to drop them
            numbers = [number for _, _, part in extras for number in array("i", part)]
            for number in numbers:
                os.set_inheritable(number, False)
            loan = max(array("q", data))
            self.arrived.setdefault(loan, []).append(list(map(Descriptor, numbers)))
        return bool(data)

    def wait(self, timeout: float | None) -> bool:
        return bool(events(self._socket, select.POLLIN, timeout))

    def lend(self, loan: int, descriptors: list[Descriptor], is_claimed: Callable[[], bool]) -> int:
        """Send descriptors on their way. Returns the receipt that the other end claims them by."""
        sock = self._socket
        for start in range(0, len(descriptors), MOST_PER_SEND):
            part = descriptors[start : start + MOST_PER_SEND]
            self._sending.add(functools.partial(_send, sock, loan, part))
        if KEEPS_UNTIL_CLAIMED:
            self._keeping.add(functools.partial(_is_over, sock, is_claimed, descriptors))
        return len(descriptors)

    def can_claim(self, loan: int, count: int) -> bool:
        return len(self.arrived.get(loan, ())) * MOST_PER_SEND >= count

    def claim(self, loan: int, count: int) -> list[Descriptor]:
        descriptors = [each for part in self.arrived.pop(loan) for each in part]
        if len(descriptors) < count:
            raise OSError("this process has too many open files (see `ulimit -n`)")
        return descriptors

    def duplicate(self) -> _Duplicate:
        """What pickles as this link, and stays good after `close`."""
        return _Duplicate(Descriptor(os.dup(self.fileno())), self.arrived)

    def close(self) -> None:
        del self._socket, self.arrived


class _Duplicate:
    def __init__(self, *arguments: object) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, self._arguments


def _send(sock: socket.socket, loan: int, descriptors: list[Descriptor]) -> bool:
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", [d.number for d in descriptors]))
    try:
        sock.sendmsg([array("q", [loan])], [rights], _NO_SIGPIPE)
    except OSError as error:
        return error.errno not in _TRY_LATER  # or else the other end has gone
    return True


def _is_over(sock: socket.socket, is_claimed: Callable[[], bool], _kept: object) -> bool:
    return is_claimed() or bool(events(sock, select.POLLIN, 0) & select.POLLHUP)


def events(sock: socket.socket, wanted: int, timeout: float | None) -> int:
    poll = select.poll()
    poll.register(sock, wanted)
    return sum(found for _, found in poll.poll(timeout and timeout * 1000))


def watch(
    loop: asyncio.AbstractEventLoop, source: Any, on_ready: Callable[[], object]
) -> Callable[[], object]:
    """Returns the function that stops it."""
    number = source.fileno()
    loop.add_reader(number, on_ready)
    return lambda: loop.is_closed() or loop.remove_reader(number)


def map_file(file: Descriptor, size: int) -> mmap.mmap:
    if os.fstat(file.number).st_size < size:
        os.pwrite(file.number, b"\0", size - 1)  # truncating could undo another process's growth
    return mmap.mmap(file.number, size)
