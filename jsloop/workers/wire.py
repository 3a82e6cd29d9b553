"""One end of a connection that carries items in order, and never makes its sender wait.

An item is `bytes`, or an object of jsloop's own, which may hold descriptors. It is in shared memory
by the time `put` returns. The system's link beside that memory wakes the reader, carries the
descriptors, and tells when the other end has gone.

A frame is a length, a tag and that many bytes. A negative length marks a pickled object. An item
whose tag is not 0 arrives as a `(tag, item)` pair.
"""

import io
import os
import pickle
import struct
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from jsloop.kernel import Scheduler, monotonic
from jsloop.workers import system
from jsloop.workers.descriptors import Descriptor, nameless_file
from jsloop.workers.duplex import BLOCK, CLAIMED, LENT, WANTS_SIGNAL, WRITTEN, Duplex
from jsloop.workers.parcels import PROTOCOL, Parcel, lost
from jsloop.workers.watching import unwatch, watch

LINGER = 0.0002  # seconds
# Unclaimed loans from which a large message goes as bytes. The system holds more than this, but
# one that had to wait in the sender would be lost if that died.
MOST_LOANS = 32

_CAN_LINGER = (os.cpu_count() or 1) > 1
_HEADER = struct.Struct("<qq")
_wires: weakref.WeakSet[Wire] = weakref.WeakSet()


class Receiver(Protocol):
    def receive(self, items: list[Any], is_polling: bool) -> None:
        """`is_polling` says that the loop's poll found them, so no callback is under way."""

    def hang_up(self) -> None:
        """Nothing more will come."""


