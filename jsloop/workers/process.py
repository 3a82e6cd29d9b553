"""A worker's process, as its parent sees it: starting it, hearing from it, and ending it."""

from __future__ import annotations

import atexit
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from jsloop.core.loop import Backend
from jsloop.core.modes import ModeName
from jsloop.core.scheduler import Scheduler, current
from jsloop.workers.descriptors import Descriptor, send_with
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure, WorkerError
from jsloop.workers.parcels import Packed
from jsloop.workers.wire import Wire, unwatch, watch

REPORT = struct.Struct("<i")  # on a lifeline: first the pid, then the exit code

_SERVE = (
    "import sys; sys.path[:] = sys.argv[3:]; from jsloop.workers.forkserver import serve; "
    "serve(*map(int, sys.argv[1:3]))"
)


class Assignment(NamedTuple):
    """What a `Worker` is to run: a script's path or a packed function."""

    target: str | Packed
    data: Packed
    reports_rest: bool  # for a parent whose virtual time waits while the worker has work


class Start(NamedTuple):
    """The first item on a worker's wire. The fork server is older than all of this."""

    work: Assignment | Descriptor  # a pool's worker gets the pipe that its tickets come through
    name: str
    mode: ModeName
    backend: Backend | None
    folder: str
    environment: dict[str, str]
    path: list[str]
    argv: list[str]


class Owner(Protocol):
    def _receive(self, items: list[Any], is_polling: bool = False) -> None: ...

    def _on_exit(self, code: int) -> None: ...


class WorkerProcess:
    """It is killed when its loop shuts down, and then its owner hears no more of it."""

    def __init__(self, scheduler: Scheduler, owner: Owner, work: Any, name: str) -> None:
        if os.name != "posix":
            raise NotImplementedError("workers need Linux, macOS or another Unix, such as WSL")
        self._scheduler = scheduler
        self._owner = owner
        self._reports = b""
        self._wide_code: int | None = None  # an exit code that does not fit into a byte
        self.is_online = False
        self.was_killed = False  # by the signal that its negative exit code names
        backend = getattr(scheduler.loop, "backend", None)
        surroundings = (os.getcwd(), dict(os.environ), sys.path, sys.argv)
        start = Start(work, name, scheduler.mode.name, backend, *surroundings)
        near, far = socket.socketpair()
        self.wire = Wire(near)
        with far:
            self.wire.put(start)
            self._lifeline = fork_server.fork(far)
        self.wire.listen(scheduler, self)
        watch(scheduler, self._lifeline, self._on_report, self._abandon)

    @property
    def pid(self) -> int | None:
        return REPORT.unpack_from(self._reports)[0] if self._reports else None

    def terminate(self) -> None:
        """Stop it wherever it is, once it has handed over what it has posted."""
        with suppress(OSError):  # it has gone already
            self._lifeline.send(b"!")

    def kill(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def receive(self, items: list[Any], is_polling: bool) -> None:
        if Notice in map(type, items):
            items = [item for item in items if type(item) is not Notice or self._is_news(item)]
        self._owner._receive(items, is_polling)

    def hang_up(self) -> None:
        """The lifeline tells how it ended."""

    def _is_news(self, notice: Notice) -> bool:
        self.is_online = self.is_online or notice.kind == "online"
        if notice.kind == "exit code":
            self._wide_code = notice.value
            return False
        if notice.kind not in ("stdout", "stderr"):
            return True
        if (stream := getattr(sys, notice.kind)) is not None:
            stream.write(notice.value)
            stream.flush()
        return False

    def _read_report(self) -> bool:
        """False once there is nothing more to learn."""
        try:
            report = self._lifeline.recv(2 * REPORT.size)
        except ConnectionError:
            report = b""
        self._reports += report
        return bool(report) and len(self._reports) < 2 * REPORT.size

    def _on_report(self) -> None:
        if self._read_report():
            return
        current()  # on a loop that is not ours, a reader has to wake the scheduler
        try:
            self.wire.catch_up()
        finally:
            code = self._close()
            self.was_killed = code < 0
            if self._wide_code is not None and not self.was_killed:
                code = self._wide_code
            if self.pid is None:
                error = WorkerError("the worker's process could not be started")
                self._owner._receive([Notice("fatal", Failure.of(error))])
            self._owner._on_exit(code)

    def _abandon(self) -> None:
        self.kill()
        self._lifeline.setblocking(True)  # which uvloop has undone
        while self._read_report():
            pass
        self._close()

    def _close(self) -> int:
        unwatch(self._scheduler, self._lifeline)
        self._lifeline.close()
        self.wire.close()
        if len(self._reports) == 2 * REPORT.size:
            code: int = REPORT.unpack_from(self._reports, REPORT.size)[0]
            return code
        if self.pid is None:
            return 1
        if not self.wire.has_ended:  # the fork server was killed, so nobody else will do this
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        return -signal.SIGKILL


class _ForkServer:
    """The way to the fork server, which is started for the first worker and kept for the rest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: socket.socket | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def share(self, requests: socket.socket) -> None:
        self._requests = requests

    def fork(self, wire: socket.socket) -> socket.socket:
        """Ask for a worker at the other end of `wire`, and return its lifeline."""
        near, far = socket.socketpair()
        numbers = [far.fileno(), wire.fileno(), 1, 2]
        with far, self._lock:
            try:
                send_with(self._requests or self._start(), b"+", numbers)
            except ConnectionError:  # somebody has killed it
                self.stop()
                send_with(self._start(), b"+", numbers)
        return near

    def stop(self) -> None:
        if self._requests is not None:
            self._requests.close()
        if self._process is not None:
            self._process.communicate()  # closes its standard input, and waits
        self._requests = self._process = None

    def forget(self) -> None:
        """In a fork of the program, which must not keep the original's server alive."""
        self._lock = threading.Lock()
        self.stop()

    def _start(self) -> socket.socket:
        self._requests, far = socket.socketpair()
        numbers = (far.fileno(), self._requests.fileno())
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
        command = [sys.executable, *flags, "-c", _SERVE, *map(str, (*numbers, *sys.path))]
        # Ctrl-C has to wait until the server is ready to ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with far:
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=numbers
                )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return self._requests


fork_server = _ForkServer()
atexit.register(fork_server.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=fork_server.forget)
