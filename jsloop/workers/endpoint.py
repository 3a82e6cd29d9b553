"""What a port, a worker and a worker's scope have in common: an inbox, and ways to listen to it."""

import functools
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextvars import copy_context
from pickle import loads
from typing import Any, NamedTuple, Self

from jsloop.host import Promise, Resolvers, current
from jsloop.kernel import Callback, Hold, Job, inherited_priority, running
from jsloop.platform.emitter import EventEmitter
from jsloop.platform.events import Event, EventHandler, EventTarget
from jsloop.platform.pointers import with_pointers
from jsloop.workers.clone import Transferable, pack
from jsloop.workers.iteration import MessageIterator
from jsloop.workers.parcels import Attachable, DataCloneError, Packed, discard, rebuild, unreadable
from jsloop.workers.poll_phase import PollPhase, next_age

MESSAGES_PER_TURN = 1000  # as in Node, so that a flood leaves room for timers
HIGH_WATER = 256 * 1024  # bytes that `drain()` lets be under way
MESSAGE_OVERHEAD = 64  # roughly what a waiting message takes beside its bytes


class MessageEvent(Event):
    def __init__(self, type: str, data: Any = None, ports: Iterable[Any] = ()) -> None:
        super().__init__(type)
        self.data = data
        self.ports = list(ports)


class Notice(NamedTuple):
    """Whatever travels among messages and is none."""

    kind: str
    value: Any = None


def is_urgent(item: Packed | Notice) -> bool:
    """Whether it goes ahead of messages that nobody wants yet."""
    return type(item) is Notice and item.kind in ("online", "error", "fatal", "exit", "broadcast")


class _ListenerCall(Job):
    __slots__ = ("_through",)

    def __init__(self, api: str, listener: Callback, args: Any, through: Callback) -> None:
        self.prepare(api, listener, args)
        self._through = through

    def run(self) -> None:
        self.invoke(self._through, self.args)


@with_pointers()
class Endpoint(EventEmitter, EventTarget, Attachable):
    onmessage = EventHandler()
    onmessageerror = EventHandler()

    _send: Callable[[Packed | Notice], None]
    _is_remote = True
    _is_started = True

    def __init__(self, inbox: deque[Packed | Notice]) -> None:
        self._scheduler = scheduler = current()
        self._in_node = scheduler.in_node
        self._context = copy_context()
        self._context.run(inherited_priority.set, None)  # a message's task has its own
        self._age = next_age()
        self._inbox = inbox
        self._scheduled = 0  # tasks on their way to the inbox
        self._urgent = 0  # notices in the inbox that do not wait for a listener
        self._has_listener = False
        self._sole_listener: Callback | None = None
        self._iterators: list[weakref.ref[MessageIterator]] = []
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
        return MessageIterator(self)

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
        if in_poll_phase and not (scheduler.arrivals.jobs or scheduler.is_first_turn):
            self._scheduled = 1
            self._deliver_batch()
        else:
            self._wake()

    def _act_at_once(self, notice: Notice) -> bool:
        """Deal with a notice that does not wait for its turn. False if this is not one."""
        if notice.kind != "drained":
            self._urgent += is_urgent(notice)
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
        if self._has_listener or self._waiting > 0 or type(self._inbox[0]) is Notice:
            return True
        if self._urgent:
            self._move_urgent_to_front()
        return self._urgent > 0

    def _move_urgent_to_front(self) -> None:
        inbox, messages, moved = self._inbox, [], 0
        while moved < self._urgent:  # from the end, as very many messages may be waiting
            if is_urgent(item := inbox.pop()):
                inbox.appendleft(item)
                moved += 1
            else:
                messages.append(item)
        inbox += reversed(messages)

    def _wake(self) -> None:
        scheduler = self._scheduler
        if self._scheduled or not (self._can_receive and self._can_deliver()):
            return
        self._scheduled = 1
        if self._in_node:
            ready = scheduler.service(PollPhase).add
            if running.scheduler is scheduler:
                ready(self)
            else:
                scheduler.call_from_any_thread(ready, self)
        else:
            scheduler.call_from_any_thread(self._post_task)

    def _post_task(self) -> None:
        self._scheduler.post(self._scheduler.own_job("message", self._deliver_one))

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
        scheduler, inbox = self._scheduler, self._inbox
        while most and inbox and inbox is self._inbox:
            if not (self._has_listener or self._waiting or self._can_deliver()):
                return
            most -= 1
            item = inbox.popleft()
            if type(item) is bytes and self._sole_listener and not self._iterators:
                try:  # the usual case, at a third of the cost of `_on_message`
                    value = loads(item)
                except (Exception, SystemExit) as error:
                    self._on_unreadable(unreadable(error))
                else:
                    self._call("message", self._sole_listener, (value,))
            elif type(item) is Notice:
                self._urgent -= is_urgent(item)
                self._on_notice(item)
            else:
                self._on_message(item)  # type: ignore[arg-type]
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
        if "message" in self._listeners:
            ports = [each for each in opened if isinstance(each, Transferable)] if opened else ()
            self._tell_all(MessageEvent("message", value, ports), value)
        else:
            self._emit("message", value)

    def _on_unreadable(self, error: DataCloneError) -> None:
        if "messageerror" in self._subscriptions or "messageerror" in self._listeners:
            self._tell_all(MessageEvent("messageerror", error), error)
        else:
            self._failure = error  # so that `async for` does not end as if all had come
            self._scheduler.process.report(error)

    def _on_notice(self, notice: Notice) -> None:
        if notice.kind == "drain":
            self._send(Notice("drained"))

    def _emit(self, event: str, *args: Any) -> None:
        if event in self._subscriptions:  # the hooks get to see its first listener
            self._call(event, self.listeners(event)[0], args, functools.partial(self.emit, event))

    def _call(self, event: str, listener: Any, args: Any, through: Callback | None = None) -> None:
        job = _ListenerCall(f"{event} listener", listener, args, through or listener)
        job.context = self._context.copy()
        self._scheduler.adopt(job)
        self._scheduler.call(job)

    def _tell_all(self, event: Event, *args: Any) -> None:
        """Listeners of both kinds, in the order of their adding. Node's kind gets `args`."""
        if event.type not in self._listeners:
            self._emit(event.type, *args)
            return
        others = [
            (each.order, functools.partial(self._tell_one, event.type, each, args))
            for each in self._subscriptions.get(event.type, ())
        ]
        # Chromium has a checkpoint after each listener, and Node one after them all.
        if not self._in_node or len(self._listeners[event.type]) + len(others) == 1:
            self._dispatch(event, self._scheduler, others)
        else:
            self._call(event.type, self.dispatch_event, (event, None, others), self._dispatch)

    def _tell_one(self, event: str, subscription: Any, args: tuple[Any, ...]) -> Any:
        if subscription.once:
            self._unsubscribe(event, subscription)
        return subscription.callback(*args[: subscription.arity])

    def _announce_close(self) -> None:
        if self._in_node:
            self._tell_all(Event("close"))
        else:
            self._emit("close")

    def _live_iterators(self) -> list[MessageIterator]:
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