class FarEnd(NamedTuple):
    """The other end of a new wire, for another process to open."""

    link: Descriptor
    file: Descriptor

    def open(self) -> Wire:
        return Wire(system.Link(self.link), Duplex(self.file, 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, tuple(self)


def _open(link: Descriptor, file: Descriptor) -> Wire:
    return FarEnd(link, file).open()


def new_wire() -> tuple[Wire, FarEnd]:
    near, far = system.link_ends()
    file = nameless_file()
    duplex = Duplex(file, 0)
    duplex.ours[WANTS_SIGNAL] = duplex.theirs[WANTS_SIGNAL] = 1
    return Wire(system.Link(near), duplex), FarEnd(far, file)


class _Pickled(NamedTuple):
    """An object as it was framed. It cannot be loaded until its descriptors have come."""

    tag: int
    body: bytes


class Wire:
    def __init__(
        self, link: system.Link, duplex: Duplex, partial: bytes = b"", held: Iterable[Any] = ()
    ) -> None:
        self._link = link
        self.duplex = duplex
        self._partial = bytearray(partial)  # the start of a frame
        self._held = deque(held)  # an object that lacks its descriptors, and what came after it
        self._lending = threading.RLock()
        self._scheduler: Scheduler | None = None
        self._receiver: Receiver | None = None
        self._heard_at = 0.0
        self._is_quick = False
        self._is_closed = False
        self.is_inherited = False  # by a fork, which must leave it to the original
        self.has_ended = False
        _wires.add(self)

    def put(self, item: object, tag: int = 0) -> None:
        """Send an item, from any thread."""
        if self._is_closed:
            if self.is_inherited:
                raise RuntimeError("a fork cannot post to the ports and workers of its original")
        elif type(item) is not bytes:
            self._put_object(item, tag)
        elif self.duplex.write(_HEADER.pack(len(item), tag) + item):
            self._link.signal()

    def wait_for_reader(self, backlog: int) -> None:
        """Block until no more than so many bytes are unread."""
        while not self._is_closed and self.duplex.unread_by_peer() > backlog:
            time.sleep(0.001)

    def listen(self, scheduler: Scheduler, receiver: Receiver, stays_open: bool = False) -> None:
        """Read on this loop. Unless it `stays_open`, the wire is closed with the loop."""
        self.stop_listening()
        self._scheduler, self._receiver = scheduler, receiver
        on_shutdown = self.stop_listening if stays_open else self.close
        watch(scheduler, self._link, self._on_signal, on_shutdown)

    def stop_listening(self) -> None:
        if self._scheduler is not None:
            unwatch(self._scheduler, self._link)
        self._scheduler = self._receiver = None

    def finish(self) -> None:
        """The other end's process is dead, so hand over all that it sent."""
        while self._receiver is not None and not self.has_ended and self._link.wait(0):
            self.read()
        self.has_ended = True  # even if a fork of that process still holds the link
        while self._receiver is not None:
            self.read()

    def wait_for_items(self) -> list[Any]:
        """For a process that has no loop yet. Empty if the other end has gone."""
        while not (items := self._read()) and not self.has_ended:
            self._link.wait(None)
        return items

    def close(self) -> None:
        """What has been put still arrives."""
        self.stop_listening()
        if not self._is_closed:
            self._is_closed = True
            self._link.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Move to another process, in the middle of a frame if need be."""
        state = (self._link.duplicate(), self.duplex, bytes(self._partial), self._held)
        self.close()
        return Wire, state

    def read(self, is_polling: bool = False) -> None:
        """Hand over what one read brings."""
        receiver = self._receiver
        if receiver is None:
            return
        if items := self._read():
            receiver.receive(items, is_polling)
        elif self.has_ended:
            self.stop_listening()
            receiver.hang_up()

    def _on_signal(self) -> None:
        """A signal that is left unread brings the loop back, without the cost of a sleep.

        So in a quick exchange it stays until the other end has been silent for a moment.
        """
        now = monotonic()
        if count := self.duplex.unread():
            self._is_quick = now - self._heard_at < LINGER and _CAN_LINGER
            self._heard_at = now
        is_lingering = self._is_quick and now - self._heard_at < LINGER
        if self._held or not (is_lingering or count > BLOCK):
            self.read(True)
        elif count and (items := self._split(self.duplex.read(min(count, BLOCK)))):
            assert self._receiver is not None
            self._receiver.receive(items, True)

    def _read(self) -> list[Any]:
        """Take the signal, ask for the next one, and only then take what has been written."""
        if not self._link.take_signal():
            self.has_ended = True
        self.duplex.exchange(WANTS_SIGNAL, 1, WRITTEN)
        return self._split(self.duplex.read(self.duplex.unread()))

    def _split(self, data: bytes) -> list[Any]:
        if partial := self._partial:
            partial += data
            length = int.from_bytes(partial[:8], "little", signed=True)
            if len(partial) < _HEADER.size + abs(length):
                return []
            data = bytes(partial)
            partial.clear()
        items: list[Any] = []
        has_objects = False
        start, size, header_at, header_size = 0, len(data), _HEADER.unpack_from, _HEADER.size
        while (body := start + header_size) <= size:
            length, tag = header_at(data, start)
            if (end := body + abs(length)) > size:
                break
            start = end
            if length < 0:
                items.append(_Pickled(tag, data[body:end]))
                has_objects = True
            else:
                items.append((tag, data[body:end]) if tag else data[body:end])
        if start < size:
            self._partial += data[start:]
        if not (has_objects or self._held):
            return items
        self._held += items
        return list(self._load_held())

    def _put_object(self, item: object, tag: int) -> None:
        file, duplex = io.BytesIO(), self.duplex
        if type(item) is Parcel and duplex.ours[LENT] - duplex.theirs[CLAIMED] >= MOST_LOANS:
            item = item.inline()
        pickler = _Pickler(file, PROTOCOL)
        pickler.descriptors = {}
        pickler.dump(item)
        with self._lending:  # loans are claimed in the order of their numbers
            loan = None
            if descriptors := list(pickler.descriptors):
                duplex.ours[LENT] = number = duplex.ours[LENT] + 1
                is_claimed = lambda: duplex.theirs[CLAIMED] >= number  # noqa: E731
                loan = number, self._link.lend(number, descriptors, is_claimed)
            head = pickle.dumps(loan)
            header = _HEADER.pack(-len(head) - file.tell(), tag)
            if duplex.write(b"".join([header, head, file.getbuffer()])):
                self._link.signal()

    def _load_held(self) -> Iterator[Any]:
        held = self._held
        while held:
            item = held[0]
            if type(item) is _Pickled:
                try:
                    loaded = self._load(item.body)
                except Exception as error:  # it takes the object's place, so no other is shifted
                    loaded = lost(f"a message was lost on its way: {error}")
                if loaded is None:
                    return
                item = (item.tag, loaded) if item.tag else loaded
            held.popleft()
            yield item

    def _load(self, body: bytes) -> Any:
        """None if its descriptors are still to come."""
        file = io.BytesIO(body)
        loan = pickle.load(file)
        unpickler = _Unpickler(file)
        if loan is not None:
            number, receipt = loan
            if not self._link.can_claim(number, receipt):
                if self.has_ended:
                    raise OSError("its sender ended while hundreds of descriptors were under way")
                return None
            self.duplex.ours[CLAIMED] = number
            unpickler.descriptors = self._link.claim(number, receipt)
        return unpickler.load()


class _Pickler(pickle.Pickler):
    descriptors: dict[Descriptor, int]

    def persistent_id(self, value: object) -> int | None:
        if type(value) is not Descriptor:
            return None
        return self.descriptors.setdefault(value, len(self.descriptors))


class _Unpickler(pickle.Unpickler):
    descriptors: list[Descriptor]

    def persistent_load(self, index: int) -> Descriptor:
        return self.descriptors[index]


def _leave_to_the_original() -> None:
    for wire in _wires:
        wire.is_inherited = wire._is_closed = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_original)
