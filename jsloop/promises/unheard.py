"""A rejection that came after the last task which awaited it had given up."""

from __future__ import annotations

import asyncio

from jsloop.core.errors import as_exception
from jsloop.core.origins import hide_our_frames


class Unheard:
    """Logged when its promise is freed, as asyncio does with an error that nobody retrieved.

    It is no unhandled rejection: the program has dealt with the timeout, and may still await it.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, reason: object) -> None:
        self._loop = loop
        self._reason = reason
        self._is_news = type(reason).__name__ not in ("AbortError", "CancelledError")

    def dismiss(self) -> None:
        self._is_news = False

    def __del__(self) -> None:
        if self._is_news:
            message = "A promise was rejected after the task that awaited it had been cancelled"
            error = hide_our_frames(as_exception(self._reason))
            self._loop.call_exception_handler({"message": message, "exception": error})
