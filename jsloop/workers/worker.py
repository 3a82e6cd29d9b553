"""`Worker`: a script or function that runs on a loop of its own, in a process of its own."""

import os
import reprlib
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from jsloop.host import Promise
from jsloop.kernel import Hold, name_of, not_callable
from jsloop.platform.events import Event, EventHandler
from jsloop.platform.pointers import with_pointers
from jsloop.workers.broadcast import network
from jsloop.workers.clone import pack
from jsloop.workers.endpoint import Endpoint, Notice
from jsloop.workers.errors import death
from jsloop.workers.parcels import Packed
from jsloop.workers.process import Assignment, WorkerProcess
from jsloop.workers.surroundings import Surroundings
from jsloop.workers.transit import Transit


class ErrorEvent(Event):
    def __init__(self, type: str, error: BaseException) -> None:
        super().__init__(type, cancelable=True)
        self.error = error
        self.message = f"{error.__class__.__name__}: {error}"


@with_pointers("exit_code", threadId="use pid")
class Worker(Endpoint):
    """Runs a script, or `target(scope)`. Its events are `online`, `message`, `error` and `exit`."""

    onerror = EventHandler()

    def __init__(
        self,
        target: str | os.PathLike[str] | Callable[..., object],
        worker_data: Any = None,
        name: str | None = None,
        *,
        transfer: Iterable[object] = (),
    ) -> None:
        super().__init__(deque())
        work: str | Packed
        if isinstance(target, str | os.PathLike):
            work = os.path.abspath(target)
            self.name = name or os.path.basename(work)
        elif callable(target):
            work = pack(target, is_leaving=True, takes_closures=True)
            self.name = name or name_of(target)
        elif hasattr(target, "cr_frame"):
            raise not_callable("Worker", target)
        else:
            raise TypeError(
                f"Worker() needs a script's path or a function, not {reprlib.repr(target)}"
            )
        self.exit_code: int | None = None
        self._is_referenced = True
        self._forced_code: int | None = None  # set by `terminate()`
        self._is_muted = False
        self._exited = Promise[int].with_resolvers()
        self._sent = 0
        self._busy: Hold | None = None
        is_virtual = self._scheduler.clock.is_virtual
        is_seeded = self._scheduler.clock.seed is not None
        self._in_transit = Transit(self._scheduler, self._arrive) if is_seeded else None
        assignment = Assignment(work, pack(worker_data, transfer, is_leaving=True), is_virtual)
        self._process = WorkerProcess(
            self._scheduler, self, assignment, self.name, Surroundings.now()
        )
        self._send = self._send_and_count if is_virtual else self._process.wire.put
        self._update_hold()
        self._hold_time()

    @property
    def pid(self) -> int | None:
        """The worker's process id, from when it is online."""
        return self._process.pid

    @property
    def exited(self) -> Promise[int]:
        """The exit code, after the `exit` event."""
        return self._exited.promise

    def terminate(self) -> Promise[int | None]:
        """Stop the worker wherever it is. Gives its exit code, or None if it had exited."""
        if self.exit_code is not None:
            return Promise.resolve()
        if self._forced_code is None:
            if not self._process.is_online:
                self._process.wire.read()  # a parent that was busy may not have heard yet
            self._forced_code = int(self._process.is_online)
            self._stop_posting()
            if not (self._in_node and self._process.is_online):
                self._mute()
            self._process.kill()
        self.ref()
        self._hold_time()
        return self.exited

    def __repr__(self) -> str:
        state = "running" if self.exit_code is None else f"exited with {self.exit_code}"
        return f"<Worker {self.name!r} {state}>"

    def _label(self) -> str:
        return self.name

    def _on_last_listener_gone(self) -> None:
        """Unlike a port, a worker stays referenced."""

    def _update_hold(self) -> None:
        super()._update_hold()
        if self._hold is None:
            self._let_time_pass()

    def _send_and_count(self, item: Packed | Notice) -> None:
        self._sent += 1
        self._hold_time()
        self._process.wire.put(item)

    def _pass_on(self, broadcast: Notice) -> None:
        self._send(broadcast)

    def _hold_time(self) -> None:
        if self._in_transit is not None:
            self._in_transit.expect()
            if self._in_transit.has_ended:
                return
        if self._busy is None and self._hold is not None and self._scheduler.clock.is_virtual:
            self._busy = Hold(self._scheduler, "busy worker", self.name, in_flight=True)

    def _let_time_pass(self) -> None:
        if self._busy is not None:
            self._busy.release()
            self._busy = None

    def _receive(self, items: list[Packed | Notice], is_polling: bool = False) -> None:
        if not self._is_muted:
            self._take_in(items, is_polling)

    def _take_in(self, items: list[Packed | Notice], is_polling: bool = False) -> None:
        if self._in_transit is None:
            super()._receive(items, is_polling)
            return
        for item in items:
            if type(item) is Notice and item.kind == "resting":
                self._act_at_once(item)
            else:
                self._in_transit.add(item)
        if self._in_transit.has_ended:
            self._let_time_pass()

    def _arrive(self, item: Packed | Notice) -> None:
        if not self._is_muted or (type(item) is Notice and item.kind == "exit"):
            super()._receive([item])

    def _act_at_once(self, notice: Notice) -> bool:
        if notice.kind == "resting":
            if notice.value == self._sent and self._forced_code is None:
                self._let_time_pass()
            return True
        return super()._act_at_once(notice)

    def _mute(self) -> None:
        self._is_muted = True
        ending = [each for each in self._inbox if type(each) is Notice and each.kind == "exit"]
        self._inbox.clear()
        self._inbox += ending
        self._urgent = len(ending)

    def _on_exit(self, code: int) -> None:
        if self._forced_code == 0 or (self._forced_code and self._process.how_killed):
            code = self._forced_code
        self._take_in([Notice("exit", code)])

    def _on_notice(self, notice: Notice) -> None:
        if notice.kind == "online":
            self._emit("online")
        elif notice.kind == "broadcast":
            network.spread(notice.value, self._process.wire)
        elif notice.kind == "exit":
            self._finish(notice.value)
        elif notice.kind in ("error", "fatal"):
            self._on_error(notice.value.rebuild(), is_fatal=notice.kind == "fatal")
        else:
            super()._on_notice(notice)

    def _on_error(self, error: BaseException, is_fatal: bool) -> None:
        is_handled = "error" in self._subscriptions
        if is_fatal:
            self._failure = error
            is_handled = is_handled or bool(self._iterators)
        is_handled = is_handled or (self._in_node and "error" in self._listeners)
        self._tell_all(event := ErrorEvent("error", error), error)
        if not (is_handled or event.default_prevented):
            note = f"Raised in the worker {self.name!r}, and no listener dealt with it."
            with suppress(AttributeError):  # a frozen dataclass takes no notes
                error.add_note(note)
            self._scheduler.process.report(error)

    def _finish(self, code: int) -> None:
        self.exit_code = code
        self._stop_posting()
        if self._process.how_killed and self._forced_code is None and self._failure is None:
            self._failure = death(code, self._process.how_killed)
        self._emit("exit", code)
        self._end()
        self._exited.resolve(code)
