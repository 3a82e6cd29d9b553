"""One end of a socket pair that carries items in order, and never makes its sender wait.

An item is `bytes`, or an object of jsloop's own, which may hold descriptors. A frame is a signed
length and that many bytes; a negative length marks a pickled object. Descriptors arrive no later
than the end of their frame, and in the order in which the pickles ask for them.

An item goes into the socket at once. What does not fit, and the tail of a rapid burst, is sent by
a thread, so that it leaves even while the sender computes.
"""

from __future__ import annotations

import errno
import functools
import io
import pickle
import select
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import Context
from itertools import islice
from time import perf_counter
from typing import Any, Protocol

from jsloop.core.holds import in_background
from jsloop.core.scheduler import Scheduler
from jsloop.core.shutdown import at_shutdown
from jsloop.workers.descriptors import MOST_PER_SEND, Descriptor, receive_with, send_with
from jsloop.workers.parcels import PROTOCOL

READ_SIZE = 120 * 1024  # just below where malloc turns to the system for each buffer
SOCKET_SIZE = 1024 * 1024  # a wish, which the system trims
BURST = 512  # items in quick succession, after which they share system calls
BURST_GAP = 10e-6  # seconds between items that count as quick
BURST_END = 0.005  # seconds of silence
BATCH_SIZE = 16 * 1024
LINGER = 0.001  # seconds that the tail of a burst waits for more

_LENGTH = struct.Struct("<q")
_HEADER = _LENGTH.size
_TRY_LATER = (errno.EAGAIN, errno.ENOBUFS, errno.EMSGSIZE, errno.ETOOMANYREFS)

backlogged: set[Wire] = set()  # those whose thread is running


class Receiver(Protocol):
    def receive(self, items: list[Any], is_polling: bool) -> None:
        """`is_polling` says that the loop's poll found them, so no callback is under way."""

    def hang_up(self) -> None:
        """Nothing more will come."""


