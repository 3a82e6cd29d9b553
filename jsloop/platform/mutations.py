"""`MutationObserver`, and the dicts and lists that it watches in place of a DOM."""

import functools
import itertools
import operator
import sys
import weakref
from collections import UserList
from collections.abc import Callable, Iterable
from contextvars import copy_context
from typing import Any, Literal, NamedTuple, Self, SupportsIndex, overload

from jsloop.host import current
from jsloop.kernel import (
    STOPS,
    Callback,
    Job,
    Scheduler,
    arity,
    inherited_priority,
    require_callable,
)
from jsloop.platform.pointers import with_pointers

_next_age = itertools.count().__next__


class MutationRecord(NamedTuple):
    """One change. In a list's "splice", `key` is an index and both values are lists of items."""

    type: Literal["add", "update", "delete", "splice"]
    target: Any
    key: Any
    old_value: Any
    new_value: Any


@with_pointers()
class MutationObserver:
    """Calls `callback(records, observer)` in a microtask, with all changes since its last call."""

    def __init__(self, callback: Callback) -> None:
        require_callable("MutationObserver", callback)
        self._callback = callback
        self._context = copy_context()
        self._context.run(inherited_priority.set, None)
        self._age = _next_age()
        self._records: list[MutationRecord] = []
        self._targets: weakref.WeakValueDictionary[int, _Observable] = weakref.WeakValueDictionary()

    def observe(self, target: dict[Any, Any] | UserList[Any]) -> None:
        if not isinstance(target, _Observable):
            raise TypeError(
                f"observe() needs the result of observable(dict or list), not a plain "
                f"{type(target).__name__}"
            )
        self._scheduler = current()
        self._targets[id(target)] = target
        target._observers[self] = None

    def disconnect(self) -> None:
        """Stop observing everything, and drop the records that are waiting."""
        while self._targets:
            _, target = self._targets.popitem()
            del target._observers[self]
        self._records = []

    def take_records(self) -> list[MutationRecord]:
        """The records that are waiting. The callback will not get them."""
        records, self._records = self._records, []
        return records

    def _add(self, record: MutationRecord) -> None:
        if id(record.target) not in self._targets:  # another thread's change has come too late
            return
        self._records.append(record)
        scheduler = self._scheduler
        waiting = scheduler.service(_waiting_observers)
        if not waiting:
            job = _Delivery("MutationObserver", self._callback, ())
            scheduler.schedule(job)
            scheduler.enqueue(job, scheduler.microtasks)
        waiting.add(self)


class _Delivery(Job):
    """As in the DOM, one microtask serves all observers, in the order in which they were made.

    A trace knows it by the callback of the observer that got the first record.
    """

    __slots__ = ()

    def run(self) -> None:
        self.has_started = True
        waiting = self.scheduler.service(_waiting_observers)
        observers = sorted(waiting, key=operator.attrgetter("_age"))
        waiting.clear()
        for observer in observers:
            if records := observer.take_records():
                callback, self.context = observer._callback, observer._context.copy()
                try:
                    self.invoke(callback, (records, observer)[: arity(callback)])
                except STOPS:
                    raise
                except BaseException as error:
                    self.fail(error)


def _waiting_observers(scheduler: Scheduler) -> set[MutationObserver]:
    return set()


@overload
def observable[K, V](value: dict[K, V]) -> dict[K, V]: ...
@overload
def observable[V](value: list[V] | UserList[V]) -> UserList[V]: ...
def observable(value: Any) -> Any:
    """A shallow copy of a dict or list, whose changes a `MutationObserver` can see."""
    if isinstance(value, _Observable):
        return value
    if isinstance(value, dict):
        return ObservableDict(value)
    if isinstance(value, list | UserList):
        return ObservableList(value)
    raise TypeError(f"observable() needs a dict or a list, not {type(value).__name__}")


class _Observable:
    @functools.cached_property
    def _observers(self) -> dict[MutationObserver, None]:
        return {}

    def __getstate__(self) -> None:
        """Nobody observes a copy."""

    def _report(self, type: Any, key: Any, old_value: Any, new_value: Any) -> None:
        for observer in list(self._observers):
            record = MutationRecord(type, self, key, old_value, new_value)
            observer._scheduler.call_from_any_thread(observer._add, record)


class ObservableDict(_Observable, dict[Any, Any]):
    def __setitem__(self, key: Any, value: Any) -> None:
        kind, old = "update" if key in self else "add", self.get(key)
        super().__setitem__(key, value)
        self._report(kind, key, old, value)

    def __delitem__(self, key: Any) -> None:
        self._report("delete", key, super().pop(key), None)

    def pop(self, key: Any, *default: Any) -> Any:
        was_there, value = key in self, super().pop(key, *default)
        if was_there:
            self._report("delete", key, value, None)
        return value

    def popitem(self) -> tuple[Any, Any]:
        key, value = super().popitem()
        self._report("delete", key, value, None)
        return key, value

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, /, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value

    def __ior__(self, other: Any) -> Self:  # type: ignore[misc]
        self.update(other)
        return self


def _rearranging(method: Callable[..., Any]) -> Any:
    """A change that is not in one place is reported as a splice of the whole list."""

    def rearrange(self: ObservableList, *args: Any, **kwargs: Any) -> Any:
        before = list(self.data)
        try:
            return method(self, *args, **kwargs)
        finally:  # a sort that fails may have moved some items
            if len(before) != len(self) or any(
                map(operator.is_not, before, self.data, strict=True)
            ):
                self._report("splice", 0, before, list(self.data))

    return rearrange


class ObservableList(_Observable, UserList[Any]):
    """No subclass of `list`, since `heapq` would change that without calling any method."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), None, iter(self.data)

    def __copy__(self) -> Self:
        return type(self)(self.data)

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice) and index.step not in (None, 1):
            _rearranging(UserList.__setitem__)(self, index, value)
        else:
            self._splice(index, list(value) if isinstance(index, slice) else [value])

    def __delitem__(self, index: Any) -> None:
        if isinstance(index, slice) and index.step not in (None, 1):
            _rearranging(UserList.__delitem__)(self, index)
        else:
            self._splice(index, [])

    def append(self, item: Any) -> None:
        self.extend([item])

    def extend(self, items: Iterable[Any]) -> None:
        self[sys.maxsize :] = items

    def __iadd__(self, items: Iterable[Any]) -> Self:
        self.extend(items)
        return self

    def insert(self, index: SupportsIndex, item: Any) -> None:
        self[index:index] = [item]

    def pop(self, index: SupportsIndex = -1) -> Any:
        item = self[operator.index(index)]
        del self[index]
        return item

    def remove(self, item: Any) -> None:
        del self[self.index(item)]

    def clear(self) -> None:
        del self[:]

    sort = _rearranging(UserList.sort)
    reverse = _rearranging(UserList.reverse)
    __imul__ = _rearranging(UserList.__imul__)

    def _splice(self, where: Any, added: list[Any]) -> None:
        if not isinstance(where, slice):
            self[where]  # raises the list's own error for a wrong index
            position = operator.index(where) % len(self)
            where = slice(position, position + 1)
        start, removed = where.indices(len(self))[0], self.data[where]
        self.data[where] = added
        if removed or added:
            self._report("splice", start, removed, added)
