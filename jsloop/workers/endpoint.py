"""What a port, a worker and a worker's scope have in common: an inbox, and ways to listen to it."""

from __future__ import annotations

import heapq
import itertools
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextvars import copy_context
from pickle import loads
from typing import Any, NamedTuple, Self

from jsloop.core.callbacks import Callback
from jsloop.core.checkpoint import inherited_priority
from jsloop.core.holds import Hold
from jsloop.core.scheduler import Scheduler, current, running
from jsloop.platform.emitter import EventEmitter
from jsloop.platform.events import Event, EventHandler, EventTarget
from jsloop.promises.promise import Promise, Resolvers
from jsloop.workers.clone import Transferable, pack
from jsloop.workers.parcels import Attachable, DataCloneError, Packed, discard, rebuild, unreadable

MESSAGES_PER_TURN = 1000  # as in Node, so that a flood leaves room for timers
HIGH_WATER = 256 * 1024  # bytes that `drain()` lets be under way
MESSAGE_OVERHEAD = 64  # roughly what a waiting message takes beside its bytes

_ages = itertools.count()


class MessageEvent(Event):
    def __init__(self, type: str, data: Any = None, ports: Iterable[Any] = ()) -> None:
        super().__init__(type)
        self.data = data
        self.ports = list(ports)


class Notice(NamedTuple):
    """Whatever travels among messages and is none."""

    kind: str
    value: Any = None


