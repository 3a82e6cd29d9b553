"""Pending timers, kept as Node keeps them: a linked list per duration, and a heap of lists.

Timers of one duration come due in the order they were set, so setting and clearing take
constant time. The heap is tidied lazily: an entry may be earlier than its list, never later.
asyncio's timers share the heap, one entry each, so both kinds run in one order.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from typing import Any, Self

from jsloop.kernel.callbacks import Callback, name_of
from jsloop.kernel.checkpoint import Checkpoint
from jsloop.kernel.clock import MILLISECOND, NEVER, Clock
from jsloop.kernel.jobs import Job
from jsloop.kernel.origins import calling_code

# Noting a timer's source line costs as much as setting it, so mass-produced ones go without.
ORIGINS_PER_TURN = 100

_ids = itertools.count(1)
_id_of: weakref.WeakKeyDictionary[Timeout, int] = weakref.WeakKeyDictionary()
_timer_by_id: weakref.WeakValueDictionary[str, Timeout] = weakref.WeakValueDictionary()


class Link(Job):
    """A place in a circular list of timers."""

    __slots__ = ("due", "next", "previous")

    def unlink(self) -> None:
        self.due: Any = None  # a timer has none unless it is waiting to run
        self.next: Any = None  # None outside a list
        self.previous: Any = None


class TimerList(Link):
    """The head of a list, and that list's place in the heap."""

    __slots__ = ("key",)

    def __init__(self, key: object, due: int, order: int) -> None:
        self.prepare("", None, ())
        self.next = self.previous = self
        self.key = key
        self.due = due
        self.order = order

    def is_empty(self) -> bool:
        return self.next is self

    def __iter__(self) -> Iterator[Timeout]:
        timer = self.next
        while timer is not self:
            yield timer
            timer = timer.next


class Timeout(Link):
    """The handle that `set_timeout` and `set_interval` return."""

    __slots__ = ("__weakref__", "delay", "nesting", "repeats", "timers")

    def __init__(
        self, api: str, callback: Callback, args: tuple[Any, ...], delay: Any, timers: Timers
    ) -> None:
        self.prepare(api, callback, args)
        self.unlink()
        self.delay = delay  # milliseconds
        self.timers = timers
        self.repeats = api == "set_interval"
        self.nesting = 0  # browser mode only

    def run(self) -> None:
        """It keeps its callback, since it may be refreshed."""
        if self.repeats:  # one run must not see the context variables that the last run set
            original = self.context
            self.context = None if original is None else original.copy()
            try:
                self.invoke(self.callback, self.args)
            finally:
                self.context = None if self.is_cancelled else original
        else:
            self.invoke(self.callback, self.args)

    def ref(self) -> Self:
        """Keep the program alive while this timer is pending, as a new timer does."""
        return self._set_referenced(True)

    def unref(self) -> Self:
        """Let the program end although this timer is pending."""
        return self._set_referenced(False)

    def has_ref(self) -> bool:
        return self.referenced

    def refresh(self) -> Self:
        """Start the full delay again, also after firing. A cleared timer stays cleared."""
        if not self.is_cancelled:
            self.disarm()
            self.timers.start(self)
        return self

    def cancel(self) -> None:
        """The same as `clear_timeout(timer)`."""
        self.disarm()
        self.discard()

    def __int__(self) -> int:
        """An id that `clear_timeout` takes in place of the handle."""
        if self not in _id_of:
            _id_of[self] = next(_ids)
            _timer_by_id[str(_id_of[self])] = self
        return _id_of[self]

    def __repr__(self) -> str:
        kind = "Interval" if self.repeats else "Timeout"
        if self.is_cancelled:
            return f"<{kind} cleared>"
        return f"<{kind} {name_of(self.callback)} {self.delay:g} ms>"

    def disarm(self) -> None:
        if self.next is not None:
            self.next.previous = self.previous
            self.previous.next = self.next
            self.timers.referenced -= self.referenced
        self.unlink()

    def _set_referenced(self, referenced: bool) -> Self:
        if self.next is not None:
            self.timers.referenced += referenced - self.referenced
        self.referenced = referenced
        return self


