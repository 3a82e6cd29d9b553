"""Our event loops: a subclass of the host whose every callback ends in a checkpoint.

`call_soon` stays in the host's own queue, so asyncio's callbacks keep asyncio's order.
Timers move to the scheduler, which gives them fair ties and lets a virtual clock drive them.
"""

from __future__ import annotations

import asyncio
import functools
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from jsloop.core.batches import Batches, Soon
from jsloop.core.callbacks import Callback
from jsloop.core.clock import LONGEST_DELAY_MS, SECOND, Clock
from jsloop.core.connections import Connections
from jsloop.core.errors import Halt
from jsloop.core.holds import Hold, Resource, in_background
from jsloop.core.interrupts import interruptible_checkpoints
from jsloop.core.modes import Mode, ModeName, find_mode
from jsloop.core.origins import RunContext, calling_place, users_frame
from jsloop.core.scheduler import Host, Scheduler
from jsloop.core.timers import Deadline

Backend: TypeAlias = Literal["uvloop", "asyncio"]

LONGEST_DELAY = LONGEST_DELAY_MS / 1000

if TYPE_CHECKING:
    _AnyLoop: Any
else:
    _AnyLoop = asyncio.AbstractEventLoop


def new_event_loop(
    mode: ModeName = "node", backend: Backend | None = None, clock: Clock | None = None
) -> asyncio.AbstractEventLoop:
    """A real asyncio loop with JavaScript's scheduling, for any program that takes a loop."""
    if not (clock is None or isinstance(clock, Clock)):
        raise TypeError(f"clock must be a VirtualClock(), not {clock!r}")
    if clock is not None and clock.is_in_use():
        raise ValueError("this clock already drives a loop that is open; give each loop its own")
    loop: asyncio.AbstractEventLoop = loop_class(backend)(find_mode(mode), clock or Clock())
    return loop


@functools.cache
def loop_class(backend: str | None) -> type:
    if backend is None:
        return loop_class("uvloop" if importlib.util.find_spec("uvloop") else "asyncio")
    if backend == "uvloop":
        import uvloop

        return type("Loop", (JsLoop, uvloop.Loop), {"backend": backend})
    if backend == "asyncio":
        standard = getattr(asyncio, "ProactorEventLoop", asyncio.SelectorEventLoop)  # on Windows
        return type("Loop", (JsLoop, standard), {"backend": backend})
    raise ValueError(f"backend must be 'uvloop' or 'asyncio', not {backend!r}")


class OurHost(Host):
    """The host's own methods, which `JsLoop` overrides."""

    batches: Batches
    connections: Connections

    def __init__(self, loop: JsLoop) -> None:
        super().__init__(loop)
        self.watches_io = False  # until the first socket, pipe or reader
        self._is_uvloop = loop.backend == "uvloop"
        self._bare = cast(Any, super(JsLoop, loop))
        self.call_soon = self._bare.call_soon

    def open_resources(self) -> Iterator[Resource]:
        return self.connections.open()

    def runs_subprocess(self) -> bool:
        return self.connections.runs_subprocess()

    def start_io(self) -> None:
        self.watches_io = True
        self.batches.seal()

    def after_poll(self, callback: Callback) -> object:
        self.batches.seal()
        if self.watches_io and not self._is_uvloop:
            # The standard loop runs ready callbacks ahead of the I/O it has just found.
            return self._bare.call_at(-1, callback, context=self.context)
        return self.call_soon(callback, context=self.context)

    def after_delay(self, seconds: float, callback: Callback) -> Any:
        if self._is_uvloop:
            return self._bare.call_later(seconds, callback, context=self.context)
        return self._bare.call_at(self.loop.time() + seconds, callback, context=self.context)


def _connecting(name: str) -> Callback:
    async def connect(self: JsLoop, protocol_factory: Any, *args: Any, **kwargs: Any) -> Any:
        self._host.start_io()
        connections, place = self._host.connections, calling_place()
        with Hold(self.jsloop_scheduler, name, in_flight=True):
            method = getattr(super(JsLoop, self), name)
            made = await method(connections.watching(protocol_factory), *args, **kwargs)
        if isinstance(made, tuple):
            connections.add(made[0], place)
        elif not in_background.get():
            connections.servers[made] = place
        return made

    return functools.wraps(getattr(asyncio.AbstractEventLoop, name))(connect)


def _using_io(name: str, in_flight: bool = False) -> Callback:
    async def use(self: JsLoop, *args: Any, **kwargs: Any) -> Any:
        self._host.start_io()
        operation = getattr(super(JsLoop, self), name)(*args, **kwargs)
        if not in_flight:
            return await operation
        with Hold(self.jsloop_scheduler, name, in_flight=True):
            return await operation

    return functools.wraps(getattr(asyncio.AbstractEventLoop, name))(use)