class Endpoint(EventEmitter, EventTarget, Attachable):
    onmessage = EventHandler()
    onmessageerror = EventHandler()

    _send: Callable[[Packed | Notice], None]
    _is_remote = True
    _is_started = True

    def __init__(self, inbox: deque[Packed | Notice]) -> None:
        self._scheduler = scheduler = current()
        self._in_node = scheduler.mode.name == "node"
        self._context = copy_context()
        self._context.run(inherited_priority.set, None)  # a message's task has its own
        self._age = next(_ages)
        self._inbox = inbox
        self._scheduled = 0  # tasks on their way to the inbox
        self._has_listener = False
        self._sole_listener: Callback | None = None
        self._iterators: list[weakref.ref[_Messages]] = []
        self._waiting = 0  # iterators that want a message now
        self._can_post = True
        self._can_receive = True
        self._has_ended = False
        self._failure: BaseException | None = None
        self._posted = 0  # bytes since `drain()` last asked
        self._drains: deque[tuple[Resolvers[None], Hold | None]] = deque()
        self._is_referenced = False  # by `ref()`, and so with or without a listener
        self._listening_holds = True  # until `unref()`
        self._hold: Hold | None = None

    def post_message(self, value: Any = None, transfer: Iterable[object] = ()) -> None:
        """Send a snapshot of `value`. The ports and buffers in `transfer` move instead."""
        packed = pack(value, transfer, self._is_remote)
        if self._can_post:
            self._posted += len(packed) + MESSAGE_OVERHEAD
            try:
                self._send(packed)
            except BaseException:
                discard([packed])
                raise
        else:
            discard([packed])

    def drain(self) -> Promise[None]:
        """Fulfilled once the other side has caught up with the messages, or has gone."""
        if not self._can_post or self._posted < HIGH_WATER:
            return self._drains[-1][0].promise if self._drains else Promise.resolve()
        resolvers: Resolvers[None] = Promise.with_resolvers()
        self._drains.append((resolvers, Hold(current(), "drain") if self._is_remote else None))
        self._posted = 0
        self._send(Notice("drain"))
        return resolvers.promise

    def ref(self) -> Self:
        self._is_referenced = self._listening_holds = True
        self._update_hold()
        return self

    def unref(self) -> Self:
        """Let the program end while this is still open, unless a first listener comes later."""
        self._is_referenced = self._listening_holds = False
        self._update_hold()
        return self

    def has_ref(self) -> bool:
        return self._hold is not None

    def __aiter__(self) -> AsyncIterator[Any]:
        if not self._has_listener:
            self._listening_holds = True
        return _Messages(self)

    def _keeps_alive(self) -> bool:
        is_listening = self._has_listener or self._waiting > 0
        return self._can_receive and (
            self._is_referenced or (is_listening and self._listening_holds)
        )

    def _on_last_listener_gone(self) -> None:
        self._is_referenced = False

    def _update_hold(self) -> None:
        if not self._has_ended and self._keeps_alive():
            self._hold = self._hold or Hold(self._scheduler, type(self).__name__, self._label())
        elif self._hold is not None:
            self._hold.release()
            self._hold = None
            self._scheduler.replan()

    def _label(self) -> str:
        return ""

    def _listeners_changed(self, type: Any) -> None:
        if type == "message":
            on_web = self._is_started and type in self._listeners
            had_listener = self._has_listener
            self._has_listener = on_web or type in self._subscriptions
            if self._has_listener and not had_listener:
                self._listening_holds = True
            elif had_listener and not self._has_listener:
                self._on_last_listener_gone()
            self._sole_listener = None
            if self.listener_count(type) == 1 and type not in self._listeners:
                (only,) = self._subscriptions[type]
                self._sole_listener = only.callback if only.arity and not only.once else None
            self._update_hold()
            self._wake()

    def _receive(self, items: list[Packed | Notice], is_polling: bool = False) -> None:
        if Notice in map(type, items):
            items = [it for it in items if type(it) is not Notice or not self._act_at_once(it)]
        self._inbox += items
        if self._scheduled:
            return
        scheduler = self._scheduler
        in_poll_phase = is_polling and self._in_node and running.scheduler is scheduler
        if in_poll_phase and not (scheduler.arrivals or scheduler.is_first_turn):
            self._scheduled = 1
            self._deliver_batch()
        else:
            self._wake()

    def _act_at_once(self, notice: Notice) -> bool:
        """Deal with a notice that does not wait for its turn. False if this is not one."""
        if notice.kind != "drained":
            return False
        if self._drains:  # or it answers whoever had this port before
            self._scheduler.call_from_any_thread(self._finish_drain)
        return True

    def _finish_drain(self) -> None:
        resolvers, hold = self._drains.popleft()
        if hold is not None:
            hold.release()
        resolvers.resolve()

    def _can_deliver(self) -> bool:
        if not self._inbox:
            return False
        return self._has_listener or self._waiting > 0 or type(self._inbox[0]) is Notice

    def _wake(self) -> None:
        scheduler = self._scheduler
        if self._scheduled or not (self._can_receive and self._can_deliver()):
            return
        self._scheduled = 1
        if self._in_node:
            ready = scheduler.service(_PollPhase).add
            if running.scheduler is scheduler:
                ready(self)
            else:
                scheduler.call_from_any_thread(ready, self)
        else:
            scheduler.call_from_any_thread(self._post_task)

    def _post_task(self) -> None:
        self._scheduler.post(self._scheduler.job("message", self._deliver_one, context=None))

    def _deliver_one(self) -> None:
        """Chromium gives each message a task, and queues the rest once the first has run."""
        if self._can_receive:
            self._deliver(1)
        self._scheduled -= 1
        if self._can_receive and self._can_deliver() and not (self._is_remote and self._scheduled):
            while self._scheduled < min(len(self._inbox), MESSAGES_PER_TURN):
                self._scheduled += 1
                self._post_task()

    def _deliver_batch(self) -> None:
        """Node empties a port in one go, with the messages that come meanwhile."""
        try:
            if self._can_receive:
                self._deliver(max(MESSAGES_PER_TURN, 0 if self._is_remote else len(self._inbox)))
        finally:
            self._scheduled = 0
            if self._inbox:
                self._wake()

    def _deliver(self, most: int) -> None:
        scheduler, inbox, new_context = self._scheduler, self._inbox, self._context.copy
        is_watched = scheduler.watch_asyncio is not None
        while most and inbox and inbox is self._inbox:
            if not (self._has_listener or self._waiting or self._can_deliver()):
                return
            most -= 1
            item = inbox.popleft()
            if type(item) is bytes and self._sole_listener and not (self._iterators or is_watched):
                try:  # the usual case, at a third of the cost of `_on_message`
                    value = loads(item)
                except (Exception, SystemExit) as error:
                    self._on_unreadable(unreadable(error))
                else:
                    scheduler.call(self._sole_listener, (value,), new_context())
            elif type(item) is Notice:
                self._on_notice(item)
            else:
                self._on_message(item)  # type: ignore[arg-type]
            if scheduler.microtasks or scheduler.ticks:
                scheduler.checkpoint()

    def _on_message(self, packed: Packed) -> None:
        opened: list[Any] = []
        try:
            value = rebuild(packed, opened)
        except DataCloneError as error:
            self._on_unreadable(error)
            return
        if self._iterators:
            for iterator in self._live_iterators():
                iterator.push(value)
        if "message" in self._subscriptions:
            self._emit("message", value)
        if "message" in self._listeners:
            ports = [each for each in opened if isinstance(each, Transferable)] if opened else ()
            self._fire(MessageEvent("message", value, ports))

    def _on_unreadable(self, error: DataCloneError) -> None:
        if "messageerror" in self._subscriptions or "messageerror" in self._listeners:
            self._emit("messageerror", error)
            self._fire(MessageEvent("messageerror", error))
        else:
            self._failure = error  # so that `async for` does not end as if all had come
            self._scheduler.fail(error)

    def _on_notice(self, notice: Notice) -> None:
        if notice.kind == "drain":
            self._send(Notice("drained"))

    def _emit(self, event: str, *args: Any) -> None:
        scheduler, context = self._scheduler, self._context.copy()
        if scheduler.watch_asyncio is None or event not in self._subscriptions:
            scheduler.call(self.emit, (event, *args), context)
        else:
            listener: Callback = self.listeners(event)[0]
            watched = scheduler.watch_asyncio(event, listener, context)
            scheduler.call(self.emit, (event, *args), watched)

    def _fire(self, event: Event) -> None:
        """Chromium has a checkpoint after each listener, and Node one after them all."""
        scheduler = self._scheduler
        if not self._in_node or len(self._listeners.get(event.type, ())) == 1:
            self._dispatch(event, scheduler)
        else:
            scheduler.call(self.dispatch_event, (event,), self._context.copy())

    def _announce_close(self) -> None:
        self._emit("close")
        if self._in_node:
            self._fire(Event("close"))

    def _live_iterators(self) -> list[_Messages]:
        return [iterator for each in self._iterators if (iterator := each()) is not None]

    def _stop_posting(self) -> None:
        self._can_post = False
        while self._drains:
            self._finish_drain()

    def _end(self) -> None:
        """Nothing will be added to the inbox any more."""
        self._has_ended = True
        self._stop_posting()
        self._update_hold()
        for iterator in self._live_iterators():
            iterator.wake()


