"""A worker's process on Unix, which a fork server starts. See `forkserver` for the protocol."""

import atexit
import functools
import itertools
import os
import resource
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from jsloop.workers.descriptors import Descriptor
from jsloop.workers.system.interpreter import arguments_to_call
from jsloop.workers.system.unix_link import Link, events, link_ends

REPORT = struct.Struct("<i")  # on a lifeline: first the pid, then the exit code

_lifelines: weakref.WeakSet[socket.socket] = weakref.WeakSet()


class Process:
    """`pid` stays None if it could not be started. `how_killed` is empty if it exited."""

    def __init__(self, link: Descriptor, file: Descriptor) -> None:
        self.exit_code: int | None = None
        self.how_killed = ""
        self._reports = b""
        streams = [_standard_stream(1), _standard_stream(2)]
        near, far = socket.socketpair()
        try:
            request = [Descriptor(far.detach()), link, file, *streams]
            fork_server.request(request, lambda: bool(self._reports) or near.fileno() < 0)
        except BaseException:
            near.close()
            raise
        self._lifeline = near
        _lifelines.add(near)

    @property
    def pid(self) -> int | None:
        return REPORT.unpack_from(self._reports)[0] or None if self._reports else None

    def fileno(self) -> int:
        return self._lifeline.fileno()

    def wait(self, timeout: float | None) -> bool:
        """Whether it has ended. It may return sooner, with other news."""
        while self.exit_code is None and events(self._lifeline, select.POLLIN, timeout):
            self._read_report()
            timeout = 0
        return self.exit_code is not None

    def kill(self) -> None:
        with suppress(OSError):  # it has gone already
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._lifeline.close()

    def _read_report(self) -> None:
        try:
            report = self._lifeline.recv(2 * REPORT.size)
        except ConnectionError:
            report = b""
        self._reports += report
        if len(self._reports) == 2 * REPORT.size:
            code = REPORT.unpack_from(self._reports, REPORT.size)[0]
        elif report:
            return
        elif self.pid is None:
            code = 1
        else:  # the fork server was killed, so nobody else will do this
            kill_group(self.pid)
            code = -signal.SIGKILL
        self.exit_code = code
        if code < 0:
            self.how_killed = f"signal {-code} ({signal.strsignal(-code)})"


def kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS has the second for zombies
        os.killpg(pid, signal.SIGKILL)


def _standard_stream(number: int) -> Descriptor:
    """Once a stream is closed, its number may go to any file. Python makes none inheritable."""
    try:
        is_open = os.get_inheritable(number)
    except OSError:
        is_open = False
    return Descriptor(os.dup(number) if is_open else os.open(os.devnull, os.O_WRONLY))


class _ForkServer:
    """The way to the fork server, which is started for the first worker and kept for the rest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loans = itertools.count(1)
        self.requests: Link | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def request(self, descriptors: list[Descriptor], is_answered: Callable[[], bool]) -> None:
        with self._lock:
            if self.requests is None or self.requests.wait(0):  # it only ever hangs up
                self.stop()
                self.requests = self._start()
            self.requests.lend(next(self._loans), descriptors, is_answered)

    def stop(self) -> None:
        if self._process is not None:
            self._process.communicate()  # closes its standard input, and waits
        self.requests = self._process = None

    def forget(self) -> None:
        """In a fork of the program, which must neither end its workers nor keep them alive."""
        self._lock = threading.Lock()
        self.stop()
        for lifeline in _lifelines:
            lifeline.close()

    def _start(self) -> Link:
        near, far = link_ends()
        numbers = (far.number, near.number)
        self._process = subprocess.Popen(
            [
                sys.executable,
                *arguments_to_call("jsloop.workers.system.forkserver:serve", *numbers),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=numbers,
            start_new_session=True,  # what a terminal's signals mean is for the program to decide
        )
        return Link(near)


fork_server = _ForkServer()
atexit.register(fork_server.stop)
os.register_at_fork(after_in_child=fork_server.forget)


def _umask() -> int:
    mask = os.umask(0o077)  # it cannot be read without being set; this errs on the safe side
    os.umask(mask)
    return mask


def _limit(name: str) -> tuple[Callable[[], Any], Callable[[Any], object]]:
    kind = getattr(resource, name)
    return functools.partial(resource.getrlimit, kind), functools.partial(resource.setrlimit, kind)


# Each is a getter and a setter. The user comes last, as it may lack the right to set the others.
_SETTINGS: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
    (_umask, os.umask),
    *(_limit(name) for name in dir(resource) if name.startswith("RLIMIT_")),
    (lambda: os.nice(0), lambda niceness: os.setpriority(os.PRIO_PROCESS, 0, niceness)),
    (os.getgroups, os.setgroups),
    (lambda: (os.getgid(), os.getegid()), lambda ids: os.setregid(*ids)),
    (lambda: (os.getuid(), os.geteuid()), lambda ids: os.setreuid(*ids)),
]
if sys.platform == "linux":
    _SETTINGS.insert(0, (lambda: os.sched_getaffinity(0), lambda on: os.sched_setaffinity(0, on)))


def read_settings() -> list[Any]:
    """What a child would inherit now. The fork server has it as it was long ago."""
    return [get() for get, _ in _SETTINGS]


def apply_settings(values: list[Any]) -> None:
    time.tzset()
    for (get, set_), value in zip(_SETTINGS, values, strict=True):
        if get() != value:
            set_(value)
