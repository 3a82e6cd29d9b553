"""What a worker does when its loop falls quiet, where that differs from a plain program."""

from __future__ import annotations

from jsloop.core.clock import NEVER
from jsloop.core.threads import RealAlarm, other_threads
from jsloop.program import Program, _a_promise_may_be_resolved
from jsloop.workers.calls import CallServer
from jsloop.workers.endpoint import Notice
from jsloop.workers.scope import worker_scope
from jsloop.workers.wire import Wire

THREAD_CHECK = 0.05  # seconds between looks at whether other threads have ended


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
        self._trusts_threads = False
        self.on_stop = program.on_stop
        program.scheduler.lifetime = self

    def is_alive(self) -> bool:
        return self._server.awaited is None or self._program.is_alive()

    def on_quiet(self) -> bool:
        # In this order: a thread may hand over its result while we look at the threads.
        if self.is_alive() or self._call_has_hope() or self._program.scheduler.host_busy:
            return False
        self._server.give_up()
        return True

    def _call_has_hope(self) -> bool:
        """An unref'd timer or a thread keeps nothing alive, but may yet settle a promise."""
        scheduler = self._program.scheduler
        if scheduler.timers.next_due() != NEVER:
            return True
        if not other_threads():
            return False
        self._trusts_threads = self._trusts_threads or _a_promise_may_be_resolved()
        if self._trusts_threads:
            scheduler.service(RealAlarm).set(THREAD_CHECK)
        return self._trusts_threads
