"""asyncio's transports on a loop of ours: their checkpoints, and whether any is still open.

Both hosts call protocols directly, not through `call_soon`, and `transport.get_protocol()`
has to remain the user's own object. So the object's methods are wrapped where they are.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from jsloop.host.handles import call_directly
from jsloop.host.pump import Pump
from jsloop.kernel import STOPS, Callback, Place, in_background, running

PROTOCOL_CALLBACKS = (
    "connection_made", "connection_lost", "data_received", "buffer_updated", "eof_received",
    "datagram_received", "error_received", "pause_writing", "resume_writing",
)  # fmt: skip

_READ_PIPES = ("ReadUnixTransport", "_UnixReadPipeTransport", "_ProactorReadPipeTransport")
# What a server may be bound to, to be reached under this name.
_LISTENING_ON: dict[str | None, tuple[str, ...]] = {
    "127.0.0.1": ("127.0.0.1", "0.0.0.0"),
    "::1": ("::1", "::"),
    "localhost": ("127.0.0.1", "0.0.0.0", "::1", "::"),
}


class Connections:
    def __init__(self, pump: Pump) -> None:
        self._pump = pump
        self._transports: dict[Any, Place | None] = {}
        self._processes: dict[Any, Place | None] = {}
        self._last_open: Any = None
        self._changes = 0
        self._subclasses: dict[type, type] = {}
        self.servers: weakref.WeakKeyDictionary[Any, Place] = weakref.WeakKeyDictionary()

    def watching(self, protocol_factory: Callable[[], Any], is_process: bool) -> Callable[[], Any]:
        return lambda: self.watch(protocol_factory(), is_process)

    def watch(self, protocol: Any, is_process: bool = False) -> Any:
        """Give each of a protocol's callbacks its checkpoint."""
        if getattr(getattr(protocol, "connection_lost", None), "guarded_by", None) is self:
            return protocol
        # A compiled class allows neither way. Its microtasks run before the next callback we see.
        with suppress(TypeError):
            if hasattr(protocol, "__dict__"):
                self._wrap_instance(protocol, is_process)
            else:
                protocol.__class__ = self._wrapped_class(type(protocol), is_process)
        return protocol

    def add(self, transport: Any, place: Place | None, is_process: bool) -> None:
        if not in_background.get():
            (self._processes if is_process else self._transports)[transport] = place
            self._note_change()

    def open(self) -> Iterator[tuple[str, Place | None]]:
        """The kind of each thing that is open, and where it was made."""
        for server, made_at in self.servers.items():
            if server.is_serving():
                yield "server", made_at
        for transport, place in self._transports.items():
            if self._is_open_and_watched(transport):
                yield "connection", place
        for process, place in self._processes.items():
            if _is_running(process):
                yield "subprocess", place

    def has_open(self) -> bool:
        """Asked whenever the loop falls quiet, so it starts with what was open the last time."""
        if self._last_open is not None and self._is_open_and_watched(self._last_open):
            return True
        self._last_open = next(filter(_is_open, self._transports), None)
        return next(self.open(), None) is not None

    def runs_subprocess(self) -> bool:
        return any(map(_is_running, self._processes))

    def close_exited_processes(self) -> bool:
        """Their unread pipes would complain once the loop is closed. True if there were any."""
        exited = [each for each in self._processes if each.get_returncode() is not None]
        for process in exited:
            process.close()
        return bool(exited)

    def serves(self, host: str | None, port: int | None) -> bool:
        """Whether a server of this loop listens at this address."""
        addresses = [(each, port) for each in _LISTENING_ON.get(host, (host,))]
        sockets = (each for server in self.servers for each in server.sockets or ())
        return any(each.getsockname()[:2] in addresses for each in sockets)

    def _is_open_and_watched(self, transport: Any) -> bool:
        if not _is_open(transport) or _is_paused_pipe(transport):
            return False
        # After `set_protocol`, this is how we get to hear of the connection's end.
        self.watch(transport.get_protocol())
        return True

    def _note_change(self) -> None:
        """Forget closed transports, rarely enough that each costs constant time."""
        self._changes += 1
        if 2 * self._changes >= len(self._transports) + len(self._processes):
            self._changes, self._last_open = 0, None
            self._transports = {it: at for it, at in self._transports.items() if _is_open(it)}
            self._processes = {it: at for it, at in self._processes.items() if not _is_over(it)}

    def _wrap_instance(self, protocol: Any, is_process: bool) -> None:
        attributes = vars(protocol)
        own = {name: attributes[name] for name in PROTOCOL_CALLBACKS if name in attributes}

        def unwrap() -> None:  # or the protocol would live on in a reference cycle
            for name, wrapper in wrappers.items():
                if attributes.get(name) is wrapper:
                    del attributes[name]
                    if name in own:
                        attributes[name] = own[name]
            wrappers.clear()

        wrappers = self._wrappers(protocol, unwrap, is_process)
        attributes.update(wrappers)

    def _wrapped_class(self, cls: type, is_process: bool) -> type:
        """A slotted object has no room for wrappers, so it gets a subclass of the same name."""
        if cls not in self._subclasses:
            names = {"__module__": cls.__module__, "__qualname__": cls.__qualname__}
            namespace = {"__slots__": (), **names, **self._wrappers(cls, lambda: None, is_process)}
            self._subclasses[cls] = type(cls)(cls.__name__, (cls,), namespace)
        return self._subclasses[cls]

    def _wrappers(
        self, owner: Any, on_lost: Callable[[], None], is_process: bool
    ) -> dict[str, Callback]:
        methods = {
            name: getattr(owner, name) for name in PROTOCOL_CALLBACKS if hasattr(owner, name)
        }
        made, lost = methods.get("connection_made"), methods.get("connection_lost")

        def connection_made(*args: Any) -> Any:
            self.add(args[-1], None, is_process)
            return made and made(*args)

        def connection_lost(*args: Any) -> Any:
            self._note_change()
            on_lost()
            return lost and lost(*args)

        methods.update(connection_made=connection_made, connection_lost=connection_lost)
        return {name: self._guard(method) for name, method in methods.items()}

    def _guard(self, method: Callback) -> Callback:
        pump = self._pump

        def guarded(*args: Any) -> Any:
            if running.scheduler is not None or not pump.loop.is_running():
                return method(*args)  # inside another callback, whose checkpoint will do
            try:
                return call_directly(pump, "protocol", method, args)
            except STOPS as stop:
                # uvloop would take it for the connection's fault, log it, and carry on.
                pump.loop.call_soon(_raise, stop)

        guarded.guarded_by = self  # type: ignore[attr-defined]
        return guarded


def _raise(error: BaseException) -> None:
    raise error


def _is_running(process: Any) -> bool:
    return process.get_returncode() is None or any(it.is_reading() for it in _open_pipes(process))


def _is_over(process: Any) -> bool:
    return process.get_returncode() is not None and not _open_pipes(process)


def _open_pipes(process: Any) -> list[Any]:
    """They may outlast the process. uvloop calls it closed all the same."""
    pipes = map(process.get_pipe_transport, (1, 2))
    return [pipe for pipe in pipes if pipe is not None and not pipe.is_closing()]


def _is_paused_pipe(transport: Any) -> bool:
    """A loop stops reading a pipe whose data the program does not take."""
    return type(transport).__name__ in _READ_PIPES and not transport.is_reading()


def _is_open(transport: Any) -> bool:
    try:
        return not transport.is_closing() or transport.get_write_buffer_size() > 0
    except (AttributeError, NotImplementedError):
        return False  # a read pipe has no buffer, and a closed TLS transport no longer has
