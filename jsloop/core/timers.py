"""Pending timers, kept as Node keeps them: a linked list per duration, and a heap of lists.

Timers of one duration come due in the order they were set, so setting and clearing take
constant time. The heap is tidied lazily: an entry may be earlier than its list, never later.
asyncio's timers share the heap, one entry each, so both kinds run in one order.
"""

from __future__ import annotations

import asyncio
import itertools
import weakref
from collections.abc import Callable, Iterator
from contextvars import Context, copy_context
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

from jsloop.core.callbacks import Callback, name_of
from jsloop.core.clock import MILLISECOND, NEVER
from jsloop.core.origins import RunContext

if TYPE_CHECKING:
    from jsloop.core.scheduler import Scheduler

# Noting a timer's source line costs as much as setting it, so mass-produced ones go without.
ORIGINS_PER_TURN = 100

_ids = itertools.count(1)
_id_of: weakref.WeakKeyDictionary[Timeout, int] = weakref.WeakKeyDictionary()
_timer_by_id: weakref.WeakValueDictionary[str, Timeout] = weakref.WeakValueDictionary()


class Timeout:
    """The handle that `set_timeout` and `set_interval` return."""

    __slots__ = (
        "__weakref__", "_next", "_previous", "_referenced", "_timers",
        "args", "callback", "context", "delay", "due", "nesting", "serial",
    )  # fmt: skip

    api = "set_timeout"
    repeats = False
    is_task = True

    callback: Callback | None  # None once cleared
    args: tuple[Any, ...]
    context: RunContext | None
    delay: float
    due: int | None  # None unless it is waiting to run
    nesting: int  # browser mode only
    serial: int  # browser mode only: ties go to the timer that was set first
    _timers: Timers
    _referenced: bool
    _next: Any  # a Timeout or the TimerList; None outside a list
    _previous: Any

    def ref(self) -> Self:
        """Keep the program alive while this timer is pending, as a new timer does."""
        return self._set_referenced(True)

    def unref(self) -> Self:
        """Let the program end although this timer is pending."""
        return self._set_referenced(False)

    def has_ref(self) -> bool:
        return self._referenced

    def refresh(self) -> Self:
        """Start the full delay again, also after firing. A cleared timer stays cleared."""
        if self.callback is not None:
            self._disarm()
            self._timers.start(self)
        return self

    def cancel(self) -> None:
        """The same as `clear_timeout(timer)`."""
        clear_timeout(self)

    def __int__(self) -> int:
        """An id that `clear_timeout` takes in place of the handle."""
        if self not in _id_of:
            _id_of[self] = next(_ids)
            _timer_by_id[str(_id_of[self])] = self
        return _id_of[self]

    def __repr__(self) -> str:
        if self.callback is None:
            return f"<{type(self).__name__} cleared>"
        return f"<{type(self).__name__} {name_of(self.callback)} {self.delay:g} ms>"

    def _set_referenced(self, referenced: bool) -> Self:
        if self._next is not None:
            self._timers.referenced += referenced - self._referenced
        self._referenced = referenced
        return self

    def _disarm(self) -> None:
        self.due = None
        following = self._next
        if following is not None:
            following._previous = self._previous
            self._previous._next = following
            self._next = self._previous = None
            if self._referenced:
                self._timers.referenced -= 1


class Interval(Timeout):
    __slots__ = ()
    api = "set_interval"
    repeats = True


class Alarm(Timeout):
    """A timer of jsloop's own that only queues something, so it is no task itself."""

    __slots__ = ()
    api = "delayed task"
    is_task = False


class TimerList:
    """The head of a circular list of timers, and that list's place in the heap."""

    __slots__ = ("_next", "_previous", "due", "key", "order")

    def __init__(self, key: object, due: int, order: int) -> None:
        self._next: Any = self
        self._previous: Any = self
        self.key = key
        self.due = due
        self.order = order

    def cancelled(self) -> bool:
        return self._next is self

    def __iter__(self) -> Iterator[Timeout]:
        timer = self._next
        while timer is not self:
            yield timer
            timer = timer._next


