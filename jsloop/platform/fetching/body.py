"""A response's body: read once, whole or chunk by chunk as it arrives."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple, Self

from jsloop.host import Promise
from jsloop.platform.fetching.transfer import Transfer


class ReadResult(NamedTuple):
    done: bool
    value: bytes | None


class Body:
    """`async for chunk in body`, or the web's way: `await body.get_reader().read()`."""

    def __init__(self, source: bytes | Transfer) -> None:
        self._ready = source if isinstance(source, bytes) else b""
        self._transfer = None if isinstance(source, bytes) else source
        self._turn: asyncio.Lock | None = None
        self._is_claimed = False  # by an `async for`, or by a read of the whole
        self.is_used = False

    def get_reader(self) -> Self:
        return self

    def release_lock(self) -> None:
        """For ported code: a reader takes no lock here."""

    def read(self) -> Promise[ReadResult]:
        """What has arrived since the last read, as soon as there is any."""
        return self._take(to_the_end=False).then(lambda data: ReadResult(not data, data or None))

    def cancel(self) -> Promise[None]:
        """Drop the rest and hang up. A read that is waiting finds the body at its end."""
        transfer, self._transfer, self._ready, self.is_used = self._transfer, None, b"", True
        if transfer is not None:
            transfer.interrupt(lambda outcome: outcome.resolve(b""))
        return Promise.resolve()

    def __aiter__(self) -> AsyncIterator[bytes]:
        self._claim(needs_the_start=False)
        return self._chunks()

    def __del__(self) -> None:
        # The connection keeps aiohttp's response alive, so an unread body would never be freed.
        transfer = self._transfer
        if transfer and transfer.reply is not None and not transfer.reply.closed:
            transfer.scheduler.call_from_any_thread(transfer.close)

    def _read_all(self) -> Promise[bytes]:
        try:
            self._claim(needs_the_start=True)
        except TypeError as error:
            return Promise.reject(error)
        return self._take(to_the_end=True)

    def _claim(self, needs_the_start: bool) -> None:
        if self._is_claimed or (needs_the_start and self.is_used):
            raise TypeError("the body has been read already; keep what the first read gave")
        self._is_claimed = self.is_used = True

    async def _chunks(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._take(to_the_end=False):
                yield chunk
        finally:  # leaving the loop early hangs up, as in JavaScript
            if self._transfer is not None:
                self._transfer.close()
                self._transfer = None

    def _take(self, to_the_end: bool) -> Promise[bytes]:
        self.is_used = True
        transfer = self._transfer
        if transfer is None:
            ready, self._ready = self._ready, b""
            return Promise.resolve(ready)
        if transfer.signal is not None and transfer.signal.aborted:
            return Promise.reject(transfer.signal.reason)
        assert transfer.reply is not None
        content = transfer.reply.content
        if content.is_eof() and self._turn is None and content.exception() is None:
            return Promise.resolve(content.read_nowait())
        turn = self._turn = self._turn or asyncio.Lock()

        async def read() -> bytes:
            async with turn:
                self.is_used = True  # also keeps this body from being freed while it is read
                return await (content.read() if to_the_end else content.readany())

        return transfer.step(read)
