"""A response's body: read once, whole or chunk by chunk as it arrives."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, NamedTuple, Self

from jsloop.host import Promise, current, deferred_promise
from jsloop.kernel import Read, Reads
from jsloop.platform.fetching.transfer import Transfer
from jsloop.platform.pointers import with_pointers


class ReadResult(NamedTuple):
    done: bool
    value: bytes | None


@with_pointers(pipeTo="use `async for`", pipeThrough="use `async for`", tee="use clone()")
class Body:
    """`async for chunk in body`, or the web's way: `await body.get_reader().read()`."""

    def __init__(self, origin: bytes | Transfer | _Stream) -> None:
        if isinstance(origin, _Stream):
            self._stream = _Stream(origin.source, origin.reads.unread)
        elif isinstance(origin, bytes):
            self._stream = _Stream(_Source(None), [origin] if origin else [])
        else:
            self._stream = _Stream(_Source(origin), [])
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
            return Promise.reject(read_already())
        return self._read(_as_result, wants_all=False)

    def cancel(self) -> Promise[None]:
        """Drop the rest and hang up. A read that is waiting finds the body at its end."""
        if self._is_read_whole():
            return Promise.reject(read_already())
        self._is_started = True
        self._stream.cancel()
        return Promise.resolve()

    def __aiter__(self) -> AsyncIterator[bytes]:
        if self._is_iterated or self._is_read_whole():
            raise read_already()
        self._is_iterated = self._is_started = True
        return _Chunks(self)

    def __del__(self) -> None:
        # The connection keeps aiohttp's response alive, so an unread body would never be freed.
        self._stream.hang_up()

    def _split(self) -> Body:
        """Another body with the same data. This one is unused."""
        self._stream.reads.update()  # a read that was given up may have something to give back
        return Body(self._stream)

    def _read_all[T](self, convert: Callable[[bytes], T]) -> Promise[T]:
        if self.is_used:
            return Promise.reject(read_already())
        return self._read(convert, wants_all=True)

    def _is_read_whole(self) -> bool:
        return self._read_of_all is not None and self._read_of_all.is_wanted()

    def _read[T](self, convert: Callable[[bytes], T], wants_all: bool) -> Promise[T]:
        if self._read_of_all is not None:  # its waiter was cancelled, and this takes its place
            self._stream.reads.update()
            self._read_of_all.reject(read_already(), is_expected=True)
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
    """One body's reads, and the data that waits for them. Apart from the body, so that is freed."""

    def __init__(self, source: _Source, unread: Iterable[bytes]) -> None:
        self.source = source
        self.reads = Reads(lambda: self.source.update())
        self.reads.unread += unread
        self.wants_all = False
        source.streams += (self,)

    def cancel(self) -> None:
        self.source.remove(self)
        self.reads.unread.clear()
        self.source = _Source(None)  # which has ended
        self.source.streams += (self,)
        self.source.update()

    def hang_up(self) -> None:
        """For a finalizer."""
        transfer = self.source.transfer
        if transfer and transfer.reply is not None and not transfer.reply.closed:
            transfer.scheduler.call_from_any_thread(self.cancel)

    def answer(self) -> None:
        reads, has_ended = self.reads, self.source.has_ended
        if reads.first() is None or (self.wants_all and not has_ended):
            return
        if len(reads.unread) > 1:
            joined = b"".join(reads.unread)
            reads.unread.clear()
            reads.unread.append(joined)
        reads.answer()
        while has_ended and (read := reads.first()):
            read.resolve(b"")


class _Source:
    """Feeds the streams of a body and its clones. It takes from the network only for a read."""

    def __init__(self, transfer: Transfer | None) -> None:
        self.transfer = transfer
        self.has_ended = transfer is None
        self.streams: tuple[_Stream, ...] = ()  # no list, as a finalizer may remove one at any time
        self._failure: tuple[Any, ...] = ()
        self._turn: asyncio.Lock | None = None

    def remove(self, stream: _Stream) -> None:
        self.streams = tuple(each for each in self.streams if each is not stream)
        if self.transfer is not None and not self.streams:
            self.transfer.cancel()
            self.transfer = None
        self.update()

    def update(self, _: object = None) -> None:
        transfer = self.transfer
        if transfer is not None and transfer.signal is not None and transfer.signal.aborted:
            self._fail(transfer.signal.reason)
        elif transfer is not None and not (self.has_ended or self._turn):
            rest = transfer.rest_if_here()
            self.has_ended = rest is not None
            self._keep(rest or b"")
        for stream in self.streams:
            stream.answer()
        if self._failure:
            self._fail(*self._failure)
        if transfer is None:
            return
        if not any(stream.reads.first() for stream in self.streams):
            transfer.pause()
        elif not transfer.is_busy:
            transfer.step(self._pull).then(self.update, self._fail)

    async def _pull(self) -> None:
        assert self.transfer is not None
        transfer = self.transfer
        self._turn = self._turn or asyncio.Lock()
        async with self._turn:  # a pull that was paused may have yet to unwind
            while self._keep(await transfer.read()):
                if any(each.reads.first() and not each.wants_all for each in self.streams):
                    return
        self.has_ended = True

    def _keep(self, chunk: bytes) -> bool:
        for stream in self.streams if chunk else ():
            stream.reads.unread.append(chunk)
        return bool(chunk)

    def _fail(self, reason: Any) -> None:
        self._failure = (reason,)
        for stream in self.streams:
            while read := stream.reads.first():
                read.reject(reason)


def _as_result(data: bytes) -> ReadResult:
    return ReadResult(not data, data or None)


def read_already() -> TypeError:
    return TypeError("the body has been read already; keep what the first read gave")