class Deadline(asyncio.TimerHandle):
    """The handle of `loop.call_later` and `loop.call_at`, which fill in its slots themselves."""

    __slots__ = ("keeps_alive",)

    if TYPE_CHECKING:

        def __init__(self) -> None: ...

    else:
        __init__ = object.__init__

    keeps_alive: Timers | None
    _when: float
    _callback: Any
    _context: Any  # None stands for an empty context, which spares the collector an object
    _loop: Any
    _repr: str | None
    _source_traceback: Any

    def get_context(self) -> Any:
        if self._context is None:
            self._context = Context()
        return self._context

    def cancel(self) -> None:
        if self.keeps_alive is not None:
            self.keeps_alive.referenced -= 1
        self._cancelled = True
        self.keeps_alive = self._callback = self._args = None  # type: ignore[assignment]


# Due time; then the time and the order of joining the heap, which break ties.
Entry: TypeAlias = tuple[int, int, int, TimerList | Deadline]


class Timers:
    """Node's timers: a list runs all its due members before the next list starts."""

    shortest_delay = 1
    _queued = 0  # timers that came due and wait as tasks, which only the browser's do

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.now = scheduler.clock.now
        self.heap: list[Entry] = []
        self.referenced = 0
        self.origins_left = ORIGINS_PER_TURN
        self.latest_deadline = 0.0  # `when` of the last asyncio timer that ran
        self.order = itertools.count()
        self._lists: dict[object, TimerList] = {}
        self._tidy_at = 64
        self._last_set_at = 0
        self._resumes_at = 0

    def arm(self, timer: Timeout, key: object = None, due: int | None = None) -> None:
        """Put a timer in the list for `key`; by default that of its delay, counted from now."""
        if due is None:
            key = delay = timer.delay
            self._last_set_at = now = self.now()
            if type(delay) is int:
                due = now + delay * MILLISECOND
            else:  # a fraction delays the timer, but does not change its place in the order
                key, due = int(delay), now + round(delay * MILLISECOND)
        members = self._lists.get(key)
        if members is None:
            members = self._open_list(key, due)
        elif members._next is members:
            if due < members.due:
                members = self._open_list(key, due)
            else:  # the empty list's entry is still in the heap, and is corrected on its way out
                members.due = due
                members.order = next(self.order)
        timer.due = due
        timer._next = members
        timer._previous = last = members._previous
        last._next = members._previous = timer
        if timer._referenced:
            self.referenced += 1

    start: ClassVar[Callable[[Any, Timeout], None]] = arm

    def push(self, entry: Entry) -> None:
        heap = self.heap
        if len(heap) >= self._tidy_at and len(heap) >= 2 * self.referenced:
            self._tidy()
        heappush(heap, entry)
        if entry[0] < self.scheduler.alarm_due:
            self.scheduler.replan()

    def next_due(self) -> int:
        """When the loop must next look at its timers."""
        while self.heap:
            due, _, order, source = self.heap[0]
            if isinstance(source, TimerList):
                if source._next is source or self._is_stale(source, due, order):
                    heappop(self.heap)
                    self._put_back(source, keep_place=order != source.order)
                    continue
            elif source._cancelled:
                heappop(self.heap)
                continue
            return due if due > self._resumes_at else self._resumes_at
        return NEVER

    def run_due(self) -> None:
        """Run what was due when this phase began."""
        heap = self.heap
        now = self.now()
        if not heap or heap[0][0] > now or now < self._resumes_at:
            return
        newest = next(self.order)
        postponed = []
        try:
            while heap and heap[0][0] <= now:
                entry = heappop(heap)
                _, _, order, source = entry
                if isinstance(source, TimerList):
                    self._run_list(source, entry, now)
                elif order > newest:
                    postponed.append(entry)
                elif self._queued and not source._cancelled and self._must_wait():
                    postponed.append(entry)
                    break  # later timers wait behind it, or slow intervals would starve it
                elif not source._cancelled:
                    self._run_deadline(source)
        finally:
            for entry in postponed:
                heappush(heap, entry)

    def __iter__(self) -> Iterator[Timeout | Deadline]:
        for *_, source in self.heap:
            if isinstance(source, Deadline) and not source.cancelled():
                yield source
        for members in self._lists.values():
            yield from members

    def clear(self) -> None:
        """Clear every JavaScript timer; asyncio's belong to tasks that have yet to unwind."""
        for timer in [timer for timer in self if isinstance(timer, Timeout)]:
            timer.cancel()

    def _run_list(self, members: TimerList, entry: Entry, now: int) -> None:
        if entry[2] != members.order:
            self._put_back(members, keep_place=True)
            return
        scheduler = self.scheduler
        try:
            while (timer := members._next) is not members and timer.due <= now:
                # Node picks a timer before the last one's microtasks: they can only clear it.
                if scheduler.microtasks or scheduler.ticks:
                    scheduler.checkpoint()
                    if timer.callback is None:
                        continue
                timer._disarm()
                if timer.repeats:
                    self._beat(timer)
                else:
                    scheduler.call(timer.callback, timer.args, timer.context)
        finally:
            self._put_back(members, keep_place=False)
        # Setting a timer makes Node see the time, and what is then overdue waits another 1 ms.
        if self._last_set_at > now + MILLISECOND:
            self._resumes_at = self._last_set_at + MILLISECOND
        if scheduler.microtasks or scheduler.ticks:
            scheduler.checkpoint()

    def _beat(self, interval: Timeout) -> None:
        self._last_set_at = started = self.now()
        self.scheduler.call(call_in_own_context, (interval,), interval.context)
        if interval.callback is not None:
            if interval.due is not None:  # it refreshed itself, which Node overrules
                interval._disarm()
            self.arm(interval, int(interval.delay), started + round(interval.delay * MILLISECOND))

    def _must_wait(self) -> bool:
        """Whether an asyncio timer that is due has to let earlier timers run first."""
        return False

    def _run_deadline(self, deadline: Deadline) -> None:
        if deadline.keeps_alive is not None:
            deadline.keeps_alive = None
            self.referenced -= 1
        if deadline._when > self.latest_deadline:
            self.latest_deadline = deadline._when
        if deadline._context is None:
            deadline._context = Context()
        deadline._run()
        if self.scheduler.microtasks or self.scheduler.ticks:
            self.scheduler.checkpoint()

    def _is_stale(self, members: TimerList, due: int, order: int) -> bool:
        # Node wakes for a cleared first timer and looks again; a virtual clock must not stop there.
        early = members._next.due != due and self.scheduler.clock.is_virtual
        return early or order != members.order

    def _open_list(self, key: object, due: int) -> TimerList:
        members = TimerList(key, due, next(self.order))
        self.push((due, self.now(), members.order, members))
        self._lists[key] = members
        return members

    def _put_back(self, members: TimerList, keep_place: bool) -> None:
        if members._next is members:
            self._forget(members)
            return
        if not keep_place:
            members.due = members._next.due
            members.order = next(self.order)
        heappush(self.heap, (members.due, self._since(members, keep_place), members.order, members))

    def _since(self, members: TimerList, keeps_place: bool) -> int:
        """When a list took its place in the heap. Node gives it a new one each time it has run."""
        return members.due - int(members._next.delay) * MILLISECOND if keeps_place else self.now()

    def _forget(self, members: TimerList) -> None:
        if self._lists.get(members.key) is members:
            del self._lists[members.key]

    def _tidy(self) -> None:
        """Drop what was cleared, so that memory follows the timers that are still pending."""
        live = []
        for entry in self.heap:
            source = entry[3]
            if not source.cancelled():
                live.append(entry)
            elif isinstance(source, TimerList):
                self._forget(source)
        self.heap[:] = live
        heapify(self.heap)
        self._tidy_at = 2 * len(live) + 64


def clear_timeout(timer: Timeout | int | str | None) -> None:
    """Cancel a timeout or an interval, by handle or id. Anything else is ignored, as in Node."""
    if isinstance(timer, Timeout):
        timer._disarm()
        timer.callback = timer.context = None
        timer.args = ()
    elif type(timer) in (int, str):
        clear_timeout(_timer_by_id.get(str(timer)))


def call_in_own_context(interval: Any) -> Any:
    """One run of an interval must not see the context variables that the last run set."""
    return copy_context().run(interval.callback, *interval.args)
