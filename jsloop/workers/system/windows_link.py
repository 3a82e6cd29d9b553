"""A link on Windows is a pipe, in which each byte is a signal.

A sender cannot know which process will read its message, and may be dead by then. So it lends a
descriptor by putting a copy of the handle into the program's first process, which outlives all
workers. The receiver takes it from there.
"""

import _winapi
import asyncio
import functools
import mmap
import msvcrt
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import connection
from typing import Any

from jsloop.program import OwnThread
from jsloop.workers.descriptors import Descriptor
from jsloop.workers.system.loans import Loans

_THIS_PROCESS = _winapi.GetCurrentProcess()
_COPY = _winapi.DUPLICATE_SAME_ACCESS
_MOVE = _COPY | _winapi.DUPLICATE_CLOSE_SOURCE


class Keeper:
    """The process that holds the handles which are on their way."""

    pid = os.getpid()
    handle = _THIS_PROCESS

    @classmethod
    def use(cls, pid: int) -> None:
        cls.pid, cls.handle = pid, open_process(pid)

    @classmethod
    def put(cls, descriptor: Descriptor) -> int:
        handle = msvcrt.get_osfhandle(descriptor.number)
        return _winapi.DuplicateHandle(_THIS_PROCESS, handle, cls.handle, 0, False, _COPY)

    @classmethod
    def take(cls, handle: int) -> Descriptor:
        return copy_handle(handle, cls.handle, _MOVE)


def open_process(pid: int) -> int:
    return _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, pid)


def copy_handle(handle: int, source: int = _THIS_PROCESS, options: int = _COPY) -> Descriptor:
    copy = _winapi.DuplicateHandle(source, handle, _THIS_PROCESS, 0, False, options)
    return Descriptor(msvcrt.open_osfhandle(copy, os.O_NOINHERIT))


def link_ends() -> tuple[Descriptor, Descriptor]:
    near, far = connection.Pipe()
    with near, far:
        return copy_handle(near.fileno()), copy_handle(far.fileno())


class Link:
    def __init__(self, end: Descriptor) -> None:
        self._end = end
        self._loans = Loans()

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self._end,)

    def fileno(self) -> int:
        return msvcrt.get_osfhandle(self._end.number)

    def waitable(self) -> Any:
        """What `connection.wait` takes."""
        return self

    def signal(self) -> None:
        with suppress(OSError, AttributeError):  # the other end has gone, or this one is closed
            _winapi.WriteFile(self.fileno(), b"\0", overlapped=True)[0].GetOverlappedResult(True)

    def take_signal(self) -> bool:
        """False once the other end has gone, and has left nothing more."""
        signals = _signals_in(self._end)
        if signals:
            _winapi.ReadFile(self.fileno(), 1, overlapped=True)[0].GetOverlappedResult(True)
        return signals is not None

    def wait(self, timeout: float | None) -> bool:
        return bool(connection.wait([self.waitable()], timeout))

    def lend(
        self, loan: int, descriptors: list[Descriptor], is_claimed: Callable[[], bool]
    ) -> list[int]:
        """Send descriptors on their way. Returns the receipt that the other end claims them by."""
        handles = list(map(Keeper.put, descriptors))
        self._loans.add(functools.partial(_is_over, self._end, is_claimed, handles))
        return handles

    def can_claim(self, loan: int, handles: list[int]) -> bool:
        return True

    def claim(self, loan: int, handles: list[int]) -> list[Descriptor]:
        return list(map(Keeper.take, handles))

    def duplicate(self) -> Link:
        """What pickles as this link, and stays good after `close`."""
        return Link(self._end)

    def close(self) -> None:
        del self._end


def _signals_in(end: Descriptor) -> int | None:
    try:
        return int(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(end.number))[0])
    except OSError:
        return None


def _is_over(end: Descriptor, is_claimed: Callable[[], bool], handles: list[int]) -> bool:
    has_gone = _signals_in(end) is None
    if is_claimed():
        return True
    if has_gone:
        for handle in handles:
            Keeper.take(handle)
    return has_gone


def watch(
    loop: asyncio.AbstractEventLoop, source: Any, on_ready: Callable[[], object]
) -> Callable[[], object]:
    """Returns the function that stops it. No loop here has a public way to wait for a handle."""
    stopped, stop = connection.Pipe(duplex=False)
    may_go_on = threading.Semaphore(0)

    def tell() -> None:
        try:
            if not stop.closed:
                on_ready()
        finally:
            may_go_on.release()

    def wait() -> None:
        with stopped, suppress(RuntimeError):  # the loop was closed
            while stopped not in connection.wait([stopped, source.waitable()]):
                loop.call_soon_threadsafe(tell)
                may_go_on.acquire()

    def finish() -> None:
        stop.close()
        may_go_on.release()
        thread.join()

    thread = OwnThread(target=wait, name="jsloop-watcher", daemon=True)
    thread.start()
    return finish


def map_file(file: Descriptor, size: int) -> mmap.mmap:
    return mmap.mmap(file.number, size)  # which grows the file
