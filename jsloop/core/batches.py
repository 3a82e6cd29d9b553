"""`call_soon` in batches, for a loop that has done no I/O yet.

Passing each callback through the host costs more than most callbacks do. But a host with
transports queues callbacks of its own, and libraries rely on their order among ours. So
callbacks are batched only until the first I/O, while the order is the same either way.
"""

from __future__ import annotations

import asyncio
from collections import deque
from time import perf_counter
from typing import Any

from jsloop.core.callbacks import Callback
from jsloop.core.errors import STOPS
from jsloop.core.scheduler import LONGEST_SLICE, Scheduler


class Soon(asyncio.Handle):
    """A handle whose maker fills in the slots, which is much quicker than `__init__`."""

    __slots__ = ()
    __init__ = object.__init__

    _callback: Callback
    _context: Any
    _loop: Any
    _repr = _source_traceback = None


class Batches:
    def __init__(self, scheduler: Scheduler, host_call_soon: Callback) -> None:
        self._scheduler = scheduler
        self._host_call_soon = host_call_soon
        self._is_last = False  # whether only the open batch is behind the one that is running
        self.open: deque[Soon] | None = None  # the last thing in the host's queue, so it may grow

    def start(self) -> deque[Soon]:
        batch: deque[Soon] = deque()
        self._send(batch)
        self.open = batch
        return batch

    def seal(self) -> None:
        """Something else joins the host's queue, and later callbacks have to go behind it."""
        self.open = None
        self._is_last = False

    def _send(self, batch: deque[Soon]) -> None:
        scheduler = self._scheduler
        self._host_call_soon(
            scheduler.enter, None, self._run, (batch,), context=scheduler.host.context
        )

    def _run(self, batch: deque[Soon]) -> None:
        slice_end = perf_counter() + LONGEST_SLICE
        self._is_last = self.open is batch
        if self._is_last:
            self.open = None
        try:
            self.run_each(batch)
        except STOPS:
            self.seal()
            self._send(batch)  # as in asyncio, the rest runs when the loop next does
            raise
        # With nothing in between, the next batch need not wait for the host to come round.
        while (ahead := self.open) and self._is_last and not self._scheduler.needs_plan:
            if perf_counter() > slice_end:
                return
            self.run_each(ahead)

    def run_each(self, batch: deque[Soon]) -> None:
        scheduler = self._scheduler
        count = len(batch)
        while count:
            count -= 1
            handle = batch.popleft()
            if handle._cancelled:
                continue
            callback, args = handle._callback, handle._args
            try:
                handle._context.run(callback, *args) if args else handle._context.run(callback)
            except STOPS:
                raise
            except BaseException as error:
                scheduler.report_to_asyncio(error, callback, args)
            if scheduler.microtasks or scheduler.ticks:
                scheduler.checkpoint()
