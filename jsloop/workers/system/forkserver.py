"""The process that workers are forked from, and that ends them when their parent has gone.

multiprocessing's own fork server listens on an address, and its children run the user's main
script again and skip `atexit`. This one is reached through inherited descriptors alone, and has no
threads.

A request is five descriptors: a lifeline, the link and the file of the worker's wire, stdout and
stderr. The lifeline tells the parent the worker's pid and then its exit code, and its end kills the
worker. Each worker leads a process group, so that what it has started is killed with it.
"""

import ctypes
import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import wait

from jsloop.workers import main
from jsloop.workers.descriptors import Descriptor
from jsloop.workers.system.unix_link import Link
from jsloop.workers.system.unix_process import REPORT, fork_server, kill_group
from jsloop.workers.wire import FarEnd

PR_SET_PDEATHSIG = 1
OWNER = 0  # standard input, which closes when the process that started this one ends
DESCRIPTORS_PER_REQUEST = 5


def serve(requests: int, way_in: int) -> None:
    """`way_in` is the other end of `requests`, through which workers start their own workers."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (requests, way_in):
        os.set_inheritable(number, False)
    main.warm_up()
    gc.freeze()  # or each worker's collector would touch, and so copy, all these pages
    end = _Server(Link(Descriptor(requests))).run()
    # Only workers get here. They return, and so end as any Python program does.
    fork_server.requests = Link(Descriptor(way_in))
    wire = end.open()
    del end
    main.live(wire)


class _Server:
    def __init__(self, requests: Link) -> None:
        self._requests = requests
        self._lifelines: dict[int, socket.socket] = {}  # by pid
        self._pids: dict[socket.socket, int] = {}  # of those that have not been killed
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)

    def run(self) -> FarEnd:
        """Returns in each new worker, and never in the server."""
        requests = self._requests.fileno()
        while OWNER not in (ready := wait([OWNER, requests, self._alarm, *self._pids])):
            for lifeline in self._pids.keys() & ready:
                kill_group(self._pids.pop(lifeline))
            if self._alarm in ready:
                self._alarm.recv(4096)
                self._report_exits()
            if requests in ready and (end := self._take_request()):
                return end
        for pid in self._lifelines:
            kill_group(pid)
        for pid in self._lifelines:
            os.waitpid(pid, 0)
        os._exit(0)  # the program is waiting for this, and there is nothing to tidy

    def _take_request(self) -> FarEnd | None:
        self._requests.take_signal()
        _, (descriptors,) = self._requests.arrived.popitem()
        if not descriptors:
            return None
        lifeline = socket.socket(fileno=descriptors[0].detach())
        try:
            if len(descriptors) < DESCRIPTORS_PER_REQUEST:
                raise OSError("too many open files")
            pid = os.fork()
        except OSError:  # the other workers live on
            _tell(lifeline, 0, 1)
            lifeline.close()
            return None
        with suppress(OSError):  # on both sides, as either may come first
            os.setpgid(pid, pid)
        if pid == 0:
            lifeline.close()
            return self._become_worker(*descriptors[1:])
        self._lifelines[pid], self._pids[lifeline] = lifeline, pid
        _tell(lifeline, pid)
        return None

    def _become_worker(self, link: Descriptor, file: Descriptor, *streams: Descriptor) -> FarEnd:
        if sys.platform == "linux":  # elsewhere, the parent kills the workers of a dead server
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for each in (self._alarm, self._bell, *self._lifelines.values()):
            each.close()
        self._requests.close()
        for target, stream in enumerate((Descriptor(os.open(os.devnull, os.O_RDONLY)), *streams)):
            os.dup2(stream.number, target)
        return FarEnd(link, file)

    def _report_exits(self) -> None:
        while self._lifelines:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            if os.WIFSIGNALED(status):
                kill_group(pid)
            with self._lifelines.pop(pid) as lifeline:
                self._pids.pop(lifeline, None)
                _tell(lifeline, os.waitstatus_to_exitcode(status))


def _tell(lifeline: socket.socket, *numbers: int) -> None:
    with suppress(ConnectionError):
        lifeline.sendall(b"".join(map(REPORT.pack, numbers)))
