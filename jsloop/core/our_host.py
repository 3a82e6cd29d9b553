"""The scheduler's view of a loop that is ours, which tells it more than a guest gets to know."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Iterator
from contextvars import Context
from typing import Any

from jsloop.core.batches import Batches
from jsloop.core.callbacks import Callback
from jsloop.core.connections import Connections
from jsloop.core.holds import Resource
from jsloop.core.host import Host
from jsloop.core.origins import RunContext
from jsloop.core.scheduler import Scheduler


class OurHost(Host):
    """A loop of ours, reached through `bare`: the host's own methods, which we override."""

    is_debugging = False

    def __init__(self, loop: asyncio.AbstractEventLoop, bare: Any, is_uvloop: bool) -> None:
        super().__init__(loop)
        self.watches_io = False  # until the first socket, pipe or reader
        self._is_uvloop = is_uvloop
        self._bare = bare
        self.call_soon = self._bare.call_soon

    def attach(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.enter = scheduler.enter
        self.batches = Batches(scheduler, self.call_soon)
        self.connections = Connections(scheduler)

    def describe(self, api: str, callback: Callback, args: Any, context: Context) -> Callback:
        """What the host is to call in place of a user's callback."""
        watch = self._scheduler.watch_asyncio
        watched: RunContext = context if watch is None else watch(api, callback, context)
        if not self.is_debugging:
            return functools.partial(self.enter, watched, callback, args)
        refuse_coroutine(api, callback)
        # An error is left to the host's handle, which knows where the callback was scheduled.
        call = functools.partial(self.enter, None, watched.run, (callback, *args))
        return Labelled(callback, call)

    def open_resources(self) -> Iterator[Resource]:
        return self.connections.open()

    def runs_subprocess(self) -> bool:
        return self.connections.runs_subprocess()

    def start_io(self) -> None:
        self.watches_io = True
        self.batches.seal()

    def after_poll(self, callback: Callback) -> Any:
        self.batches.seal()
        if self.watches_io and not self._is_uvloop:
            # The standard loop runs ready callbacks ahead of the I/O it has just found.
            return self._bare.call_at(-1, callback, context=self.context)
        return self.call_soon(callback, context=self.context)

    def after_delay(self, seconds: float, callback: Callback) -> Any:
        if self._is_uvloop:
            return self._bare.call_later(seconds, callback, context=self.context)
        return self._bare.call_at(self.loop.time() + seconds, callback, context=self.context)


class Labelled:
    """Makes asyncio's debug messages name the user's callback or task, not our wrapper."""

    def __init__(self, callback: Callback, call: Callback) -> None:
        self._call = call
        self.__wrapped__ = callback
        self.__self__ = getattr(callback, "__self__", None)
        self.__qualname__ = getattr(callback, "__qualname__", None) or repr(callback)

    def __call__(self) -> Any:
        return self._call()

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def refuse_coroutine(api: str, callback: object) -> None:
    if inspect.iscoroutine(callback) or inspect.iscoroutinefunction(callback):
        raise TypeError(f"coroutines cannot be used with {api}()")
    if not callable(callback):
        raise TypeError(f"a callable object was expected by {api}(), got {callback!r}")
