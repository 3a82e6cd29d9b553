"""`BroadcastChannel`: messages for all channels of one name, in any of a program's processes.

The processes form a tree. Each passes a broadcast on to its parent and its workers, except to the
one that it came from. A worker gets none until it has a channel or a worker of its own, which it
tells its parent through their shared memory, so that no later message can overtake the news.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn, Self

from jsloop.host import scheduler_if_any
from jsloop.kernel import monotonic_ns
from jsloop.workers.clone import pack
from jsloop.workers.duplex import WANTS_BROADCASTS
from jsloop.workers.endpoint import Endpoint, Notice
from jsloop.workers.parcels import DataCloneError, Packed
from jsloop.workers.watching import endings
from jsloop.workers.wire import Wire


class Broadcast(NamedTuple):
    name: str
    packed: Packed
    posted_at: int  # on the real clock, which all processes share


class Network:
    """One process's channels, and its links to other processes."""

    def __init__(self) -> None:
        self.parent: Wire | None = None
        self._links: dict[Wire, Callable[[Notice], object]] = {}
        self._channels: dict[str, dict[BroadcastChannel, None]] = {}
        self._lock = threading.RLock()  # each thread may have a loop with channels

    def link_to_worker(self, wire: Wire, send: Callable[[Notice], object]) -> None:
        self._links[wire] = send
        self._ask_parent()

    def unlink(self, wire: Wire) -> None:
        self._links.pop(wire, None)

    def join(self, channel: BroadcastChannel) -> None:
        with self._lock:
            self._channels.setdefault(channel.name, {})[channel] = None
        self._ask_parent()

    def leave(self, channel: BroadcastChannel) -> None:
        with self._lock:
            channels = self._channels.get(channel.name, {})
            channels.pop(channel, None)
            if not channels:
                self._channels.pop(channel.name, None)

    def spread(self, broadcast: Broadcast, source: BroadcastChannel | Wire) -> None:
        """One from a wire is delivered now, so that it is ahead of what was sent after it."""
        notice = Notice("broadcast", broadcast)
        if self.parent is not None and self.parent is not source:
            self.parent.put(notice)
        for wire, send in self._links.copy().items():
            if wire is not source and wire.duplex.theirs[WANTS_BROADCASTS]:
                send(notice)
        for channel in list(self._channels.get(broadcast.name, ())):
            if channel is not source and channel._opened_at <= broadcast.posted_at:
                channel._take(broadcast.packed, at_once=isinstance(source, Wire))

    def _ask_parent(self) -> None:
        if self.parent is not None:
            self.parent.duplex.ours[WANTS_BROADCASTS] = 1


network = Network()
if hasattr(os, "register_at_fork"):  # a fork is a program of its own
    os.register_at_fork(after_in_child=network.__init__)  # type: ignore[misc]


class BroadcastChannel(Endpoint):
    """What is posted to it arrives at every other channel of the same name that is open."""

    _is_remote = False  # all that has arrived is delivered in one batch

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a BroadcastChannel's name must be text, not {type(name).__name__}")
        super().__init__(deque())
        self.name = name
        self._opened_at = monotonic_ns()
        # A page never closes its channels, so there only a worker that listens is kept alive.
        self._is_referenced = self._in_node
        self._waits_for_parent = network.parent is not None
        self._update_hold()
        endings(self._scheduler)[self] = self._leave
        network.join(self)

    def post_message(self, value: Any = None, transfer: Iterable[object] = ()) -> None:
        """Send a snapshot of `value` to the other channels."""
        if not self._can_post:
            raise RuntimeError(f"the BroadcastChannel {self.name!r} is closed")
        if transfer:
            raise DataCloneError("a broadcast has many receivers, so nothing can be transferred")
        network.spread(Broadcast(self.name, pack(value), monotonic_ns()), self)

    def close(self) -> None:
        """Stop sending and receiving. What this channel has posted still arrives."""
        self._leave()
        self._end()

    def unref(self) -> Self:
        """Let the program end while this is still open, whatever listens to it."""
        self._waits_for_parent = False
        return super().unref()

    def drain(self) -> NoReturn:
        raise TypeError("a BroadcastChannel has no back-pressure; use a MessageChannel")

    def __repr__(self) -> str:
        return f"<BroadcastChannel {self.name!r} {'open' if self._can_post else 'closed'}>"

    def _leave(self) -> None:
        network.leave(self)
        endings(self._scheduler).pop(self, None)
        self._can_post = self._can_receive = False
        self._inbox.clear()

    def _label(self) -> str:
        return self.name

    def _keeps_alive(self) -> bool:
        is_listening = self._has_listener or self._waiting > 0
        return self._is_referenced or (is_listening and self._waits_for_parent)

    def _on_last_listener_gone(self) -> None:
        """Unlike a port, it stays referenced."""

    def _take(self, packed: Packed, at_once: bool) -> None:
        if not self._can_receive:  # a listener of an older channel has just closed it
            return
        self._inbox.append(packed)
        if at_once and scheduler_if_any() is self._scheduler:
            self._deliver(len(self._inbox))
        elif self._in_node:
            self._wake()
        else:  # Chromium goes message by message, where Node goes channel by channel
            self._scheduled += 1
            self._scheduler.call_from_any_thread(self._post_task)

    def _can_deliver(self) -> bool:
        """Messages wait only for an `async for`, or a channel that only posts would fill up."""
        return super()._can_deliver() or (bool(self._inbox) and not self._iterators)

    def _on_message(self, packed: Packed) -> None:
        if self._has_listener or self._iterators:
            super()._on_message(packed)
