"""The processes behind a `WorkerPool`, and the sharing out of calls among them."""

import os
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from jsloop.host import Promise, current
from jsloop.kernel import Deferred, Scheduler, monotonic
from jsloop.workers.broadcast import network
from jsloop.workers.calls import STOP, revoke_calls
from jsloop.workers.clone import Snapshot, pack
from jsloop.workers.descriptors import reserve
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure, WorkerError, death
from jsloop.workers.parcels import DataCloneError, Packed, rebuild
from jsloop.workers.process import WorkerProcess
from jsloop.workers.surroundings import Surroundings
from jsloop.workers.watching import endings

MOST_AHEAD = 128  # calls that a worker is sent before it has answered them
SHORT_CALL = 0.0005  # seconds; only calls as quick as this are worth sending ahead
STUCK = 0.02  # seconds after which the calls that wait behind another are given to other workers
RETRY = 1  # seconds before a pool that could not add a worker tries again
SPARE_DESCRIPTORS = 16  # which a further worker has to leave to the rest of the program
TIME_TO_END = 5  # seconds that the idle workers of an unclosed pool get when its loop shuts down


class Call:
    """`work` is None once the call has been settled, or given up."""

    __slots__ = ("deferred", "handle", "on_abort", "promise", "signal", "work")

    work: Any
    handle: Any  # where it is under way: a `_PoolWorker`, or an executor's future
    promise: weakref.ref[Promise[Any]]
    deferred: Deferred
    signal: Any
    on_abort: Callable[[Any], None]


Settle = Callable[[Call, bool, Any], None]


