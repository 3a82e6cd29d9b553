"""Our loop as an event loop policy, for programs that still choose their loop that way.

Python deprecates policies and a later version drops them, so `jsloop` imports this module
only when one of its names is used.
"""

import asyncio
import warnings
from typing import Any

from jsloop.host import Backend, loop_class, new_event_loop
from jsloop.kernel import ModeName, find_mode

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    _DefaultPolicy: Any = getattr(asyncio, "DefaultEventLoopPolicy", object)


class EventLoopPolicy(_DefaultPolicy):  # type: ignore[misc]
    """Makes `asyncio.run` and `asyncio.new_event_loop` give jsloop's loop."""

    def __init__(self, mode: ModeName = "node", backend: Backend | None = None) -> None:
        super().__init__()
        find_mode(mode)  # a wrong name fails here, not when the first loop is made
        loop_class(backend)
        self._mode, self._backend = mode, backend

    def new_event_loop(self) -> asyncio.AbstractEventLoop:
        return new_event_loop(self._mode, self._backend)


def install(mode: ModeName = "node", backend: Backend | None = None) -> None:
    """Make `EventLoopPolicy` the policy of this process."""
    if _DefaultPolicy is object:
        raise RuntimeError(
            "this Python has no event loop policies; use "
            "asyncio.run(main(), loop_factory=jsloop.new_event_loop)"
        )
    asyncio.set_event_loop_policy(EventLoopPolicy(mode, backend))
