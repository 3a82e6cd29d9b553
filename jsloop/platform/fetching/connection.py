"""aiohttp's connections, mended so that their end neither loses a body's tail nor hangs a read."""

from __future__ import annotations

import asyncio
import functools
import sys
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler


class Connector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        kind: type[ResponseHandler] = _Connection
        self._factory = functools.partial(kind, loop=asyncio.get_running_loop())

    def __del__(self, _warnings: object = None) -> None:
        """The user never opened this, so is not told to close it."""


class _Connection(ResponseHandler):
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
        if self.transport is not None:
            body.set_read_chunk_size(sys.maxsize)
            self.resume_reading()
        super().connection_lost(exc)
        if not body.is_eof() and body.exception() is None:  # as after a malformed chunk
            body.set_exception(aiohttp.ClientPayloadError("the body is malformed"))
