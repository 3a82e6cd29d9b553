"""What a worker does when its loop falls quiet, where that differs from a plain program."""

from __future__ import annotations

from jsloop.program import Program
from jsloop.promises.hope import Hope
from jsloop.workers.calls import CallServer
from jsloop.workers.endpoint import Notice
from jsloop.workers.scope import worker_scope
from jsloop.workers.wire import Wire


class RestReporter:
    """Tells a parent on virtual time when this worker only waits for messages."""

    def __init__(self, program: Program, wire: Wire) -> None:
        self._program = program
        self._wire = wire
        self._reported = -1
        self.is_alive, self.on_stop = program.is_alive, program.on_stop
        program.scheduler.lifetime = self

    def on_quiet(self) -> bool:
        if self._program.on_quiet():
            return True
        scheduler, scope = self._program.scheduler, worker_scope()
        is_busy = scheduler.timers.referenced or scheduler.in_flight or scheduler.frames.requests
        if scope and scope._received != self._reported and not is_busy and self.is_alive():
            self._reported = scope._received
            self._wire.put(Notice("resting", self._reported))
        return False


class PoolLifetime:
    """Keeps a pool's worker alive between calls, and ends a call that nothing can settle."""

    def __init__(self, program: Program, server: CallServer) -> None:
        self._program = program
        self._server = server
        self._hope = Hope(program.scheduler)
        self.on_stop = program.on_stop
        program.scheduler.lifetime = self

    def is_alive(self) -> bool:
        return self._server.awaited is None or self._program.is_alive()

    def on_quiet(self) -> bool:
        if self.is_alive() or self._hope.is_found():
            return False
        self._server.give_up()
        return True
