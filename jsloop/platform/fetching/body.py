"""A response's body: read once, whole or chunk by chunk as it arrives."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple, Self, TypeVar

from jsloop.host import Promise, current, deferred_promise
from jsloop.kernel import Read, Reads
from jsloop.platform.fetching.transfer import Transfer

T = TypeVar("T")


class ReadResult(NamedTuple):
    done: bool
    value: bytes | None


class Body:
    """`async for chunk in body`, or the web's way: `await body.get_reader().read()`."""

    def __init__(self, source: bytes | Transfer) -> None:
        self._stream = _Stream(source)
        self._is_iterated = False
        self._is_started = False  # by a read of a chunk, or by `cancel`
        self._read_of_all: Read | None = None

    @property
    def is_used(self) -> bool:
        return self._is_started or self._is_read_whole()

    def get_reader(self) -> Self:
        return self

    def release_lock(self) -> None:
        """For ported code: a reader takes no lock here."""

    def read(self) -> Promise[ReadResult]:
        """What has arrived since the last read, as soon as there is any."""
        self._is_started = True
        if self._is_read_whole():
            return Promise.reject(_read_already())
        return self._read(_as_result, wants_all=False)

    def cancel(self) -> Promise[None]:
        """Drop the rest and hang up. A read that is waiting finds the body at its end."""
        if self._is_read_whole():
            return Promise.reject(_read_already())
        self._is_started = True
        self._stream.cancel()
        return Promise.resolve()

    def __aiter__(self) -> AsyncIterator[bytes]:
        if self._is_iterated or self._is_read_whole():
            raise _read_already()
        self._is_iterated = self._is_started = True
        return _Chunks(self)

    def __del__(self) -> None:
        # The connection keeps aiohttp's response alive, so an unread body would never be freed.
        self._stream.hang_up()

    def _read_all(self, convert: Callable[[bytes], T]) -> Promise[T]:
        if self.is_used:
            return Promise.reject(_read_already())
        return self._read(convert, wants_all=True)

    def _is_read_whole(self) -> bool:
        return self._read_of_all is not None and self._read_of_all.is_wanted()

    def _read(self, convert: Callable[[bytes], T], wants_all: bool) -> Promise[T]:
        if self._read_of_all is not None:  # its waiter was cancelled, and this takes its place
            self._stream.reads.update()
            self._read_of_all.reject(_read_already(), is_expected=True)
        promise, _ = deferred_promise(current(), "fetch")
        read = Read(self._stream.reads, promise, self, convert)
        self._read_of_all = read if wants_all else None
        self._stream.wants_all = wants_all
        self._stream.reads.join(read)
        return promise


class _Chunks:
    """One `async for`. Leaving it early frees this, which hangs up, as in JavaScript."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._was_cancelled = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        try:
            _, chunk = await self._body.read()
        except asyncio.CancelledError:  # a timeout, after which another loop may go on
            self._was_cancelled, self._body._is_iterated = True, False
            raise
        self._was_cancelled = False
        if chunk is None:
            raise StopAsyncIteration
        return chunk

    async def aclose(self) -> None:
        self._body.cancel()

    def __del__(self) -> None:
        if not self._was_cancelled:
            self._body._stream.hang_up()


class _Stream:
    """Takes from the network only while a read waits. Apart from the body, so that can be freed."""

    def __init__(self, source: bytes | Transfer) -> None:
        self.reads = Reads(self._update)
        self.wants_all = False
        self._transfer = None if isinstance(source, bytes) else source
        self._has_ended = self._transfer is None
        self._failure: tuple[Any, ...] = ()
        self._turn: asyncio.Lock | None = None
        if isinstance(source, bytes) and source:
            self.reads.unread.append(source)

    def cancel(self) -> None:
        transfer, self._transfer, self._has_ended = self._transfer, None, True
        if transfer is not None:
            transfer.cancel()
        self.reads.unread.clear()
        self._update()

    def hang_up(self) -> None:
        """For a finalizer."""
        transfer = self._transfer
        if transfer and transfer.reply is not None and not transfer.reply.closed:
            transfer.scheduler.call_from_any_thread(self.cancel)

    def _update(self, _: object = None) -> None:
        reads, transfer = self.reads, self._transfer
        if transfer is not None and transfer.signal is not None and transfer.signal.aborted:
            self._fail(transfer.signal.reason)
        elif transfer is not None and not (self._has_ended or self._turn):
            rest = transfer.rest_if_here()
            self._has_ended = rest is not None
            self._keep(rest or b"")
        self._answer()
        if self._failure:
            self._fail(*self._failure)
        if transfer is None:
            return
        if reads.first() is None:
            transfer.pause()
        elif not transfer.is_busy:
            transfer.step(self._pull).then(self._update, self._fail)

    def _answer(self) -> None:
        reads = self.reads
        if self.wants_all and not self._has_ended:
            return
        if len(reads.unread) > 1:
            joined = b"".join(reads.unread)
            reads.unread.clear()
            reads.unread.append(joined)
        reads.answer()
        while self._has_ended and (read := reads.first()):
            read.resolve(b"")

    async def _pull(self) -> None:
        assert self._transfer is not None
        transfer = self._transfer
        self._turn = self._turn or asyncio.Lock()
        async with self._turn:  # a pull that was paused may have yet to unwind
            while self._keep(await transfer.read()):
                if not self.wants_all:
                    return
        self._has_ended = True

    def _keep(self, chunk: bytes) -> bool:
        if chunk:
            self.reads.unread.append(chunk)
        return bool(chunk)

    def _fail(self, reason: Any) -> None:
        self._failure = (reason,)
        while read := self.reads.first():
            read.reject(reason)


def _as_result(data: bytes) -> ReadResult:
    return ReadResult(not data, data or None)


def _read_already() -> TypeError:
    return TypeError("the body has been read already; keep what the first read gave")
