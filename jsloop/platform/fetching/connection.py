"""aiohttp's connections, mended: a dead one is not reused, and its end loses no body's tail."""

import asyncio
import errno
import functools
import selectors
import sys
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

READ_AHEAD = 1 << 23  # bytes of each unread body that are taken in to free its connection
SHORTAGE_CHECK = 0.02  # seconds between tries to connect while there is no descriptor
SHORTAGE_CHECKS = 250  # in a row, with no other request getting a connection either

_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # neither takes one


def descriptor_limit() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit


class Connector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        kind: type[ResponseHandler] = _Connection
        self._factory = functools.partial(kind, loop=asyncio.get_running_loop())
        self._made = 0

    async def connect(self, *args: Any, **kwargs: Any) -> Any:
        """Out of descriptors, it waits for other requests to end. Nothing has been sent yet."""
        checks, made = 0, self._made
        while True:
            try:
                connection: Any = await super().connect(*args, **kwargs)
            except OSError as error:
                checks, made = (checks + 1 if made == self._made else 0), self._made
                if error.errno != errno.EMFILE or checks > SHORTAGE_CHECKS or not self._make_room():
                    raise
                await asyncio.sleep(SHORTAGE_CHECK)
                continue
            if not connection.protocol.has_gone():
                self._made += 1
                return connection
            connection.close()

    def _make_room(self) -> bool:
        """Returns whether a descriptor may come free."""
        idle = [protocol for each in self._conns.values() for protocol, _ in each]
        busy = [each for each in self._acquired if isinstance(each, _Connection)]
        for protocol in idle:
            protocol.close()
        for each in busy:
            each.read_ahead(READ_AHEAD)
        return bool(idle or self._acquired)

    def __del__(self, _warnings: object = None) -> None:
        """The user never opened this, so is not told to close it."""


class _Connection(ResponseHandler):
    _is_new = True

    def has_gone(self) -> bool:
        """An idle connection hears only of its end, which a busy loop may not have read yet."""
        is_new, self._is_new = self._is_new, False
        if is_new or self.transport is None:
            return False
        with _Selector() as selector:
            selector.register(
                self.transport.get_extra_info("socket").fileno(), selectors.EVENT_READ
            )
            return bool(selector.select(0))

    def read_ahead(self, size: int) -> None:
        body = self._payload
        if self.transport and body is not None and size > body.get_read_buffer_limits()[0]:
            body.set_read_chunk_size(size)
            self.resume_reading()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        # TLS would read ahead of a slow reader, and drop what it holds on finding the end.
        if hasattr(transport, "set_read_buffer_limits"):
            transport.set_read_buffer_limits(high=1, low=0)

    def connection_lost(self, exc: BaseException | None) -> None:
        body = self._payload
        if body is None or body.is_eof():
            super().connection_lost(exc)
            return
        # The parser, too, may be holding the last bytes back.
        self.read_ahead(sys.maxsize)
        super().connection_lost(exc)
        if not body.is_eof() and body.exception() is None:  # as after a malformed chunk
            body.set_exception(aiohttp.ClientPayloadError("the body is malformed"))
