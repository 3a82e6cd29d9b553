"""The processes behind a `WorkerPool`, and the sharing out of calls among them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any, Self

from jsloop.core.scheduler import Scheduler, current
from jsloop.promises.promise import Promise
from jsloop.workers.calls import MOST_AHEAD, Tickets
from jsloop.workers.clone import pack
from jsloop.workers.endpoint import Notice
from jsloop.workers.errors import Failure, WorkerError, death
from jsloop.workers.parcels import Attachable, DataCloneError, Packed, unpack
from jsloop.workers.process import WorkerProcess

SHORT_CALL = 0.0005  # seconds; only calls as quick as this are worth sending ahead
STUCK = 0.02  # seconds after which the calls that wait behind another are given to other workers


class Call:
    """`work` is None once the call has been settled, or given up."""

    __slots__ = ("handle", "on_abort", "promise", "signal", "work")

    work: Any
    handle: Any  # where it is under way: a `_Member`, or an executor's future
    promise: Promise[Any]
    signal: Any
    on_abort: Callable[[Any], None]


Settle = Callable[[Call, bool, Any], None]


class _Snapshot(Attachable):
    def __init__(self, packed: Packed) -> None:
        self._packed = packed

    def open(self) -> Any:
        return unpack(self._packed)

    def _attachment(self) -> Self:
        return self


class Crew:
    def __init__(self, scheduler: Scheduler, size: int, settle: Settle) -> None:
        self.scheduler = scheduler
        self.settle = settle
        self._size = size
        self._queue: deque[Call] = deque()
        self._members: list[_Member] = []
        self._idle: list[_Member] = []
        self._alive: set[_Member] = set()  # also those that are on their way out
        self._all_gone: list[Callable[[], None]] = []

    def warm_up(self) -> None:
        while len(self._members) < self._size:
            self._hire()

    def snapshot(self, fn: Any) -> Any:
        """Stands for `fn` as it is now, in the arguments of later calls."""
        return _Snapshot(pack(fn, is_leaving=True, takes_closures=True))

    def submit(self, call: Call, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        call.work = pack((fn, args, kwargs), (), True, True)
        if not self._idle and len(self._members) < self._size:
            self._hire()
        if self._idle and not self._queue:
            self._idle.pop().send([call])
        else:
            self._queue.append(call)
            if self._idle:
                self.share_out()

    def cancel(self, call: Call) -> None:
        member = call.handle
        if member is None or member not in self._members:
            return
        self._take_back(member)
        if member.calls and member.calls[-1] is call:  # an earlier one has been answered
            self._dismiss(member)
            member.process.kill()
        elif not member.calls and member not in self._idle:
            self._idle.append(member)
        self.share_out()

    def stop(self, at_once: bool) -> Promise[None]:
        self._queue.clear()
        for member in self._alive:
            self._dismiss(member)
            if at_once or not member.process.is_online:
                member.process.kill()
            else:
                member.process.wire.put(Notice("stop"))
        promise, resolve, _ = Promise[None].with_resolvers()
        self._all_gone.append(resolve) if self._alive else resolve()
        return promise

    def on_answers(self, member: _Member) -> None:
        if member not in self._members:
            return
        if len(member.calls) > member.depth // 2:
            return
        for other in self._members:
            if len(other.calls) > 1 and other is not member:
                has_nothing = not (self._queue or member.calls)
                if has_nothing or member.heard_at - other.heard_at > STUCK:
                    self._take_back(other)
                    if not other.calls:
                        self._idle.append(other)
        if self._queue:
            self._feed(member)
        if not member.calls and member not in self._idle:
            self._idle.append(member)
        if self._queue and self._idle:
            self.share_out()

    def on_exit(self, member: _Member, code: int) -> None:
        self._dismiss(member)
        self._alive.discard(member)
        if not member.process.is_online and member.calls:
            culprit = member.calls[0]  # or a worker that cannot start would be tried for ever
            self.settle(
                culprit, False, member.failure or member.death(code, "while it was starting")
            )
        self._take_back(member)
        for call in member.calls:
            self.settle(call, False, member.death(code, "during this call"))
        if member.failure is not None and not member.calls and member.process.is_online:
            self.scheduler.fail(member.failure)
        member.calls.clear()
        del member.tickets
        self.share_out()
        while self._all_gone and not self._alive:
            self._all_gone.pop()()

    def share_out(self) -> None:
        queue = self._queue
        while queue and (self._idle or len(self._members) < self._size):
            if not _is_wanted(queue[0]):
                queue.popleft()
            elif self._idle:
                self._feed(self._idle.pop())
            else:
                try:
                    self._hire()
                except OSError as error:
                    self.settle(queue.popleft(), False, error)

    def _feed(self, member: _Member) -> None:
        queue, batch = self._queue, list[Call]()
        room = min(member.depth - len(member.calls), -(-len(queue) // self._size))
        while queue and len(batch) < room:
            if _is_wanted(call := queue.popleft()):
                batch.append(call)
                if type(call.work) is not bytes:
                    break  # it is large, or holds descriptors
        if batch:
            member.send(batch)

    def _take_back(self, member: _Member) -> None:
        for _ in range(member.tickets.take_back()):
            call = member.calls.pop()
            call.handle = None
            self._queue.appendleft(call)

    def _hire(self) -> None:
        member = _Member(self)
        self._members.append(member)
        self._idle.append(member)
        self._alive.add(member)

    def _dismiss(self, member: _Member) -> None:
        for members in (self._members, self._idle):
            if member in members:
                members.remove(member)


def _is_wanted(call: Call) -> bool:
    # A signal's calls are told one by one, and those that come later must not start meanwhile.
    return call.work is not None and not (call.signal is not None and call.signal.aborted)


class _Member:
    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self.calls: deque[Call] = deque()  # sent, and not answered yet
        self.depth = 1  # how many it is trusted with
        self.heard_at = 0.0
        self.failure: BaseException | None = None
        self.tickets = Tickets()
        self.process = WorkerProcess(crew.scheduler, self, self.tickets.reader, "pool worker")

    def send(self, calls: list[Call]) -> None:
        if not self.calls:
            self.heard_at = perf_counter()
        self.calls += calls
        self.tickets.issue(len(calls))
        works = []
        for call in calls:
            call.handle = self
            works.append(call.work)
        self.process.wire.put_all(works)

    def death(self, code: int, when: str) -> WorkerError:
        if self.failure is not None:
            when += f", of an uncaught {self.failure!r} that this or an earlier call left behind"
        error = death(code, self.process.was_killed, when)
        error.__cause__ = self.failure
        return error

    def _receive(self, items: list[Packed | Failure | Notice], is_polling: bool = False) -> None:
        current()  # on a loop that is not ours, a reader has to wake the scheduler
        settle, calls = self._crew.settle, self.calls
        waiting = len(calls)
        for item in items:
            if type(item) is Notice:
                self._on_notice(item)
            elif type(item) is Failure:
                settle(calls.popleft(), False, item.rebuild())
            else:
                try:
                    result = unpack(item)  # type: ignore[arg-type]
                except Exception as cause:
                    error = DataCloneError(f"the call's result cannot be rebuilt here: {cause!r}")
                    error.__cause__ = cause
                    settle(calls.popleft(), False, error)
                else:
                    settle(calls.popleft(), True, result)
        if answered := waiting - len(calls):
            since, self.heard_at = self.heard_at, perf_counter()
            is_short = self.heard_at - since < SHORT_CALL * answered
            self.depth = min(2 * self.depth, MOST_AHEAD) if is_short else max(self.depth // 4, 1)
            self._crew.on_answers(self)

    def _on_notice(self, notice: Notice) -> None:
        if notice.kind == "fatal":
            self.failure = notice.value.rebuild()
        elif notice.kind == "error":
            self._crew.scheduler.fail(notice.value.rebuild())

    def _on_exit(self, code: int) -> None:
        self._crew.on_exit(self, code)
