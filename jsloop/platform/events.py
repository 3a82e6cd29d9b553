"""The DOM's events, without a tree: `EventTarget`, `Event`, `CustomEvent`."""

from __future__ import annotations

from collections.abc import Iterable
from contextvars import copy_context
from operator import attrgetter
from types import CoroutineType
from typing import TYPE_CHECKING, Any, Self

from jsloop.host import current, next_tick, scheduler_if_any
from jsloop.kernel import (
    STOPS,
    Callback,
    Job,
    Scheduler,
    arity,
    identity_of,
    inherited_priority,
    require_callable,
    running,
)
from jsloop.platform.emitter import next_order
from jsloop.platform.pointers import with_pointers

if TYPE_CHECKING:
    from jsloop.platform.abort import AbortSignal


@with_pointers("time_stamp")
class Event:
    target: EventTarget | None = None
    current_target: EventTarget | None = None  # the target, while the event is being dispatched
    default_prevented = False
    is_trusted = False  # true for an event that arrived as a task of its own
    _is_stopped = False
    _is_in_passive_listener = False

    def __init__(self, type: str, *, cancelable: bool = False, bubbles: bool = False) -> None:
        self.type = type
        self.cancelable = cancelable
        self.bubbles = bubbles
        scheduler = scheduler_if_any()
        # As `performance.now()`. One that is posted from another thread is stamped then.
        self.time_stamp = scheduler.timestamp(scheduler.clock.now()) if scheduler else 0.0

    def prevent_default(self) -> None:
        if self.cancelable and not self._is_in_passive_listener:
            self.default_prevented = True

    def stop_immediate_propagation(self) -> None:
        """Skip the listeners that have not run yet."""
        self._is_stopped = True

    def stop_propagation(self) -> None:
        """There is no tree to bubble through, so there is nothing to stop, as in Node."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.type!r}>"


class CustomEvent(Event):
    def __init__(
        self, type: str, detail: Any = None, *, cancelable: bool = False, bubbles: bool = False
    ) -> None:
        Event.__init__(self, type, cancelable=cancelable, bubbles=bubbles)
        self.detail = detail


class _Listener:
    __slots__ = (
        "callback", "capture", "context", "is_removed", "on_abort", "once", "order", "owner",
        "passive", "signal", "takes_event",
    )  # fmt: skip

    def __init__(
        self,
        callback: Callback,
        owner: object,
        once: bool = False,
        capture: bool = False,
        passive: bool = False,
        order: int | None = None,
    ) -> None:
        self.use(callback)
        self.owner = owner  # its id is the key, so it has to stay alive
        self.once = once
        self.capture = capture
        self.passive = passive
        self.order = next_order() if order is None else order
        self.is_removed = False
        self.signal: AbortSignal | None = None
        self.on_abort: Any = None

    def use(self, callback: Callback) -> None:
        self.callback = callback
        self.takes_event = arity(callback) > 0
        self.context = context = copy_context()
        if context.get(inherited_priority) is not None:  # an event's task has its own priority
            context.run(inherited_priority.set, None)


class _Listeners(dict[object, _Listener]):
    """Those of one type of event, by their identities. Copied listeners have other identities."""

    def __reduce__(self) -> tuple[Any, ...]:
        fields = attrgetter("callback", "owner", "once", "capture", "passive", "signal")
        return _Listeners, (), list(map(fields, self.values()))

    def __setstate__(self, listeners: list[tuple[Any, ...]]) -> None:
        for *fields, _signal in listeners:  # a signal refuses to be copied
            listener = _Listener(*fields)
            self[_key_of(listener.owner, listener.capture)] = listener


def _key_of(listener: object, capture: bool) -> object:
    """With no tree, all that `capture` does is to make a separate listener of the same function."""
    return ("capture", identity_of(listener)) if capture else identity_of(listener)


_NONE = _Listeners()


@with_pointers()
class EventTarget:
    _listeners: dict[str, _Listeners]
    _home: Scheduler | None  # where `post_event` delivers

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in `__init__`, which a subclass need not call.
        target = super().__new__(cls)
        target._listeners = {}
        target._home = scheduler_if_any()
        return target

    def __getstate__(self) -> Any:
        """A copy belongs to the loop that it is made on."""
        state = super().__getstate__()
        attributes: Any = state[0] if isinstance(state, tuple) else state  # with slots, or without
        attributes = {name: value for name, value in attributes.items() if name != "_home"}
        return (attributes, state[1]) if isinstance(state, tuple) else attributes

    def add_event_listener(
        self,
        type: str,
        listener: Any,
        *,
        once: bool = False,
        signal: AbortSignal | None = None,
        capture: bool = False,
        passive: bool = False,
    ) -> None:
        """Call `listener(event)` for events of this type. Adding it twice changes nothing."""
        if not isinstance(type, str):
            raise TypeError(f"add_event_listener() takes the event's type first, not {type!r}")
        callback = listener if callable(listener) else getattr(listener, "handle_event", listener)
        require_callable("add_event_listener", callback)
        if signal is not None and require_signal("add_event_listener", signal).aborted:
            return
        key = _key_of(listener, capture)
        if key in self._listeners.get(type, ()):
            return
        entry = _Listener(callback, listener, once, capture, passive)
        self._add(type, key, entry)
        if signal is not None:
            entry.signal, entry.on_abort = signal, lambda _: self._remove(type, key)
            signal.subscribe(entry.on_abort)

    def remove_event_listener(self, type: str, listener: Any, *, capture: bool = False) -> None:
        self._remove(type, _key_of(listener, capture))

    def dispatch_event(self, event: Event) -> bool:
        """Call the listeners now, one after another. False if one prevented the default."""
        return self._dispatch(_checked(event), as_task_of=None)

    def post_event(self, event: Event) -> None:
        """Deliver an event from outside, from any thread, the way a real click arrives.

        It gets a task of its own, with a checkpoint after each listener.
        """
        _checked(event)
        home = self._home
        if home is None or home.loop.is_closed():
            home = scheduler_if_any() or home or current()
        job = home.own_job(f"{event.type} event", self._dispatch, event, home)
        if running.scheduler is home:
            home.post(job)
        else:
            event.time_stamp = home.timestamp(home.clock.now())
            home.call_from_any_thread(home.post, job)

    def _dispatch(
        self,
        event: Event,
        as_task_of: Scheduler | None,
        others: Iterable[tuple[int, Callback]] = (),
    ) -> bool:
        """`others` are functions to call among the listeners, each with its place in the order."""
        if event.current_target is not None:
            raise RuntimeError(f"{event!r} is already being dispatched; make a new one")
        event.target = event.current_target = self
        event.is_trusted = as_task_of is not None
        listeners = list(self._listeners.get(event.type, _NONE).items())
        if others:
            listeners += [(None, _Listener(call, None, order=order)) for order, call in others]
            listeners.sort(key=lambda each: each[1].order)
        try:
            for key, listener in listeners:
                if listener.is_removed:
                    continue
                if listener.once:
                    self._remove(event.type, key)
                args = (event,) if listener.takes_event else ()
                event._is_in_passive_listener = listener.passive
                if as_task_of is None:
                    _call_listener(listener.callback, args)
                else:
                    as_task_of.run(_ListenerCall(as_task_of, event, listener, args))
                if event._is_stopped:
                    break
        finally:
            event.current_target = None
            event._is_stopped = event._is_in_passive_listener = False
        return not event.default_prevented

    def _add(self, type: str, key: object, listener: _Listener) -> None:
        self._home = scheduler_if_any() or self._home
        self._listeners.setdefault(type, _Listeners())[key] = listener
        self._listeners_changed(type)

    def _remove(self, type: str, key: object) -> None:
        listener = self._listeners.get(type, _NONE).pop(key, None)
        if listener is None:
            return
        listener.is_removed = True
        if listener.signal is not None:
            listener.signal.unsubscribe(listener.on_abort)
        if not self._listeners[type]:
            del self._listeners[type]
        self._listeners_changed(type)

    def _listeners_changed(self, type: str) -> None:
        """For subclasses that act on whether anyone listens."""


class EventHandler:
    """An attribute such as `onabort`: one listener, which keeps its place when replaced."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self._type = name.removeprefix("on")

    def __get__(self, target: EventTarget | None, owner: type | None = None) -> Any:
        if target is None:
            return self
        listener = target._listeners.get(self._type, _NONE).get(self._name)
        return listener and listener.callback

    def __set__(self, target: EventTarget, callback: Callback | None) -> None:
        if callback is None:
            target._remove(self._type, self._name)
            return
        require_callable(self._name, callback)
        listener = target._listeners.get(self._type, _NONE).get(self._name)
        if listener is None:
            target._add(self._type, self._name, _Listener(callback, self._name))
        else:
            listener.use(callback)


