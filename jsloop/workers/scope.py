"""The inside of a worker: Node's `parentPort` and the web's `self` in one."""

import functools
import sys
from collections import deque
from collections.abc import Iterable
from typing import Any, ClassVar

from jsloop.host import current
from jsloop.platform.pointers import with_pointers
from jsloop.workers.broadcast import network
from jsloop.workers.endpoint import Endpoint, Notice, is_urgent
from jsloop.workers.parcels import Packed, discard, unpack
from jsloop.workers.wire import Wire


def worker_scope() -> WorkerScope | None:
    """This worker's scope, or None in a process that is no `Worker`."""
    return WorkerScope._this


@with_pointers()
class WorkerScope(Endpoint):
    _this: ClassVar[WorkerScope | None] = None

    def __init__(self, wire: Wire, name: str, data: Packed) -> None:
        super().__init__(deque())
        self.name = name
        self._send = wire.put
        self._wire = wire
        self._data = data
        self._received = 0
        WorkerScope._this = self
        wire.listen(self._scheduler, self, stays_open=True)

    @functools.cached_property
    def worker_data(self) -> Any:
        # Unpacked on first use, by when a script has defined the classes that it shares.
        data, self._data = self._data, b""
        return unpack(data)

    def close(self) -> None:
        """In Node mode, stop sending and receiving. In browser mode, end after this task."""
        scheduler = current()
        if not self._in_node:
            job = scheduler.own_job("close", sys.exit, 0)
            scheduler.tasks.post(job, scheduler.tasks.continuations["user-blocking"])
        elif self._can_receive:
            self._can_receive = False
            self._drop(self._inbox)
            self._inbox.clear()
            self._end()
            scheduler.post(scheduler.own_job("close", self._announce_close), scheduler.closings)
        scheduler.replan()

    def __repr__(self) -> str:
        return f"<WorkerScope {self.name!r}>"

    def receive(self, items: list[Packed | Notice], is_polling: bool = False) -> None:
        self._received += len(items)
        if self._can_receive:
            self._receive(items, is_polling)
        else:
            self._drop(items)

    def hang_up(self) -> None:
        """The parent has gone, and this process is about to be killed."""

    def _on_notice(self, notice: Notice) -> None:
        if notice.kind == "broadcast":
            network.spread(notice.value, self._wire)
        else:
            super()._on_notice(notice)

    def _drop(self, items: Iterable[Packed | Notice]) -> None:
        """A closed scope takes no messages, but the worker's broadcast channels go on."""
        scheduler = self._scheduler
        for broadcast in filter(is_urgent, items):
            scheduler.post(scheduler.own_job("message", self._on_notice, broadcast))
        discard(items)

    def _move_to_running_loop(self) -> None:
        if self._hold is not None:
            self._hold.release()
        self._scheduler, self._hold, self._scheduled = current(), None, 0
        self._in_node = self._scheduler.in_node
        self._wire.listen(self._scheduler, self, stays_open=True)
        self._listeners_changed("message")