class _PollPhase:
    """Node visits ports in the order of their making, whichever was sent to first."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._this_turn: list[tuple[int, Endpoint]] = []
        self._next_turn: list[tuple[int, Endpoint]] = []
        self._visiting: int | None = None

    def add(self, endpoint: Endpoint) -> None:
        if self._visiting is not None and endpoint._age > self._visiting:
            heapq.heappush(self._this_turn, (endpoint._age, endpoint))
            return
        if not self._next_turn:
            self._scheduler.post(self._scheduler.job("message", self._visit, context=None))
        heapq.heappush(self._next_turn, (endpoint._age, endpoint))

    def _visit(self) -> None:
        ready = self._this_turn = self._next_turn
        self._next_turn = []
        newest = next(_ages)
        try:
            while ready and ready[0][0] < newest:  # or a chain of new ports would never end
                self._visiting, endpoint = heapq.heappop(ready)
                endpoint._deliver_batch()
        finally:
            self._visiting = None
        for _, endpoint in ready:
            self.add(endpoint)


class _Messages:
    """`async for`. It takes a message only when asked, so a slow reader holds back `drain()`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._values: deque[Any] = deque()
        self._sleepers: deque[Promise[None]] = deque()
        endpoint._iterators.append(weakref.ref(self, endpoint._iterators.remove))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        endpoint = self._endpoint
        while not self._values:
            if endpoint._has_ended and not endpoint._inbox:
                if endpoint._failure is not None:
                    raise endpoint._failure
                raise StopAsyncIteration
            # With a resolver in sight, `run` waits for the threads that may yet post.
            promise, _resolve, _ = Promise[None].with_resolvers()
            self._sleepers.append(promise)
            endpoint._waiting += 1
            if endpoint._hold is None:
                endpoint._update_hold()
            if not endpoint._scheduled:
                endpoint._wake()
            try:
                await promise
            finally:
                if not promise._state:  # cancelled
                    self._sleepers.remove(promise)
                    endpoint._waiting -= 1
                endpoint._update_hold()
        return self._values.popleft()

    def push(self, value: Any) -> None:
        self._values.append(value)
        self.wake()

    def wake(self) -> None:
        while self._sleepers:
            self._endpoint._waiting -= 1
            self._sleepers.popleft()._resolve(None)
