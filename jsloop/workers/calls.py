"""How a pool's calls reach a worker, and what the worker does with them.

Each call to a worker has a number, which is its tag on the wire and that of its answer. Short calls
are sent ahead, so the pool must be able to take back those that have not begun. For that each side
has a counter in shared memory: the worker's is the last call that it came to, and the pool's is the
last that it has revoked. Each sets its own and then reads the other's. So no call runs twice, and
the pool knows which call was running even in a worker that has crashed.
"""

import sys
from asyncio import get_running_loop
from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from inspect import isawaitable
from typing import Any, ClassVar

from jsloop.host import Promise, current
from jsloop.kernel import STOPS, UnsettledError, as_exception
from jsloop.workers.broadcast import network
from jsloop.workers.clone import pack
from jsloop.workers.duplex import CALL
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure
from jsloop.workers.parcels import DataCloneError, Packed, unpack
from jsloop.workers.wire import Wire

STOP = Notice("stop")
DECLINED = Notice("declined")  # the answer to a call that was revoked


def revoke_calls(wire: Wire, last_sent: int) -> int:
    """The number of the last call that the worker came to. No later one will run."""
    return wire.duplex.exchange(CALL, last_sent, CALL)


class CallServer:
    """The worker's side: one call at a time, each answered with its result or a `Failure`."""

    this: ClassVar[CallServer | None] = None

    def __init__(self, wire: Wire) -> None:
        self._scheduler = current()
        self._context = copy_context()
        self._wire = wire
        self._streams = (sys.stdout, sys.stderr)
        self._calls: deque[tuple[int, Packed] | Notice] = deque()
        self._number = 0
        self.awaited: Promise[Any] | None = None  # the result of the call under way
        CallServer.this = self
        wire.listen(self._scheduler, self, stays_open=True)
        wire.put(Notice("online"))

    def _move_to_running_loop(self) -> None:
        """A loop that a call runs gets the broadcasts. Further calls wait for the worker's own."""
        self._wire.listen(current(), self, stays_open=True)
        self._go_on_later()

    def receive(self, items: list[Any], is_polling: bool = False) -> None:
        scheduler, calls = self._scheduler, self._calls
        for item in items:
            if type(item) is tuple or item == STOP:
                calls.append(item)
            elif type(item) is Notice:
                network.spread(item.value, self._wire)
            else:  # it stands in for a broadcast that was lost
                scheduler.post(scheduler.own_job("messageerror", unpack, item))
        if scheduler.loop is not get_running_loop():
            return
        while calls and self.awaited is None:
            call = calls.popleft()
            if isinstance(call, Notice):
                sys.exit(0)
            self._number, work = call
            if self._wire.duplex.exchange(CALL, self._number, CALL) >= self._number:
                self._wire.put(DECLINED, self._number)
                continue
            self._context.copy().run(self._run, work)
            scheduler.checkpoint()

    def hang_up(self) -> None:
        sys.exit(0)

    def give_up(self) -> None:
        error = UnsettledError("the call never ends: nothing in its worker is left to settle it")
        self._finish(self.awaited, self._reject, error)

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
        for stream in self._streams:
            try:  # noqa: SIM105 - `suppress` would add a twentieth to a small call
                stream.flush()  # a line that the call did not end
            except ValueError:
                pass  # the call closed the stream, or took its buffer away
        self._wire.put(answer, self._number)

    def _finish(self, promise: object, answer: Callable[[Any], None], outcome: Any) -> None:
        if promise is not self.awaited:  # it was given up, and a later call has settled it
            return
        answer(outcome)
        self.awaited = None
        self._go_on_later()

    def _go_on_later(self) -> None:
        if self._calls:
            self._scheduler.post(self._scheduler.own_job("message", self.receive, []))