class Timers:
    """Node's timers: a list runs all its due members before the next list starts.

    An entry of the heap is a due time; then the time and the order of joining the heap, which break
    ties; and last a `TimerList`, or the job of an asyncio timer.
    """

    def __init__(self, scheduler: Any) -> None:
        self.scheduler: Checkpoint = scheduler
        self.heap: list[tuple[int, int, int, Job]] = []
        self.referenced = 0
        self.shortest_delay = 1
        self._origins_left = ORIGINS_PER_TURN
        self._order = self._known_to_turn = 0
        self._lists: dict[object, TimerList] = {}
        self._tidy_at = 64
        self._last_set_at = 0
        self._resumes_at = 0

    def use_clock(self, clock: Clock) -> None:
        self.now = clock.now
        self._is_virtual = clock.is_virtual

    def start_time(self) -> int:
        """The time from which a new timer counts."""
        if self.scheduler.pace is not None:
            self.scheduler.pace.before_reading()
        return self.now()

    def expect_turn(self) -> None:
        """A turn has been queued, ahead of any asyncio callback that comes from now on."""
        self._known_to_turn = self._order

    def begin_turn(self) -> None:
        self._origins_left = ORIGINS_PER_TURN

    def add(self, timer: Timeout) -> None:
        """Start a new timer."""
        self.scheduler.schedule_task(timer, None)
        if self._origins_left and timer.origin is None:
            self._origins_left -= 1
            timer.origin = calling_code()
        self.start(timer)

    def start(self, timer: Timeout) -> None:
        self._last_set_at = now = self.start_time()
        self._arm_from(timer, now)
        self._announce(timer, timer.due)

    def add_deadline(self, job: Job, now: int, due: int) -> None:
        """Add an asyncio timer. Whoever cancels it calls `release`."""
        self.referenced += job.referenced
        self._push((due, now, self._next_order(), job))
        self._announce(job, due)

    def release(self, job: Job) -> None:
        self.referenced -= job.referenced
        job.referenced = False

    def next_due(self) -> int:
        """When the loop must next look at its timers."""
        while self.heap:
            due, _, order, source = self.heap[0]
            if isinstance(source, TimerList):
                if self._is_stale(source, due, order):
                    heappop(self.heap)
                    self._put_back(source, order != source.order)
                    continue
            elif source.is_cancelled:
                heappop(self.heap)
                continue
            return due if due > self._resumes_at else self._resumes_at
        return NEVER

    def run_due(self) -> None:
        """Run what was due when this phase began."""
        heap = self.heap
        if not heap:
            return
        now = self.now()
        if heap[0][0] > now or now < self._resumes_at:
            return
        newest = self._next_order()
        postponed = []
        try:
            while heap and heap[0][0] <= now:
                due, since, order, source = entry = heappop(heap)
                if isinstance(source, TimerList):
                    self._run_list(source, due, order, now)
                elif order > newest:
                    postponed.append(entry)
                elif not source.is_cancelled and self._must_wait(order, due >= since):
                    postponed.append(entry)
                    break  # later timers wait behind it, or slow intervals would starve it
                else:
                    self.release(source)
                    self.scheduler.run(source)
        finally:
            for entry in postponed:
                heappush(heap, entry)

    def __iter__(self) -> Iterator[Job]:
        for *_, source in self.heap:
            if not (isinstance(source, TimerList) or source.is_cancelled):
                yield source
        for members in self._lists.values():
            yield from members

    def due_times(self) -> dict[Job, int]:
        dues = {source: due for due, *_, source in self.heap}
        return {each: each.due if isinstance(each, Timeout) else dues[each] for each in self}

    def clear(self) -> None:
        """Clear every JavaScript timer; asyncio's belong to tasks that have yet to unwind."""
        for timer in list(self):
            if isinstance(timer, Timeout):
                timer.cancel()

    def _announce(self, job: Job, due: int) -> None:
        if self.scheduler.hooks is not None:
            self.scheduler.hooks.job_queued(job, "timers", due)

    def _next_order(self) -> int:
        self._order += 1
        return self._order

    def _arm_from(self, timer: Timeout, start: int) -> None:
        delay = timer.delay
        if type(delay) is int:
            self._arm(timer, delay, start + delay * MILLISECOND)
        else:  # a fraction delays the timer, but does not change its place in the order
            self._arm(timer, int(delay), start + round(delay * MILLISECOND))

    def _arm(self, timer: Timeout, key: object, due: int) -> None:
        members = self._lists.get(key)
        if members is None or (members.is_empty() and due < members.due):
            members = self._lists[key] = TimerList(key, due, self._next_order())
            self._append(members, timer, due)
            self._push((due, self.now(), members.order, members))
            return
        if members.is_empty():  # its entry is still in the heap, and is corrected later
            members.due = due
            members.order = self._next_order()
        self._append(members, timer, due)

    def _append(self, members: TimerList, timer: Timeout, due: int) -> None:
        timer.due = due
        timer.next = members
        timer.previous = members.previous
        members.previous.next = timer
        members.previous = timer
        self.referenced += timer.referenced

    def _push(self, entry: tuple[int, int, int, Job]) -> None:
        heap = self.heap
        if len(heap) >= self._tidy_at and len(heap) >= 2 * self.referenced:
            self._tidy()
        heappush(heap, entry)
        if heap[0] is entry:
            self.scheduler.replan()

    def _run_list(self, members: TimerList, due: int, order: int, now: int) -> None:
        if order != members.order:
            self._put_back(members, True)
            return
        scheduler = self.scheduler
        try:
            while not members.is_empty() and members.next.due <= now:
                timer: Timeout = members.next
                # Node picks a timer before the last one's microtasks: they can only clear it.
                scheduler.checkpoint()
                timer.disarm()
                if timer.repeats:
                    self._beat(timer)
                else:
                    scheduler.call(timer)
        finally:
            self._put_back(members, False)
        # Setting a timer makes Node see the time, and what is then overdue waits another 1 ms.
        if self._last_set_at > now + MILLISECOND:
            self._resumes_at = self._last_set_at + MILLISECOND
        scheduler.checkpoint()

    def _beat(self, interval: Timeout) -> None:
        if interval.is_cancelled:
            return
        self._last_set_at = started = self.now()
        self.scheduler.call(interval)
        if not interval.is_cancelled:
            interval.disarm()  # it may have refreshed itself, which Node overrules
            self._arm_from(interval, started)

    def _must_wait(self, order: int, was_in_time: bool) -> bool:
        """Whether an asyncio timer that is due has to let others run first.

        On asyncio, the callbacks that are ready when a timer is set all go before it.
        """
        return was_in_time and order > self._known_to_turn and self.scheduler.host.is_busy()

    def _is_stale(self, members: TimerList, due: int, order: int) -> bool:
        # Node wakes for a cleared first timer and looks again; a virtual clock must not stop there.
        if members.is_empty() or order != members.order:
            return True
        return bool(self._is_virtual and members.next.due != due)

    def _put_back(self, members: TimerList, keeps_place: bool) -> None:
        if members.is_empty():
            self._forget(members)
            return
        if not keeps_place:
            members.due = members.next.due
            members.order = self._next_order()
        heappush(
            self.heap, (members.due, self._since(members, keeps_place), members.order, members)
        )

    def _since(self, members: TimerList, keeps_place: bool) -> Any:
        """When a list took its place in the heap. Node gives it a new one each time it has run."""
        first: Timeout = members.next
        return members.due - int(first.delay) * MILLISECOND if keeps_place else self.now()

    def _forget(self, members: TimerList) -> None:
        if self._lists.get(members.key) is members:
            del self._lists[members.key]
        members.next = members.previous = None  # so that it is freed without the collector

    def _tidy(self) -> None:
        """Drop what was cleared, so that memory follows the timers that are still pending."""
        live = []
        for entry in self.heap:
            source = entry[3]
            if isinstance(source, TimerList) and source.is_empty():
                self._forget(source)
            elif not source.is_cancelled:
                live.append(entry)
        self.heap[:] = live
        heapify(self.heap)
        self._tidy_at = 2 * len(live) + 64


def clear_timeout(timer: Timeout | int | str | None) -> None:
    """Cancel a timeout or an interval, by handle or id. Anything else is ignored, as in Node."""
    if isinstance(timer, Timeout):
        timer.cancel()
    elif type(timer) in (int, str):
        clear_timeout(_timer_by_id.get(str(timer)))
