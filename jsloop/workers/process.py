"""A worker's process, as its parent sees it: starting it, hearing from it, and ending it."""

from typing import Any, NamedTuple, Protocol

from jsloop.host import Backend, current
from jsloop.kernel import ModeName, Scheduler, monotonic
from jsloop.workers import system
from jsloop.workers.broadcast import network
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure, WorkerError
from jsloop.workers.output import Relay
from jsloop.workers.parcels import Packed
from jsloop.workers.surroundings import Surroundings
from jsloop.workers.watching import unwatch, watch
from jsloop.workers.wire import new_wire


class Assignment(NamedTuple):
    """What a `Worker` is to run: a script's path or a packed function."""

    target: str | Packed
    data: Packed
    reports_rest: bool  # for a parent whose virtual time waits while the worker has work


class Start(NamedTuple):
    """The first item on a worker's wire."""

    work: Assignment | None  # a pool's worker has none, and waits for calls
    name: str
    mode: ModeName
    backend: Backend | None
    surroundings: Surroundings


class Owner(Protocol):
    def _receive(self, items: list[Any], is_polling: bool = False) -> None: ...

    def _on_exit(self, code: int) -> None: ...

    def _pass_on(self, broadcast: Notice) -> None: ...


class WorkerProcess:
    """It is killed when its loop shuts down, and then its owner hears no more of it."""

    def __init__(
        self,
        scheduler: Scheduler,
        owner: Owner,
        work: Assignment | None,
        name: str,
        surroundings: Surroundings,
    ) -> None:
        self._scheduler = scheduler
        self._owner: Owner | None = owner
        self._output = Relay(surroundings.streams)
        self._wide_code: int | None = None  # an exit code that does not fit into a byte
        self.is_online = False
        self.wire, far = new_wire()
        self._process = system.Process(*far)
        watch(scheduler, self._process, self._on_news, self.abandon)
        self.wire.listen(scheduler, self)
        network.link_to_worker(self.wire, owner._pass_on)
        backend = getattr(scheduler.loop, "backend", None)
        try:
            self.wire.put(Start(work, name, scheduler.mode.name, backend, surroundings))
        except BaseException:
            self.abandon()
            raise

    @property
    def pid(self) -> int | None:
        return self._process.pid

    @property
    def how_killed(self) -> str:
        """Such as "signal 9 (Killed)", or empty if it exited or is still running."""
        return self._process.how_killed

    def kill(self) -> None:
        """Stop it wherever it is, with all that it has started. What it has posted arrives."""
        if self._owner is not None:
            self._process.kill()

    def abandon(self, patience: float = 0) -> None:
        """Block until it has ended, and kill it if that takes longer than so many seconds."""
        if self.wire.is_inherited:
            return
        self._owner = None
        deadline = monotonic() + patience
        while monotonic() < deadline and not self._process.wait(0.01):
            self.wire.read()
        self._process.kill()
        while not self._process.wait(None):
            pass
        self._close()

    def receive(self, items: list[Any], is_polling: bool) -> None:
        if set(map(type, items)) != {bytes}:
            items = [item for item in items if not self._deal_with(item)]
        if items and self._owner is not None:
            self._owner._receive(items, is_polling)

    def hang_up(self) -> None:
        """The process tells how it ended."""

    def _deal_with(self, item: Any) -> bool:
        """False for an item that is the owner's."""
        if type(item) is tuple and item[0] < 0:
            self._output.write(*item)
            return True
        if type(item) is Notice:
            if item.kind == "online":
                self.is_online = True
                while self.pid is None and not self._process.wait(None):
                    pass  # the pid comes from another process, which may be a moment later
            elif item.kind == "exit code":
                self._wide_code = item.value
                return True
        return False

    def _on_news(self) -> None:
        process, owner = self._process, self._owner
        if owner is None or not process.wait(0):
            return
        current()  # on a loop that is not ours, a reader has to wake the scheduler
        try:
            self._close()
        finally:
            self._owner = None
            code = (
                process.exit_code if self._wide_code is None or self.how_killed else self._wide_code
            )
            assert code is not None
            if self.pid is None:
                error = WorkerError("the worker's process could not be started")
                owner._receive([Notice("fatal", Failure.of(error))])
            owner._on_exit(code)

    def _close(self) -> None:
        network.unlink(self.wire)
        unwatch(self._scheduler, self._process)
        self._process.close()
        try:
            self.wire.finish()
        finally:
            self.wire.close()
