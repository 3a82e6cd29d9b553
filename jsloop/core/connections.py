"""asyncio's transports on a loop of ours: their checkpoints, and whether any is still open.

Both hosts call protocols directly, not through `call_soon`, and `transport.get_protocol()`
has to remain the user's own object. So the object's methods are wrapped where they are.
"""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from jsloop.core.callbacks import Callback
from jsloop.core.errors import STOPS
from jsloop.core.holds import Resource, in_background
from jsloop.core.origins import Place
from jsloop.core.scheduler import Scheduler, running

PROTOCOL_CALLBACKS = (
    "connection_made", "connection_lost", "data_received", "buffer_updated", "eof_received",
    "datagram_received", "error_received", "pause_writing", "resume_writing",
)  # fmt: skip


class Connections:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._transports: dict[Any, Place | None] = {}
        self._processes: list[Any] = []
        self._changes = 0
        self._subclasses: dict[type, type] = {}
        self.servers: weakref.WeakKeyDictionary[Any, Place] = weakref.WeakKeyDictionary()

    def watching(self, protocol_factory: Callable[[], Any]) -> Callable[[], Any]:
        return lambda: self.watch(protocol_factory())

    def watch(self, protocol: Any) -> Any:
        """Give each of a protocol's callbacks its checkpoint."""
        if getattr(getattr(protocol, "connection_lost", None), "guarded_by", None) is self:
            return protocol
        # A compiled class allows neither way. Its microtasks run before the next callback we see.
        with suppress(TypeError):
            if hasattr(protocol, "__dict__"):
                self._wrap_instance(protocol)
            else:
                protocol.__class__ = self._wrapped_class(type(protocol))
        return protocol

    def add(self, transport: Any, place: Place | None) -> None:
        if not in_background.get():
            if _is_process(transport) and transport not in self._transports:
                self._processes.append(transport)
            self._transports[transport] = place
            self._note_change()

    def open(self) -> Iterator[Resource]:
        for server, made_at in self.servers.items():
            if server.is_serving():
                yield Resource("server", "", made_at)
        for transport, place in self._transports.items():
            if _is_open(transport):
                # After `set_protocol`, this is how we get to hear of the connection's end.
                self.watch(transport.get_protocol())
                yield Resource("subprocess" if _is_process(transport) else "connection", "", place)

    def runs_subprocess(self) -> bool:
        """Virtual time asks before each step, so this does not go through every connection."""
        return any(map(_is_open, self._processes))

    def _note_change(self) -> None:
        """Forget closed transports, rarely enough that each costs constant time."""
        self._changes += 1
        if 2 * self._changes >= len(self._transports):
            self._changes = 0
            self._transports = {t: place for t, place in self._transports.items() if _is_open(t)}
            self._processes = list(filter(_is_open, self._processes))

    def _wrap_instance(self, protocol: Any) -> None:
        attributes = vars(protocol)
        own = {name: attributes[name] for name in PROTOCOL_CALLBACKS if name in attributes}

        def unwrap() -> None:  # or the protocol would live on in a reference cycle
            for name, wrapper in wrappers.items():
                if attributes.get(name) is wrapper:
                    del attributes[name]
                    if name in own:
                        attributes[name] = own[name]
            wrappers.clear()

        wrappers = self._wrappers(protocol, unwrap)
        attributes.update(wrappers)

    def _wrapped_class(self, cls: type) -> type:
        """A slotted object has no room for wrappers, so it gets a subclass of the same name."""
        if cls not in self._subclasses:
            names = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
            namespace = {"__slots__": (), **names, **self._wrappers(cls, lambda: None)}
            self._subclasses[cls] = type(cls)(cls.__name__, (cls,), namespace)
        return self._subclasses[cls]

    def _wrappers(self, owner: Any, on_lost: Callable[[], None]) -> dict[str, Callback]:
        methods = {
            name: getattr(owner, name) for name in PROTOCOL_CALLBACKS if hasattr(owner, name)
        }
        made, lost = methods.get("connection_made"), methods.get("connection_lost")

        def connection_made(*args: Any) -> Any:
            self.add(args[-1], None)
            return made and made(*args)

        def connection_lost(*args: Any) -> Any:
            self._note_change()
            on_lost()
            return lost and lost(*args)

        methods.update(connection_made=connection_made, connection_lost=connection_lost)
        return {name: self._guard(method) for name, method in methods.items()}

    def _guard(self, method: Callback) -> Callback:
        scheduler = self._scheduler

        def guarded(*args: Any) -> Any:
            if running.scheduler is not None or not scheduler.loop.is_running():
                return method(*args)  # inside another callback, whose checkpoint will do
            try:
                return scheduler.enter(None, method, args)
            except STOPS as stop:
                # uvloop would take it for the connection's fault, log it, and carry on.
                scheduler.loop.call_soon(_raise, stop)

        guarded.guarded_by = self  # type: ignore[attr-defined]
        return guarded


def _raise(error: BaseException) -> None:
    raise error


def _is_process(transport: asyncio.BaseTransport) -> bool:
    return hasattr(transport, "get_returncode")


def _is_open(transport: Any) -> bool:
    if _is_process(transport):
        if transport.get_returncode() is None:
            return True
        pipes = () if transport.is_closing() else map(transport.get_pipe_transport, (1, 2))
        return any(pipe is not None and not pipe.is_closing() for pipe in pipes)
    try:
        return not transport.is_closing() or transport.get_write_buffer_size() > 0
    except (AttributeError, NotImplementedError):
        return False  # a read pipe has no buffer, and a closed TLS transport no longer has