class JsLoop(_AnyLoop):  # type: ignore[misc]
    """What both backends' loops add to their host."""

    backend: Backend

    def __init__(self, mode: Mode, clock: Clock) -> None:
        self._host = host = OurHost(self)
        self._is_debugging = False
        self._watched: dict[tuple[str, int], Hold] = {}
        self.jsloop_scheduler = scheduler = Scheduler(host, mode, clock)
        host.connections = Connections(scheduler)
        host.batches = self._batches = Batches(scheduler, host.call_soon)
        self._enter = scheduler.enter
        self._timers = scheduler.timers
        super().__init__()
        if clock.is_virtual:
            self.slow_callback_duration = float("inf")  # a skipped hour is no slow callback

    def time(self) -> float:
        timers = self._timers
        # Rounding to nanoseconds must never show a timer a time before its own.
        return max(timers.now() / SECOND, timers.latest_deadline)

    def call_soon(self, callback: Callback, *args: Any, context: Any = None) -> Any:
        if context is None:
            context = copy_context()
        batch = self._batches.open
        if batch is None:
            scheduler, host = self.jsloop_scheduler, self._host
            scheduler.host_busy = True
            if self._is_debugging or scheduler.watch_asyncio is not None:
                return host.call_soon(self._described("call_soon", callback, args, context))
            if host.watches_io:
                return host.call_soon(self._enter, context, callback, args, context=host.context)
            batch = self._batches.start()
        handle = Soon()
        handle._callback = callback
        handle._args = args
        handle._context = context
        handle._cancelled = False
        handle._loop = self
        batch.append(handle)
        return handle

    def call_soon_threadsafe(self, callback: Callback, *args: Any, context: Any = None) -> Any:
        context = copy_context() if context is None else context
        call = self._described("call_soon_threadsafe", callback, args, context)
        handle = super().call_soon_threadsafe(call, context=self._host.context)
        self._batches.seal()
        self.jsloop_scheduler.host_busy = True  # only now, or the loop could unset it too soon
        return handle

    def call_later(self, delay: float, callback: Callback, *args: Any, context: Any = None) -> Any:
        if not 0 <= delay <= LONGEST_DELAY:
            delay = LONGEST_DELAY if delay > 0 else 0
        now = self._timers.now()
        due = now + int(delay * SECOND + 0.5)
        return self._add_deadline(now, due, due / SECOND, callback, args, context)

    def call_at(self, when: float, callback: Callback, *args: Any, context: Any = None) -> Any:
        due = round((min(when, LONGEST_DELAY) if when > -LONGEST_DELAY else 0) * SECOND)
        return self._add_deadline(self._timers.now(), due, when, callback, args, context)

    def run_forever(self) -> None:
        scheduler = self.jsloop_scheduler
        if not (self.is_running() or self.is_closed()):
            # Queued behind the first step of the task that `run_until_complete` has just made.
            self._batches.seal()
            self._host.call_soon(scheduler.begin, context=self._host.context)
        try:
            with interruptible_checkpoints(scheduler):
                super().run_forever()
        except Halt as halt:
            if scheduler.lifetime is not None:
                raise
            raise halt.error from None
        finally:
            self._host.is_stopping = False

    def stop(self) -> None:
        self._host.is_stopping = True
        self._batches.seal()
        super().stop()

    def close(self) -> None:
        if not (self.is_running() or self.is_closed()):
            scheduler = self.jsloop_scheduler
            scheduler.is_closing = True
            while scheduler.closers:
                scheduler.closers.pop()()
            scheduler.drop_everything()
            for deadline in list(scheduler.timers):
                deadline.cancel()
            scheduler.async_calls.clear()
            self._batches.seal()
        super().close()

    def set_debug(self, enabled: bool) -> None:
        self._is_debugging = bool(enabled)
        self._batches.seal()
        self.jsloop_scheduler.track_origins(enabled)
        super().set_debug(enabled)

    def run_in_executor(self, executor: Any, func: Callback, *args: Any) -> Any:
        future = super().run_in_executor(executor, func, *args)
        hold = Hold(self.jsloop_scheduler, "executor job", func, in_flight=True)
        future.add_done_callback(hold.release)
        return future

    def add_signal_handler(self, sig: int, callback: Callback, *args: Any) -> None:
        _refuse_coroutine("add_signal_handler", callback)
        call = self._described("add_signal_handler", callback, args, copy_context())
        super().add_signal_handler(sig, call)
        self._host.start_io()

    def add_reader(self, fd: Any, callback: Callback, *args: Any) -> None:
        super().add_reader(fd, self._described("add_reader", callback, args, copy_context()))
        self._watch("reader", fd)

    def add_writer(self, fd: Any, callback: Callback, *args: Any) -> None:
        super().add_writer(fd, self._described("add_writer", callback, args, copy_context()))
        self._watch("writer", fd)

    def remove_reader(self, fd: Any) -> Any:
        self._unwatch("reader", fd)
        return super().remove_reader(fd)

    def remove_writer(self, fd: Any) -> Any:
        self._unwatch("writer", fd)
        return super().remove_writer(fd)

    async def start_tls(self, transport: Any, protocol: Any, *args: Any, **kwargs: Any) -> Any:
        self._host.connections.watch(protocol)
        with Hold(self.jsloop_scheduler, "start_tls", in_flight=True):
            return await super().start_tls(transport, protocol, *args, **kwargs)

    create_connection = _connecting("create_connection")
    create_server = _connecting("create_server")
    create_unix_connection = _connecting("create_unix_connection")
    create_unix_server = _connecting("create_unix_server")
    create_datagram_endpoint = _connecting("create_datagram_endpoint")
    connect_accepted_socket = _connecting("connect_accepted_socket")
    connect_read_pipe = _connecting("connect_read_pipe")
    connect_write_pipe = _connecting("connect_write_pipe")
    subprocess_exec = _connecting("subprocess_exec")
    subprocess_shell = _connecting("subprocess_shell")

    getaddrinfo = _using_io("getaddrinfo", in_flight=True)
    getnameinfo = _using_io("getnameinfo", in_flight=True)
    sock_connect = _using_io("sock_connect", in_flight=True)
    sock_accept = _using_io("sock_accept")
    sock_recv = _using_io("sock_recv")
    sock_recv_into = _using_io("sock_recv_into")
    sock_recvfrom = _using_io("sock_recvfrom")
    sock_recvfrom_into = _using_io("sock_recvfrom_into")
    sock_sendall = _using_io("sock_sendall")

    def _add_deadline(
        self, now: int, due: int, when: float, callback: Callback, args: Any, context: Any
    ) -> Deadline:
        scheduler = self.jsloop_scheduler
        if scheduler.is_closing and self.is_closed():
            raise RuntimeError("Event loop is closed")
        if context is None:
            context = copy_context()
        deadline = Deadline()
        deadline._when = when
        deadline._callback = callback
        deadline._args = args
        deadline._context = context
        deadline._cancelled = False
        deadline._loop = self
        deadline._repr = deadline._source_traceback = None
        if self._is_debugging:
            _refuse_coroutine("call_at", callback)
            super().call_soon(bool).cancel()  # the host checks that this is the loop's thread
            deadline._source_traceback = traceback.extract_stack(users_frame(sys._getframe()), 10)
        if scheduler.watch_asyncio is not None:
            deadline._context = scheduler.watch_asyncio("call_later", callback, context)
        scheduler.timers.add_deadline(deadline, now, due, not context.get(in_background))
        return deadline

    def _described(self, api: str, callback: Callback, args: Any, context: Context) -> Callback:
        watch = self.jsloop_scheduler.watch_asyncio
        watched: RunContext = context if watch is None else watch(api, callback, context)
        if not self._is_debugging:
            return functools.partial(self._enter, watched, callback, args)
        _refuse_coroutine(api, callback)
        return _Labelled(callback, functools.partial(self._enter, watched, callback, args))

    def _watch(self, kind: str, fd: Any) -> None:
        self._host.start_io()
        self._unwatch(kind, fd)
        if not in_background.get():
            self._watched[kind, _descriptor(fd)] = Hold(self.jsloop_scheduler, kind, fd)

    def _unwatch(self, kind: str, fd: Any) -> None:
        key = (kind, _descriptor(fd))
        if key[1] < 0:  # a closed socket has lost its number
            held = self._watched.items()
            key = next((k for k, hold in held if k[0] == kind and hold.detail is fd), key)
        if key in self._watched:
            self._watched.pop(key).release()


class _Labelled:
    """Makes asyncio's debug messages name the user's callback or task, not our wrapper."""

    def __init__(self, callback: Callback, call: Callback) -> None:
        self._call = call
        self.__wrapped__ = callback
        self.__self__ = getattr(callback, "__self__", None)
        self.__qualname__ = getattr(callback, "__qualname__", None) or repr(callback)

    def __call__(self) -> Any:
        return self._call()


def _descriptor(fd: Any) -> int:
    try:
        return fd if isinstance(fd, int) else int(fd.fileno())
    except (AttributeError, ValueError):  # closed, or no file: the host has the error for that
        return -1


def _refuse_coroutine(api: str, callback: object) -> None:
    if inspect.iscoroutine(callback) or inspect.iscoroutinefunction(callback):
        raise TypeError(f"coroutines cannot be used with {api}()")
    if not callable(callback):
        raise TypeError(f"a callable object was expected by {api}(), got {callback!r}")
