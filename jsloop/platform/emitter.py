"""Node's `EventEmitter`.

It is not built on pyee, which keeps a listener once however often it is added, cannot put one
first, and raises when asked to remove a stranger. Each of those changes what a ported program does.
"""

import itertools
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextvars import copy_context
from types import CoroutineType, FunctionType
from typing import Any, Self, overload

from jsloop.host import current
from jsloop.kernel import Callback, arity, identity_of, require_callable
from jsloop.platform.pointers import with_pointers

next_order = itertools.count(1).__next__  # of adding, for a port, which has two kinds of listener


class UnhandledErrorEvent(Exception):  # noqa: N818 - it is the event that went unhandled
    """An `"error"` event had no listener, and its argument is no exception."""


class _Subscription:
    __slots__ = ("arity", "callback", "identity", "is_spent", "once", "order")

    def __init__(self, callback: Callback, once: bool) -> None:
        self.callback = callback
        self.identity = identity_of(callback)
        self.arity = arity(callback)
        self.once = once
        self.is_spent = False
        self.order = 0


class _Subscriptions:
    """One event's subscriptions. Thousands may wait on it, so each leaves in constant time."""

    __slots__ = ("by_identity", "in_order", "snapshot")

    def __init__(self) -> None:
        self.in_order: OrderedDict[_Subscription, None] = OrderedDict()
        self.by_identity: dict[object, list[_Subscription]] = {}
        self.snapshot: tuple[_Subscription, ...] | None = None

    def __iter__(self) -> Iterator[_Subscription]:
        return iter(self.in_order)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Subscriptions, (), list(self.in_order)

    def __setstate__(self, subscriptions: list[_Subscription]) -> None:
        for each in subscriptions:  # a copied listener has another identity
            each.identity = identity_of(each.callback)
            self.add(each, first=False)

    def add(self, subscription: _Subscription, first: bool) -> None:
        subscription.order = -next_order() if first else next_order()
        self.in_order[subscription] = self.snapshot = None
        twins = self.by_identity.setdefault(subscription.identity, [])
        twins.insert(0 if first else len(twins), subscription)
        if first:
            self.in_order.move_to_end(subscription, last=False)

    def remove(self, subscription: _Subscription) -> None:
        del self.in_order[subscription]
        self.snapshot = None
        twins = self.by_identity[subscription.identity]
        twins.pop() if twins[-1] is subscription else twins.remove(subscription)
        if not twins:
            del self.by_identity[subscription.identity]


_NONE = _Subscriptions()


@with_pointers(setMaxListeners="there is no limit on listeners")
class EventEmitter:
    _subscriptions: dict[Hashable, _Subscriptions]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # Not in `__init__`, which a subclass need not call.
        emitter = super().__new__(cls)
        emitter._subscriptions = {}
        return emitter

    @overload
    def on[F: Callback](self, event: Hashable) -> Callable[[F], F]: ...
    @overload
    def on(self, event: Hashable, listener: Callback) -> Self: ...
    def on(self, event: Hashable, listener: Any = ...) -> Any:
        """Call `listener` with the arguments of each `emit(event, ...)`. Also a decorator."""
        return self._subscribe("on", event, listener, once=False, first=False)

    add_listener = on

    @overload
    def once[F: Callback](self, event: Hashable) -> Callable[[F], F]: ...
    @overload
    def once(self, event: Hashable, listener: Callback) -> Self: ...
    def once(self, event: Hashable, listener: Any = ...) -> Any:
        return self._subscribe("once", event, listener, once=True, first=False)

    def prepend_listener(self, event: Hashable, listener: Callback) -> Self:
        self._subscribe("prepend_listener", event, listener, once=False, first=True)
        return self

    def prepend_once_listener(self, event: Hashable, listener: Callback) -> Self:
        self._subscribe("prepend_once_listener", event, listener, once=True, first=True)
        return self

    def off(self, event: Hashable, listener: Callback) -> Self:
        """Remove the listener's latest registration, if it has one."""
        if twins := self._subscriptions.get(event, _NONE).by_identity.get(identity_of(listener)):
            self._unsubscribe(event, twins[-1])
        return self

    remove_listener = off

    def remove_all_listeners(self, event: Hashable = None) -> Self:
        events = sorted(self._subscriptions, key=lambda name: name == "remove_listener")
        for name in events if event is None else [event]:
            for subscription in list(reversed(self._subscriptions.get(name, _NONE).in_order)):
                self._unsubscribe(name, subscription)
        return self

    def emit(self, event: Hashable, *args: Any) -> bool:
        """Call the listeners now, and return whether there were any. Their errors come out here."""
        subscriptions = self._subscriptions.get(event)
        if subscriptions is None:
            if event == "error":
                error = args[0] if args else None
                raise error if isinstance(error, BaseException) else UnhandledErrorEvent(error)
            return False
        count = len(args)
        if subscriptions.snapshot is None:
            subscriptions.snapshot = tuple(subscriptions.in_order)
        for subscription in subscriptions.snapshot:
            if subscription.once:
                if subscription.is_spent:  # by an `emit` from within an earlier listener
                    continue
                subscription.is_spent = True
                self._unsubscribe(event, subscription)
            if count <= subscription.arity:
                result = subscription.callback(*args)
            else:
                result = subscription.callback(*args[: subscription.arity])
            if result is not None and type(result) is CoroutineType:
                current().host.start_coroutine(result, copy_context())
        return True

    def listeners(self, event: Hashable) -> list[Callback]:
        return [each.callback for each in self._subscriptions.get(event, ())]

    def listener_count(self, event: Hashable, listener: Callback | None = None) -> int:
        subscriptions = self._subscriptions.get(event, _NONE)
        if listener is None:
            return len(subscriptions.in_order)
        return len(subscriptions.by_identity.get(identity_of(listener), ()))

    def event_names(self) -> list[Hashable]:
        return list(self._subscriptions)

    def _subscribe(self, api: str, event: Hashable, listener: Any, once: bool, first: bool) -> Any:
        if listener is ...:
            if type(event) is FunctionType:
                raise TypeError(f"{api}() takes the event's name first: {api}('name', listener)")

            def decorate[F: Callback](function: F) -> F:
                self._subscribe(api, event, function, once, first)
                return function

            return decorate
        require_callable(api, listener)
        if "new_listener" in self._subscriptions:
            self.emit("new_listener", event, listener)
        if event not in self._subscriptions:
            self._subscriptions[event] = _Subscriptions()
        self._subscriptions[event].add(_Subscription(listener, once), first)
        self._listeners_changed(event)
        return self

    def _unsubscribe(self, event: Hashable, subscription: _Subscription) -> None:
        subscriptions = self._subscriptions.get(event, _NONE)
        if subscription not in subscriptions.in_order:
            return
        subscriptions.remove(subscription)
        if not subscriptions.in_order:
            del self._subscriptions[event]
        self._listeners_changed(event)
        if "remove_listener" in self._subscriptions:
            self.emit("remove_listener", event, subscription.callback)

    def _listeners_changed(self, event: Any) -> None:
        """For subclasses that act on whether anyone listens."""
