"""What a worker does when its loop falls quiet, where that differs from a plain program."""

from jsloop.program import Program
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
        program.host.on_idle = self._on_idle

    def _on_idle(self) -> None:
        scheduler, scope = self._program.scheduler, worker_scope()
        is_busy = scheduler.has_deadlines() or scheduler.in_flight
        if scope and scope._received != self._reported and scheduler.holds and not is_busy:
            self._reported = scope._received
            self._wire.put(Notice("resting", self._reported))


class PoolLifetime:
    """Keeps a pool's worker alive between calls, and ends a call that nothing can settle."""

    def __init__(self, program: Program, server: CallServer) -> None:
        self._program = program
        self._server = server
        self.on_stop = program.on_stop
        program.host.lifetime = self

    def is_alive(self) -> bool:
        return self._server.awaited is None or self._program.liveness.is_alive(awaits_promise=True)

    def on_empty(self) -> None:
        self._server.give_up()
        self._program.host.wake()
