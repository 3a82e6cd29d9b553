"""The process that workers are forked from, and that ends them when their parent has gone.

multiprocessing's own fork server listens on an address, and its children run the user's main
script again. This one is reached through inherited descriptors alone, and has no threads.

A request is one byte with four descriptors: a lifeline, the worker's wire, stdout and stderr.
The lifeline tells the parent the worker's pid and then its exit code. A byte from the parent
asks the worker to stop, and the lifeline's end kills it.
"""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from jsloop.workers import main, process
from jsloop.workers.descriptors import Descriptor, receive_with

GRACE = 0.25  # seconds that a terminated worker has to hand over what it has posted
REMINDER = 0.01  # seconds between requests to stop, as one may come at a bad moment
PR_SET_PDEATHSIG = 1
OWNER = 0  # standard input, which closes when the process that started this one ends


def serve(requests: int, way_in: int) -> None:
    """`way_in` is the other end of `requests`, through which workers start their own workers."""
    # Ctrl-C reaches the whole process group. What it means is for the program to decide.
    signal.signal(signal.SIGINT, _ignore)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (requests, way_in):
        os.set_inheritable(number, False)
    main.warm_up()
    gc.freeze()  # or each worker's collector would touch, and so copy, all these pages
    server = _Server(socket.socket(fileno=requests), way_in)
    server.run()
    os._exit(0)  # the program is waiting for this, and there is nothing to tidy


class _Server:
    def __init__(self, requests: socket.socket, way_in: int) -> None:
        self._requests = requests
        self._way_in = way_in
        self._workers: dict[socket.socket, BaseProcess] = {}
        self._abandoned: set[socket.socket] = set()
        self._deadlines: dict[socket.socket, float] = {}
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.signal(signal.SIGCHLD, _ignore)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)

    def run(self) -> None:
        while True:
            lifelines = self._workers.keys() - self._abandoned
            timeout = REMINDER if self._deadlines else None
            ready = wait([OWNER, self._requests, self._alarm, *lifelines], timeout)
            if OWNER in ready:
                break
            for lifeline in lifelines.intersection(ready):
                self._obey(lifeline)
            for lifeline, deadline in self._deadlines.items():
                worker = self._workers[lifeline]
                worker.terminate() if time.monotonic() < deadline else worker.kill()
            if self._requests in ready:
                self._fork(*receive_with(self._requests, 1)[1])
            if self._alarm in ready:
                self._alarm.recv(4096)
                self._report_exits()
        for worker in self._workers.values():
            worker.kill()
        for worker in self._workers.values():
            worker.join()

    def _obey(self, lifeline: socket.socket) -> None:
        with suppress(ConnectionError):
            if lifeline.recv(1):
                self._deadlines.setdefault(lifeline, time.monotonic() + GRACE)
                return
        self._abandoned.add(lifeline)
        self._workers[lifeline].kill()

    def _fork(self, end: Descriptor, *for_worker: Descriptor) -> None:
        lifeline = socket.socket(fileno=end.detach())
        fork = multiprocessing.get_context("fork")
        worker = self._workers[lifeline] = fork.Process(target=self._become_worker, args=for_worker)
        try:
            worker.start()
        except OSError:  # the parent sees the lifeline close, and the other workers live on
            del self._workers[lifeline]
            lifeline.close()
        else:
            _tell(lifeline, worker.pid)

    def _become_worker(self, wire: Descriptor, stdout: Descriptor, stderr: Descriptor) -> None:
        if sys.platform == "linux":  # elsewhere, the parent kills the workers of a dead server
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for sock in (self._requests, self._alarm, self._bell, *self._workers):
            sock.close()
        for target, number in enumerate(
            (os.open(os.devnull, os.O_RDONLY), stdout.detach(), stderr.detach())
        ):
            os.dup2(number, target)
            os.close(number)
        process.fork_server.share(socket.socket(fileno=self._way_in))
        main.live(wire)

    def _report_exits(self) -> None:
        for lifeline, worker in list(self._workers.items()):
            if worker.exitcode is not None:
                _tell(lifeline, worker.exitcode)
                del self._workers[lifeline]
                self._abandoned.discard(lifeline)
                self._deadlines.pop(lifeline, None)
                lifeline.close()
                worker.close()


def _tell(lifeline: socket.socket, number: int | None) -> None:
    with suppress(ConnectionError):
        lifeline.sendall(process.REPORT.pack(number))


def _ignore(*_: object) -> None:
    """Unlike `SIG_IGN`, this is not handed down to the programs that a worker runs."""