class Dispatcher:
    def __init__(self, scheduler: Scheduler, size: int, settle: Settle) -> None:
        self.scheduler = scheduler
        self.settle = settle
        self.surroundings = Surroundings.now()  # once, so that all workers agree
        self._size = size
        self._queue: deque[Call] = deque()
        self._workers: list[_PoolWorker] = []
        self._idle: list[_PoolWorker] = []
        self._alive: set[_PoolWorker] = set()  # also those that are on their way out
        self._all_gone: list[Callable[[], None]] = []
        self._retry_at = 0.0
        self._pid = os.getpid()

    def warm_up(self) -> None:
        while self._add_worker():
            pass

    def snapshot(self, fn: Any) -> Any:
        """Stands for `fn` as it is now, in the arguments of later calls."""
        return Snapshot(fn)

    def submit(self, call: Call, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        call.work = pack((fn, args, kwargs), (), True, True)
        if self._idle and not self._queue:
            worker = self._idle.pop()
            worker.send(call)
            self._rest_if_free(worker)
        else:
            self._queue.append(call)
            self._share_out()

    def cancel(self, call: Call) -> None:
        worker = call.handle
        if worker not in self._workers:
            return
        self._take_back(worker)
        if next(reversed(worker.calls.values()), None) is call:  # an earlier one is answered
            self._dismiss(worker)
            worker.process.kill()
        self._share_out()

    def stop(self, at_once: bool) -> Promise[None]:
        self._queue.clear()
        self._stop_workers(at_once)
        promise, resolve, _ = Promise[None].with_resolvers()
        self._all_gone.append(resolve) if self._alive else resolve()
        return promise

    def on_answers(self, worker: _PoolWorker) -> None:
        if worker not in self._workers or len(worker.calls) > worker.depth // 2:
            return
        for other in self._workers:
            if len(other.calls) > 1 and other is not worker:
                has_nothing = not (self._queue or worker.calls)
                if has_nothing or worker.heard_at - other.heard_at > STUCK:
                    self._take_back(other)
        if self._queue:
            self._feed(worker)
        self._rest_if_free(worker)
        if self._queue:
            self._share_out()

    def on_exit(self, worker: _PoolWorker, code: int) -> None:
        self._dismiss(worker)
        self._alive.discard(worker)
        if not self._alive:
            endings(self.scheduler).pop(self, None)
        self._take_back(worker)
        for call in worker.calls.values():
            self.settle(call, False, worker.death(code, "during this call"))
        is_reported = bool(worker.calls)
        worker.calls.clear()
        if not worker.process.is_online:
            self._on_failed_start(worker.failure or worker.death(code, "while it was starting"))
        self._share_out()
        while self._all_gone and not self._alive:
            self._all_gone.pop()()
        if worker.failure is not None and worker.process.is_online and not is_reported:
            self.scheduler.process.report(worker.failure)

    def put_back(self, call: Call) -> None:
        call.handle = None
        self._queue.appendleft(call)

    def _share_out(self) -> None:
        queue = self._queue
        while queue:
            if not _is_wanted(queue[0]):
                queue.popleft()
            elif self._idle:
                self._feed(worker := self._idle.pop())
                self._rest_if_free(worker)
            elif not self._add_worker() and self._workers:
                return

    def _feed(self, worker: _PoolWorker) -> None:
        queue = self._queue
        room = min(worker.depth - len(worker.calls), -(-len(queue) // self._size))
        while queue and room > 0:
            if _is_wanted(call := queue.popleft()):
                room = room - 1 if type(call.work) is bytes else 0  # large, or with descriptors
                worker.send(call)

    def _take_back(self, worker: _PoolWorker) -> None:
        last_begun, calls = revoke_calls(worker.process.wire, worker.last_sent), worker.calls
        while calls and next(reversed(calls)) > last_begun:
            self.put_back(calls.popitem()[1])
        self._rest_if_free(worker)

    def _rest_if_free(self, worker: _PoolWorker) -> None:
        if not worker.calls and worker in self._workers and worker not in self._idle:
            self._idle.append(worker)

    def _add_worker(self) -> bool:
        if len(self._workers) >= self._size or (self._workers and monotonic() < self._retry_at):
            return False
        endings(self.scheduler).setdefault(self, self._on_shutdown)
        try:
            _spare = reserve(SPARE_DESCRIPTORS if self._workers else 0)
            worker = _PoolWorker(self)
        except OSError as error:
            self._on_failed_start(error)
            return False
        self._workers.append(worker)
        self._idle.append(worker)
        self._alive.add(worker)
        return True

    def _on_failed_start(self, error: BaseException) -> None:
        """The other workers do its share. With none, a call fails, or this would never end."""
        self._retry_at = monotonic() + RETRY
        if self._queue and not self._workers:
            self.settle(self._queue.popleft(), False, error)

    def _dismiss(self, worker: _PoolWorker) -> None:
        for workers in (self._workers, self._idle):
            if worker in workers:
                workers.remove(worker)

    def _stop_workers(self, at_once: bool) -> None:
        for worker in self._alive:
            self._dismiss(worker)
            if at_once or worker.calls or not worker.has_had_work:
                worker.process.kill()
            else:
                worker.process.wire.put(STOP)

    def _on_shutdown(self) -> None:
        """Idle workers end as programs do, so that the files which they have open are whole."""
        if self._pid != os.getpid():  # a fork leaves the workers to its original
            return
        self._stop_workers(at_once=False)
        deadline = monotonic() + TIME_TO_END
        for worker in self._alive:
            worker.process.abandon(deadline - monotonic())


def _is_wanted(call: Call) -> bool:
    # A signal's calls are told one by one, and those that come later must not start meanwhile.
    return call.work is not None and not (call.signal is not None and call.signal.aborted)


class _PoolWorker:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self.calls: dict[int, Call] = {}  # sent and not answered yet, by their numbers
        self.last_sent = 0
        self.depth = 1  # how many it is trusted with
        self.heard_at = 0.0
        self.failure: BaseException | None = None
        scheduler, surroundings = dispatcher.scheduler, dispatcher.surroundings
        self.process = WorkerProcess(scheduler, self, None, "pool worker", surroundings)

    @property
    def has_had_work(self) -> bool:
        return self.process.is_online and self.last_sent > 0

    def send(self, call: Call) -> None:
        if not self.calls:
            self.heard_at = monotonic()
        self.last_sent = number = self.last_sent + 1
        try:
            self.process.wire.put(call.work, number)
        except (OSError, MemoryError) as error:
            self._dispatcher.settle(call, False, error)
        else:
            self.calls[number] = call
            call.handle = self

    def death(self, code: int, when: str) -> WorkerError:
        if self.failure is not None:
            when += f", of an uncaught {self.failure!r} that this or an earlier call left behind"
        error = death(code, self.process.how_killed, when)
        error.__cause__ = self.failure
        return error

    def _receive(self, items: list[Any], is_polling: bool = False) -> None:
        scheduler = current()  # on a loop that is not ours, a reader has to wake the scheduler
        for item in items:  # first, so that their listeners find the pool in a settled state
            if type(item) is Notice and item.kind == "broadcast":
                network.spread(item.value, self.process.wire)
        calls = self.calls
        waiting = len(calls)
        for item in items:
            if type(item) is tuple:
                if call := calls.pop(item[0], None):  # or it was taken back
                    self._on_answer(call, item[1])
            elif type(item) is not Notice:  # it stands in for a broadcast that was lost
                scheduler.post(scheduler.own_job("messageerror", rebuild, item))
            elif item.kind == "fatal":
                self.failure = item.value.rebuild()
            elif item.kind == "error":  # as a task, so that it cannot hold up the answers
                error = item.value.rebuild()
                scheduler.post(scheduler.own_job("error", scheduler.process.report, error))
        if answered := waiting - len(calls):
            since, self.heard_at = self.heard_at, monotonic()
            is_short = self.heard_at - since < SHORT_CALL * answered
            self.depth = min(2 * self.depth, MOST_AHEAD) if is_short else max(self.depth // 4, 1)
            self._dispatcher.on_answers(self)

    def _on_answer(self, call: Call, answer: Packed | Failure | Notice) -> None:
        dispatcher = self._dispatcher
        if isinstance(answer, Notice):
            dispatcher.put_back(call)
        elif isinstance(answer, Failure):
            dispatcher.settle(call, False, answer.rebuild())
        else:
            try:
                result = rebuild(answer)
            except DataCloneError as error:
                error.add_note("This is the result of a call, on its way back from the worker.")
                dispatcher.settle(call, False, error)
            else:
                dispatcher.settle(call, True, result)

    def _pass_on(self, broadcast: Notice) -> None:
        self.process.wire.put(broadcast)

    def _on_exit(self, code: int) -> None:
        self._dispatcher.on_exit(self, code)