class Wire:
    def __init__(
        self,
        end: socket.socket | Descriptor,
        unread: bytes = b"",
        descriptors_in: Iterable[Descriptor] = (),
        unsent: bytes = b"",
        descriptors_out: Iterable[Descriptor] = (),
    ) -> None:
        self._socket = socket.socket(fileno=end.detach())
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SOCKET_SIZE)
        self._unread = bytearray(unread)
        self._descriptors_in = deque(descriptors_in)
        self._unsent = bytearray(unsent)
        self._descriptors_out = deque(descriptors_out)
        self._lock = threading.RLock()  # a finaliser or a signal handler may print
        self._is_writing = False
        self._is_closed = False
        self._streak = 0
        self._last_put = 0.0
        self._scheduler: Scheduler | None = None
        self._receiver: Receiver | None = None
        self.has_ended = False
        if unsent:
            self._start_thread()

    def put(self, item: object) -> None:
        """Send an item, from any thread."""
        descriptors: list[Descriptor] | None = None
        if type(item) is bytes:
            frame = _LENGTH.pack(len(item)) + item
        else:
            frame, descriptors = _frame_object(item)
        with self._lock:
            if self._is_closed:
                return
            if descriptors:
                self._descriptors_out += descriptors
            unsent = self._unsent
            unsent += frame
            now = perf_counter()
            if (gap := now - self._last_put) < BURST_GAP:
                self._streak += 1
                is_due = self._streak < BURST or len(unsent) % BATCH_SIZE < len(frame)
            else:  # a hiccup, such as a garbage collection, does not end a long burst
                self._streak = max(min(self._streak, 2 * BURST) - 4, 0) if gap < BURST_END else 0
                is_due = True
            if is_due:
                self._write()
                now = perf_counter()
            if unsent and self not in backlogged:
                self._start_thread()
                now = perf_counter()
            self._last_put = now

    def put_all(self, items: Iterable[object]) -> None:
        """Send several items with one system call."""
        with self._lock:
            for item in items:
                if type(item) is bytes:
                    self._unsent += _LENGTH.pack(len(item)) + item
                else:
                    frame, descriptors = _frame_object(item)
                    self._descriptors_out += descriptors
                    self._unsent += frame
            self._write()
            if self._unsent and self not in backlogged:
                self._start_thread()

    def flush(self) -> bool:
        """Wait until the system has everything. False if this call interrupted a write."""
        while self._unsent:
            with self._lock:
                if self._is_writing:
                    return False
                self._write()
            if self._descriptors_out:  # no event tells when fewer of them are in flight
                time.sleep(LINGER)
            elif self._unsent:
                self._wait_for(select.POLLOUT)
        return True

    def listen(self, scheduler: Scheduler, receiver: Receiver, stays_open: bool = False) -> None:
        """Read on this loop. Unless it `stays_open`, the wire is closed with the loop."""
        self.stop_listening()
        self._scheduler, self._receiver = scheduler, receiver
        on_shutdown = self.stop_listening if stays_open else self.close
        watch(scheduler, self._socket, functools.partial(self.read, True), on_shutdown)

    def stop_listening(self) -> None:
        if self._scheduler is not None:
            unwatch(self._scheduler, self._socket)
        self._scheduler = self._receiver = None

    def catch_up(self) -> None:
        """Hand over all that a process sent before it ended."""
        while self.read():
            pass

    def wait_for_items(self) -> list[Any]:
        """For a process that has no loop yet. Empty if the other end has gone."""
        while not self.has_ended:
            if items := self._read():
                return items
            self._wait_for(select.POLLIN)
        return []

    def close(self) -> None:
        """What has been put is still sent."""
        self.stop_listening()
        with self._lock:
            self._is_closed = True
            if self not in backlogged:
                self._socket.close()

    def __del__(self) -> None:
        self._socket.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Move to another process, in the middle of a frame if need be."""
        self.stop_listening()
        with self._lock:
            end = Descriptor(self._socket.dup().detach())
            state = (bytes(self._unread), list(self._descriptors_in), bytes(self._unsent))
            descriptors_out = list(self._descriptors_out)
            self._drop_unsent()
            self.close()
        return Wire, (end, *state, descriptors_out)

    def read(self, is_polling: bool = False) -> bool:
        """Hand over what one read brings. False if there was nothing to read."""
        receiver = self._receiver
        if receiver is None:
            return False
        try:
            items = self._read()
        except OSError:
            self.stop_listening()
            receiver.hang_up()
            raise
        if items:
            if len(items) < BURST:
                self._streak = 0  # in a conversation, each answer is being waited for
            receiver.receive(items, is_polling)
        elif self.has_ended:
            self.stop_listening()
            receiver.hang_up()
        return items is not None

    def _read(self) -> list[Any] | None:
        """The items that one read completes, or None if there was nothing to read."""
        try:
            data, descriptors = receive_with(self._socket, READ_SIZE)
        except BlockingIOError:
            return None
        except ConnectionError:  # the other end died with items unread
            data, descriptors = b"", []
        if not data:
            self.has_ended = True
            return None
        if descriptors:
            self._descriptors_in += descriptors
        if unread := self._unread:
            unread += data
            if len(unread) < _HEADER or len(unread) - _HEADER < abs(_LENGTH.unpack_from(unread)[0]):
                return []
            data = bytes(unread)
            unread.clear()
        items = []
        start, size, length_at = 0, len(data), _LENGTH.unpack_from
        while (body := start + _HEADER) <= size:
            (length,) = length_at(data, start)
            if (end := body + abs(length)) > size:
                break
            start = end
            items.append(data[body:end] if length > 0 else self._load(data[body:end]))
        if start < size:
            unread += data[start:]
        return items

    def _load(self, body: bytes) -> Any:
        unpickler = _Unpickler(io.BytesIO(body))
        unpickler.descriptors = self._descriptors_in
        return unpickler.load()

    def _write(self) -> None:
        if self._is_writing:
            return
        self._is_writing = True
        unsent, waiting = self._unsent, self._descriptors_out
        try:
            while waiting:
                numbers = [each.number for each in islice(waiting, MOST_PER_SEND)]
                del unsent[: send_with(self._socket, unsent[:1], numbers)]
                for _ in numbers:
                    waiting.popleft()
            if unsent:
                del unsent[: self._socket.send(unsent)]
        except OSError as error:
            if error.errno not in _TRY_LATER:
                self._drop_unsent()  # the other end has gone, which reading will show
        finally:
            self._is_writing = False

    def _drop_unsent(self) -> None:
        self._unsent.clear()
        self._descriptors_out.clear()

    def _wait_for(self, event: int) -> None:
        poll = select.poll()
        poll.register(max(self._socket.fileno(), 0), event)
        poll.poll(50)

    def _start_thread(self) -> None:
        backlogged.add(self)
        threading.Thread(target=self._send_backlog, name="jsloop-sender", daemon=True).start()

    def _send_backlog(self) -> None:
        while True:
            time.sleep(LINGER)
            if perf_counter() - self._last_put < LINGER:
                continue  # `put` is still writing for itself, and the two would fight for the lock
            with self._lock:
                self._write()
                if not self._unsent:
                    backlogged.discard(self)
                    if self._is_closed:
                        self._socket.close()
                    return
            self._wait_for(select.POLLOUT)


def _frame_object(item: object) -> tuple[bytes, list[Descriptor]]:
    file = io.BytesIO()
    pickler = _Pickler(file, PROTOCOL)
    pickler.descriptors = []
    pickler.dump(item)
    return _LENGTH.pack(-file.tell()) + file.getvalue(), pickler.descriptors


class _Pickler(pickle.Pickler):
    descriptors: list[Descriptor]

    def persistent_id(self, value: object) -> int | None:
        if type(value) is not Descriptor:
            return None
        self.descriptors.append(value)
        return 0


class _Unpickler(pickle.Unpickler):
    descriptors: deque[Descriptor]

    def persistent_load(self, _: object) -> Descriptor:
        return self.descriptors.popleft()


def watch(
    scheduler: Scheduler,
    sock: socket.socket,
    on_readable: Callable[[], object],
    on_shutdown: Callable[[], object],
) -> None:
    """Read a socket on the loop, without keeping the program alive by that."""
    context = Context()
    context.run(in_background.set, True)
    context.run(scheduler.loop.add_reader, sock.fileno(), on_readable)
    scheduler.service(_watched)[sock] = on_shutdown


def unwatch(scheduler: Scheduler, sock: socket.socket) -> None:
    if scheduler.service(_watched).pop(sock, None) and not scheduler.loop.is_closed():
        scheduler.loop.remove_reader(sock.fileno())


def _watched(scheduler: Scheduler) -> dict[socket.socket, Callable[[], object]]:
    watched: dict[socket.socket, Callable[[], object]] = {}

    def close_all() -> None:
        while watched:
            next(iter(watched.values()))()

    async def on_shutdown() -> None:
        close_all()

    scheduler.closers.append(close_all)
    at_shutdown(scheduler, on_shutdown)
    return watched
