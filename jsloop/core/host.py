"""What a scheduler needs from those around it: the loop it runs on, and whoever ends the run."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextvars import Context
from typing import Protocol

from jsloop.core.callbacks import Callback
from jsloop.core.holds import Resource


class Host:
    """The loop that a scheduler runs on, through asyncio's public methods."""

    is_stopping = False
    watches_io = True  # a loop that is not ours does not say, so it must poll at every turn

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.context = Context()  # the pump's, so that it retains nobody's variables

    def open_resources(self) -> Iterator[Resource]:
        """asyncio's servers, connections and subprocesses, as far as they are known."""
        return iter(())

    def runs_subprocess(self) -> bool:
        return False

    def after_poll(self, callback: Callback) -> asyncio.Handle:
        return self.loop.call_soon(callback, context=self.context)

    def after_delay(self, seconds: float, callback: Callback) -> asyncio.Handle:
        return self.loop.call_later(seconds, callback, context=self.context)


class Lifetime(Protocol):
    """Whoever ends the program: `jsloop.run` has one, a loop that others drive has none."""

    def is_alive(self) -> bool: ...

    def on_quiet(self) -> bool:
        """Nothing is ready to run. Return whether another turn is needed now."""

    def on_stop(self, stop: BaseException) -> None:
        """Ctrl-C, an exit or a fatal error is on its way out of the loop."""
