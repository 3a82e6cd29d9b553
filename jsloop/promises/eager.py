"""Real asyncio tasks that take their first step at once.

`asyncio.timeout`, `TaskGroup` and anyio all work on the current task, so an async function
needs one of its own even before its first `await`.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Coroutine
from contextvars import Context
from typing import Any

from jsloop.core.callbacks import Callback
from jsloop.promises.waiter import NoLoop


class AsyncCall(asyncio.Task[None]):
    """The task behind one call of an async function. Its outcome goes to a promise."""

    is_abandoned = False

    def cancel(self, msg: Any = None) -> bool:
        # Runners cancel what is left once the loop has stopped. To JavaScript that is the end
        # of the process, not a rejection, so no `catch` handler may hear of it.
        if not self.get_loop().is_running():
            self.is_abandoned = True
        return super().cancel(msg)

    def __del__(self) -> None:
        """Nothing to warn of: errors reach the promise, and may-never-end is normal here."""


if sys.version_info >= (3, 12):

    def start_task(
        coroutine: Coroutine[Any, Any, None], loop: asyncio.AbstractEventLoop, context: Context
    ) -> AsyncCall:
        return AsyncCall(coroutine, loop=loop, context=context, eager_start=True)

else:

    class _FirstStep(NoLoop):
        def call_soon(self, step: Callback, context: Context) -> None:
            self.step = step

    def start_task(
        coroutine: Coroutine[Any, Any, None], loop: asyncio.AbstractEventLoop, context: Context
    ) -> AsyncCall:
        # Python 3.11 has no eager start. The task is made on a stand-in loop that catches its
        # first step, and is then given the real one.
        first = _FirstStep()
        task = AsyncCall(coroutine, loop=first, context=context)  # type: ignore[arg-type]
        asyncio.Future.__init__(task, loop=loop)
        caller = asyncio.current_task(loop)
        if caller is not None:
            asyncio._leave_task(loop, caller)
        try:
            context.run(first.step)
        finally:
            if caller is not None:
                asyncio._enter_task(loop, caller)
        return task
