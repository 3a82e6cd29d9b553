"""How a pool's calls reach a worker, and what the worker does with them.

Short calls are sent ahead, so the pool must be able to take back those that have not begun. Each
call has a numbered ticket in a pipe that both sides can read, and belongs to whoever reads its
ticket. The worker answers a call before it takes the next ticket. So the pool always knows which
call is running, even in a worker that has crashed.
"""

from __future__ import annotations

import os
import sys
from array import array
from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from inspect import isawaitable
from typing import Any

from jsloop.core.errors import STOPS, UnsettledError, as_exception
from jsloop.core.scheduler import current
from jsloop.promises.promise import Promise
from jsloop.workers.clone import pack
from jsloop.workers.descriptors import Descriptor
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure
from jsloop.workers.parcels import DataCloneError, Packed, unpack
from jsloop.workers.wire import Wire

MOST_AHEAD = 128  # calls, so that their tickets and answers fit into any pipe and socket
_TICKET = array("q").itemsize


class Tickets:
    """The pool's side of the pipe."""

    def __init__(self) -> None:
        self.reader, self._writer = map(Descriptor, os.pipe())
        os.set_blocking(self.reader.number, False)
        self._issued = 0

    def issue(self, count: int) -> None:
        first, self._issued = self._issued + 1, self._issued + count
        os.write(self._writer.number, array("q", range(first, first + count)))

    def take_back(self) -> int:
        """How many of the latest calls the worker had not begun, and now never will."""
        try:
            return len(os.read(self.reader.number, MOST_AHEAD * _TICKET)) // _TICKET
        except BlockingIOError:
            return 0


class CallServer:
    """The worker's side: one call at a time, each answered with its result or a `Failure`."""

    def __init__(self, wire: Wire, tickets: Descriptor) -> None:
        self._scheduler = current()
        self._context = copy_context()
        self._wire = wire
        self._stdout = sys.stdout
        self._tickets = tickets
        self._calls: deque[Packed | Notice] = deque()
        self._seen = 0
        self._ticket = 0
        self.awaited: Promise[Any] | None = None  # the result of the call under way
        wire.listen(self._scheduler, self, stays_open=True)
        wire.put(Notice("online"))

    def receive(self, items: list[Packed | Notice], is_polling: bool = False) -> None:
        self._calls += items
        scheduler, calls = self._scheduler, self._calls
        while calls and self.awaited is None:
            call = calls.popleft()
            if isinstance(call, Notice):
                sys.exit(0)
            if self._claim():
                self._context.copy().run(self._run, call)
                if scheduler.microtasks or scheduler.ticks:
                    scheduler.checkpoint()

    def hang_up(self) -> None:
        sys.exit(0)

    def give_up(self) -> None:
        error = UnsettledError("the call never ends: nothing in its worker is left to settle it")
        self._finish(self.awaited, self._reject, error)

    def _claim(self) -> bool:
        self._seen += 1
        if self._ticket < self._seen:
            try:
                ticket = os.read(self._tickets.number, _TICKET)
            except BlockingIOError:
                return False
            self._ticket = int.from_bytes(ticket, sys.byteorder)
        return self._ticket == self._seen

    def _run(self, call: Packed) -> None:
        try:
            function, args, kwargs = unpack(call)
            result = function(*args, **kwargs)
        except STOPS:
            raise
        except BaseException as error:
            self._answer(Failure.of(error))
            return
        if hasattr(type(result), "__await__") and isawaitable(result):
            self._await(Promise.resolve(result))
        else:
            self._fulfil(result)

    def _await(self, promise: Promise[Any]) -> None:
        self.awaited = promise
        promise.then(
            lambda result: self._finish(promise, self._fulfil, result),
            lambda reason: self._finish(promise, self._reject, reason),
        )

    def _fulfil(self, result: Any) -> None:
        try:
            packed = pack(result, (), True, True)
        except DataCloneError as error:
            error.add_note("This is the result of a call, on its way back from the worker.")
            self._reject(error)
        else:
            self._answer(packed)

    def _reject(self, reason: Any) -> None:
        self._answer(Failure.of(as_exception(reason)))

    def _answer(self, answer: Packed | Failure) -> None:
        if not self._stdout.closed:
            self._stdout.flush()  # a line that the call did not end
        self._wire.put_all((answer,))
        self._wire.flush()

    def _finish(self, promise: object, answer: Callable[[Any], None], outcome: Any) -> None:
        if promise is not self.awaited:  # it was given up, and a later call has settled it
            return
        answer(outcome)
        self.awaited = None
        if self._calls:
            self._scheduler.post(self._scheduler.job("message", self.receive, [], context=None))