def require_signal(api: str, signal: Any) -> AbortSignal:
    if not hasattr(signal, "throw_if_aborted"):  # AbortSignal is built on this module
        hint = " Pass controller.signal." if hasattr(signal, "signal") else ""
        raise TypeError(f"{api}() needs an AbortSignal, not {type(signal).__name__}.{hint}")
    return signal  # type: ignore[no-any-return]


def _call_listener(callback: Callback, args: tuple[Any, ...]) -> None:
    try:
        result = callback(*args)
        if type(result) is CoroutineType:
            current().host.start_coroutine(_reporting_errors(result), copy_context())
    except STOPS:
        raise
    except BaseException as error:
        _report(error)


class _ListenerCall(Job):
    """A listener that the loop calls, on an empty stack."""

    __slots__ = ()

    def __init__(self, scheduler: Scheduler, event: Event, listener: _Listener, args: Any) -> None:
        self.prepare(f"{event.type} listener", listener.callback, args)
        self.context = listener.context.copy() or None
        scheduler.adopt(self)

    def run(self) -> None:
        self.get_context().run(_call_listener, self.callback, self.args)  # type: ignore[arg-type]


async def _reporting_errors(listener: Any) -> None:
    try:
        await listener
    except Exception as error:
        if not current().in_node:
            raise
        _report(error)  # Node makes this an uncaught exception, not an unhandled rejection


def _report(error: BaseException) -> None:
    """The dispatch goes on. The browser reports the error at once, Node on a later tick."""
    if scheduler_if_any() is None:
        raise error  # with no loop to report to, the caller is the only one to tell
    scheduler = current()
    if scheduler.in_node:
        next_tick(_raise, error)
    else:
        scheduler.process.report(error)


def _raise(error: BaseException) -> None:
    raise error


def _checked(event: Event) -> Event:
    if not isinstance(event, Event):
        hint = f" Write Event({event!r})." if isinstance(event, str) else ""
        raise TypeError(f"an Event is needed, not {type(event).__name__}.{hint}")
    return event
