"""The I/O methods of our loops: each gives its callbacks a checkpoint, and says what is open."""

from __future__ import annotations

import asyncio
import functools
import inspect
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any

from jsloop.host.adapter import AsyncioHost
from jsloop.host.handles import Handle, call_directly
from jsloop.kernel import Callback, Hold, Scheduler, calling_code, in_background, place_at

if TYPE_CHECKING:
    _AnyLoop: Any
else:
    _AnyLoop = asyncio.AbstractEventLoop


def _connecting(name: str, is_process: bool = False) -> Callback:
    async def connect(self: IoLoop, protocol_factory: Any, *args: Any, **kwargs: Any) -> Any:
        self._host.watches_io = True
        connections, place = self._host.connections, place_at(*calling_code())
        with Hold(self.jsloop_scheduler, name, in_flight=True):
            method = getattr(super(IoLoop, self), name)
            made = await method(connections.watching(protocol_factory, is_process), *args, **kwargs)
        if isinstance(made, tuple):
            connections.add(made[0], place, is_process)
        elif not in_background.get():
            connections.servers[made] = place
        return made

    return functools.wraps(getattr(asyncio.AbstractEventLoop, name))(connect)


def _using_io(name: str, in_flight: bool = False) -> Callback:
    async def use(self: IoLoop, *args: Any, **kwargs: Any) -> Any:
        self._host.watches_io = True
        operation = getattr(super(IoLoop, self), name)(*args, **kwargs)
        if not in_flight:
            return await operation
        with Hold(self.jsloop_scheduler, name, in_flight=True):
            return await operation

    return functools.wraps(getattr(asyncio.AbstractEventLoop, name))(use)


class IoLoop(_AnyLoop):  # type: ignore[misc]
    jsloop_scheduler: Scheduler
    _host: AsyncioHost
    _failed_job: Handle | None = None  # in debug mode, until the host has reported its error

    def __init__(self) -> None:
        self._watched: dict[tuple[str, int], Hold] = {}
        self._jobs: dict[asyncio.Future[Any], Hold] = {}
        self.has_used_executor = False
        self._executor: Any = None  # the default, which the hosts do not give out
        super().__init__()

    def run_in_executor(self, executor: Any, func: Callback, *args: Any) -> Any:
        self.has_used_executor = True
        clock: Any = self.jsloop_scheduler.clock
        hold = Hold(self.jsloop_scheduler, "executor job", func, in_flight=True)
        try:
            if clock.is_virtual:
                future = clock.run_in_executor(executor or self._own_executor(), hold, func, *args)
            else:
                future = super().run_in_executor(executor, func, *args)
        except BaseException:
            hold.release()
            raise
        self._jobs[future] = hold
        future.add_done_callback(self._end_job)
        return future

    def set_default_executor(self, executor: Any) -> None:
        super().set_default_executor(executor)
        self._executor, self.has_used_executor = executor, True

    def close(self) -> None:
        if not self.is_running():
            for future in self._jobs:  # or a thread that ends later reports the closed loop
                future.cancel()
            self._jobs.clear()
        super().close()

    def add_signal_handler(self, sig: int, callback: Callback, *args: Any) -> None:
        refuse_coroutine("add_signal_handler", callback)
        call = self._for_the_host("add_signal_handler", callback, args, copy_context())
        # uvloop lets a child watcher's SIGCHLD handler pass, and knows it by its `__self__`.
        super().add_signal_handler(sig, Labelled(callback, call))
        self._host.watches_io = True

    def add_reader(self, fd: Any, callback: Callback, *args: Any) -> None:
        super().add_reader(fd, self._for_the_host("add_reader", callback, args, copy_context()))
        self._watch("reader", fd)

    def add_writer(self, fd: Any, callback: Callback, *args: Any) -> None:
        super().add_writer(fd, self._for_the_host("add_writer", callback, args, copy_context()))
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
    subprocess_exec = _connecting("subprocess_exec", is_process=True)
    subprocess_shell = _connecting("subprocess_shell", is_process=True)

    getaddrinfo = _using_io("getaddrinfo", in_flight=True)
    getnameinfo = _using_io("getnameinfo", in_flight=True)
    sock_connect = _using_io("sock_connect", in_flight=True)
    sock_accept = _using_io("sock_accept")
    sock_recv = _using_io("sock_recv")
    sock_recv_into = _using_io("sock_recv_into")
    sock_recvfrom = _using_io("sock_recvfrom")
    sock_recvfrom_into = _using_io("sock_recvfrom_into")
    sock_sendall = _using_io("sock_sendall")

    def _for_the_host(self, api: str, callback: Callback, args: Any, context: Context) -> Callback:
        """What the host is to call in place of a user's callback."""
        host, job = self._host, Handle(api, callback, args, context)
        if host.is_debugging:
            refuse_coroutine(api, callback)
            return Labelled(callback, functools.partial(self._call_in_debug_mode, job))
        host.scheduler.announce(job)
        return functools.partial(host.enter, job)

    def _call_in_debug_mode(self, job: Any) -> None:
        """An error is left to the host's handle, which knows where the callback was scheduled."""
        try:
            call_directly(self._host, job.api, job.context.run, (job.callback, *job.args))
        except Exception:
            self._failed_job = job
            raise

    def _own_executor(self) -> Any:
        if self._executor is None:
            self.set_default_executor(ThreadPoolExecutor(thread_name_prefix="asyncio"))
        return self._executor

    def _end_job(self, future: asyncio.Future[Any]) -> None:
        self._jobs.pop(future).release()

    def _watch(self, kind: str, fd: Any) -> None:
        self._host.watches_io = True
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


class Labelled:
    """Makes asyncio's debug messages name the user's callback or task, not our wrapper."""

    def __init__(self, callback: Callback, call: Callback) -> None:
        self._call = call
        self.__wrapped__ = callback
        self.__self__ = getattr(callback, "__self__", None)
        self.__qualname__ = getattr(callback, "__qualname__", None) or repr(callback)

    def __call__(self) -> Any:
        return self._call()

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def refuse_coroutine(api: str, callback: object) -> None:
    if inspect.iscoroutine(callback) or inspect.iscoroutinefunction(callback):
        raise TypeError(f"coroutines cannot be used with {api}()")
    if not callable(callback):
        raise TypeError(f"a callable object was expected by {api}(), got {callback!r}")


def _descriptor(fd: Any) -> int:
    try:
        return fd if isinstance(fd, int) else int(fd.fileno())
    except (AttributeError, ValueError):  # closed, or no file: the host has the error for that
        return -1
