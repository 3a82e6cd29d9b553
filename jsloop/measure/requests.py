"""Simulated requests, which come in through a socket and then take several asyncio steps."""

import asyncio
import itertools
import socket
from collections import deque
from typing import Any, Self

from jsloop.host import host_of, peek
from jsloop.kernel import MILLISECOND, SECOND, monotonic_ns

STEPS = 8  # about what a FastAPI route with one middleware takes
INTERVAL = 7 * MILLISECOND  # on average
_GOLDEN_RATIO = 0.618034  # its multiples spread evenly, and keep in step with no slice or frame


class Requests(asyncio.Protocol):
    """Each is timed from when it was due, so a stall counts for all who would have met it."""

    def __init__(self) -> None:
        self.latencies: list[float] = []  # in milliseconds
        self._host = host_of(peek())
        self._sent: deque[list[int]] = deque()  # requests that were held up together go together
        self._tasks: set[asyncio.Task[None]] = set()
        self._count = itertools.count(1)
        self._timer: Any = None

    async def __aenter__(self) -> Self:
        self._client, server = socket.socketpair()
        self._transport, _ = await self._host.loop.create_connection(lambda: self, sock=server)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._transport.close()
        self._client.close()

    def start(self) -> None:
        """The first request is due at once, so that even the shortest job meets one."""
        self._start = self._due = monotonic_ns()
        self._timer = self._host.after_poll(self._on_timer)

    async def finish(self) -> None:
        """Let no more come, and wait for the answers to those that are due."""
        self._timer.cancel()
        self._send_due()
        while self._sent or self._tasks:
            await asyncio.sleep(0)

    def data_received(self, data: bytes) -> None:
        for _ in data:
            self._tasks.add(asyncio.create_task(self._answer(self._sent.popleft())))

    async def _answer(self, due_times: list[int]) -> None:
        for _ in range(STEPS - 1):  # starting the task was the first
            await asyncio.sleep(0)
        now = monotonic_ns()
        self.latencies += [(now - due) / MILLISECOND for due in due_times]
        self._tasks.discard(asyncio.current_task())

    def _on_timer(self) -> None:
        self._send_due()
        wait = max(self._due - monotonic_ns(), MILLISECOND)  # the hosts count in those
        self._timer = self._host.after_delay(wait / SECOND, self._on_timer)

    def _send_due(self) -> None:
        due_times, now = [], monotonic_ns()
        while self._due <= now:
            due_times.append(self._due)
            number = next(self._count)
            self._due = self._start + round((number + number * _GOLDEN_RATIO % 1) * INTERVAL)
        if due_times:
            self._sent.append(due_times)
            self._client.send(b"?")
