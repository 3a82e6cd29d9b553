"""The recorder: it watches a program's scheduler and code, and keeps a journal of events.

Everything here happens with the stopwatch paused, so the program sees none of its cost.
"""

from __future__ import annotations

import asyncio
import gc
import itertools
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context
from types import FrameType
from typing import Any

from jsloop.core.callbacks import Callback
from jsloop.core.clock import MILLISECOND
from jsloop.core.scheduler import Scheduler
from jsloop.program import Program
from jsloop.teach import naming, promises, queues
from jsloop.teach.calls import CallTracer
from jsloop.teach.journal import ASYNCIO_APIS, Capped, Event, EventKind, Spot, Stack, Work
from jsloop.teach.output import watching_output
from jsloop.teach.sources import Sources
from jsloop.teach.standins import Watched, WatchedReaction
from jsloop.teach.stopwatch import Stopwatch

# Cancellations and settlements have no hook, so pending things are looked over: at every event
# while there are few, and otherwise often enough to cost this many looks an event.
LOOKS_PER_EVENT = 32

COST_OF_A_SILENT_EVENT = 0.1  # in steps: they take memory too, so they count towards the limit

# Where a callback is until a queue is seen to take it. The rest wait for something outside.
_FIRST_QUEUE = {
    "then": "promise",
    "catch": "promise",
    "await": "promise",
    "call_soon": "asyncio",
    "call_soon_threadsafe": "asyncio",
}
_NEVER_QUEUED = ("listener", "add_reader", "add_writer", "add_signal_handler", "delayed task")


class Recorder:
    scheduler: Scheduler

    def __init__(self, max_steps: int, max_block: float, echo: bool) -> None:
        if not (max_steps >= 1 and max_block > 0):
            raise ValueError(f"the limits must be positive, not {max_steps=} and {max_block=}")
        self.max_steps, self.max_block = max_steps, max_block
        self.events: list[Event] = []
        self.sources = Sources()
        self.stopwatch = Stopwatch()
        self.program: Program | None = None
        self.limit_reached = ""  # "steps" or "block"
        self._steps_left: float = max_steps
        # True at ever longer intervals, so that it keeps step with no loop.
        self._tries_to_stop = (not skip for gap in itertools.count(1) for skip in range(gap))
        self._echo = echo
        self._calls = CallTracer(self, self.sources, self.stopwatch, max_block)
        self._promises = promises.Promises(self.sources)
        self._from_threads: deque[Event] = deque()
        self._jobs: dict[Work, Any] = {}  # the handles of what is queued and can be cancelled
        self._handles: dict[Work, asyncio.Handle] = {}  # the same, for `call_soon`
        self._awaits: dict[int, Work] = {}  # by the id of their task
        self._newest: Event | None = None  # a "schedule" whose queue is yet to be seen
        self._intervals: list[tuple[Work, Any]] = []  # that have run, and may be set again
        self._running: Work | None = None
        self._unannounced: FrameType | None = None
        self._turn = self._looks = self._time_zero = 0
        self._is_dropping = self._needs_main = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        self._thread = threading.get_ident()
        self.sources.outermost = sys._getframe(2)
        with watching_output(self._on_print, self._unseen, self._echo):
            gc.callbacks.append(self._on_collection)
            self._calls.start()
            try:
                yield
            finally:
                gc.callbacks.remove(self._on_collection)
                self.stopwatch.pause()
                self._calls.stop()
                self._end()
                self._catch_up()
                self.sources.outermost = None

    def attach(self, program: Program) -> None:
        """Record this program, which has yet to run."""
        if threading.get_ident() != self._thread:
            return
        with self.stopwatch:
            self._calls.forget_line()
            self._end()
            self.program, self.scheduler = program, program.scheduler
            scheduler = program.scheduler
            if not scheduler.clock.is_virtual:
                scheduler.clock.now = scheduler.timers.now = self.stopwatch.now
                scheduler.time_origin = self.stopwatch.now()
            self._time_zero = scheduler.time_origin - (self.events[-1].time if self.events else 0)
            self._is_dropping, self._needs_main, self._turn = False, True, 0
            self._jobs.clear()
            self._handles.clear()
            scheduler.watch, scheduler.watch_asyncio = self._on_scheduled, self._on_asyncio
            queues.listen_to(scheduler, self)
            self._keep_handles(program.loop)

    def now(self) -> int:
        return self.scheduler.clock.now() - self._time_zero if self.program else 0

    def run(self, work: Work, function: Callback, *args: Any, settles: object = None) -> Any:
        """Call `function(*args)` as the run of a scheduled callback."""
        if work is self._running:
            return function(*args)  # a promise's handler or a listener, inside its job's run
        job = None
        try:
            with self.stopwatch:
                job = self._jobs.pop(work, None)
                self._handles.pop(work, None)
                self._start(work)
            result = function(*args)
        finally:
            with self.stopwatch:
                self._look_at_promises([settles])
                self._end()
                if getattr(job, "repeats", False):
                    self._intervals.append((work, job))
        self._stop_if_capped()
        return result

    # What the scheduler tells.

    def on_microtask(self, job: Any, queue: str) -> Any:
        if type(job) is tuple:
            callback, args, context = job
            if not isinstance(context, Watched):
                context = Watched(self, Work(queue, "internal", is_plumbing=True), context)
            naming.add_arguments(context.work, args)
            self._place(context.work, Spot(queue))
            return callback, args, context
        context, source = promises.context_of(job), promises.source_of(job)
        if isinstance(context, Watched):
            work = context.work
            promises.name_handler(work, job, self.sources)
        else:
            work = promises.describe_reaction(job)
            work.place = next(reversed(self._stack()), None)
        self._look_at_promises([source])
        outcome, label = promises.outcome_of(job), self._promises.label_of(source)
        self._place(work, Spot(queue, outcome=outcome, promise=label))
        return WatchedReaction(self, work, job)

    def on_queued(self, job: Any, queue: str, due: int | None = None) -> None:
        context = queues.context_of(job)
        if not isinstance(context, Watched):
            work = Work(job.api, job.api, is_plumbing=True)
            context = job.context = Watched(self, work, context or Context())
        work, newest = context.work, self._newest and self._newest.work
        naming.add_arguments(work, queues.arguments_of(job))
        if work.api == "delayed task" and newest and newest.api == "post_task":
            work = newest  # it waits for as long as its alarm does
        self._jobs[work] = job
        spot = Spot(queue)
        if due is not None:
            due -= self._time_zero
            delay = getattr(job, "delay", round(max(0, due - self.now()) / MILLISECOND, 1))
            spot = Spot(queue, due, delay)
        self._place(work, spot)

    def on_turn(self, is_starting: bool) -> None:
        with self.stopwatch:
            self._end()
            self._turn += is_starting
            if self._intervals:
                self._catch_up()

    def on_dropping(self) -> None:
        if not self._is_dropping:
            self._catch_up()
            self._look_over()
            self._is_dropping = True
            self._log("stop", None)

    def _on_asyncio(self, api: str, callback: Any, context: Context) -> Watched:
        if api in ASYNCIO_APIS or api == "await":
            return self._on_scheduled(api, callback, context)
        with self.stopwatch:  # a listener, which is about to be called
            work = self._running
            if work is None or not work.is_plumbing or work.api in ASYNCIO_APIS:
                work = Work(api, api)
            # Otherwise it is what the running job was queued for, and gives that its name.
            work.api, work.is_plumbing = f"{api.removesuffix(' listener')} listener", False
            work.name = naming.callback_name(callback, self.sources)
            return Watched(self, work, context)

    def _on_scheduled(self, api: str, callback: Any, context: Context) -> Watched:
        with self._unseen():
            work = naming.describe(api, callback, self.sources)
            spot = Spot(_FIRST_QUEUE.get(api, "outside"))
            if self._needs_main:
                work, self._needs_main = Work("main", "main"), False
            elif threading.get_ident() != self._thread:
                self._from_threads.append(Event("move", 0, work, (), spot))
            elif not api.endswith(_NEVER_QUEUED):
                self._catch_up()
                stack = self._stack() + naming.pausing_stack(callback, self.sources)
                work.place = stack[-1] if stack else None
                self._note_wake(work, callback)
                self._newest = self._log("schedule", work, stack, spot)
            return Watched(self, work, context)

    def _keep_handles(self, loop: Any) -> None:
        """A watcher is not given the handle, which alone tells that a callback is cancelled."""
        plain = loop.call_soon

        def call_soon(*args: Any, **options: Any) -> Any:
            self._newest = None
            handle = plain(*args, **options)
            if (event := self._newest) and event.work:
                self._handles[event.work] = handle
            return handle

        loop.call_soon = call_soon

    def _note_wake(self, work: Work, callback: Any) -> None:
        """A task that asyncio wakes no longer waits for a promise: it has been cancelled."""
        if work.api == "await":
            self._awaits[id(callback.__self__)] = work
        elif work.api == "task" and (waiting := self._awaits.pop(id(callback.__self__), None)):
            self._log("cancel", waiting)

    # What the user's code tells.

    def on_entry(self, frame: FrameType) -> None:
        if self._running is None:
            api = naming.unannounced_api(frame)
            if self.program is None or (api == "outside" and not self.scheduler.loop.is_running()):
                api = "script"
            self._start(Work(api, self.sources.name(frame.f_code)))
            self._unannounced = frame

    def on_line(self) -> None:
        self._newest = None
        # A program may catch everything, so try line after line until one is outside its `try`.
        if self.limit_reached and next(self._tries_to_stop):
            self._stop_if_capped()

    def on_return(self, frame: FrameType) -> None:
        if frame is self._unannounced:
            self._end()

    def on_api_return(self, frame: FrameType, result: object) -> None:
        if (facts := self._promises.discover(frame, result)) is not None:
            self._calls.flush()
            self._log("promise", None, self._stack(), facts)
            self._look_at_promises([result])
        self._look_over_in_turn()

    def on_endless_loop(self) -> None:
        self.limit_reached = self.limit_reached or "block"

    def note(self, kind: EventKind, time: int, stack: Stack, detail: object) -> None:
        self._keep(Event(kind, time, self._running, stack, detail))

    def _on_print(self, stream: str, text: str) -> None:
        if threading.get_ident() != self._thread:
            self._from_threads.append(Event("print", 0, None, (), (stream, text)))
            return
        stack, last = self._stack(), self.events[-1] if self.events else None
        is_same = last and (last.kind, last.work, last.stack) == ("print", self._running, stack)
        if last and is_same and last.detail[0] == stream and not last.detail[1].endswith("\n"):
            last.detail = (stream, last.detail[1] + text)  # `print` writes in pieces
        else:
            self._catch_up(is_print=True)
            self._log("print", self._running, stack, (stream, text))

    # Keeping the journal.

    def _start(self, work: Work) -> None:
        self._end()
        self._catch_up()
        self._running, self._newest = work, None
        self._log("start", work, (), self._turn)

    def _end(self) -> None:
        if self._running is not None:
            self._catch_up()
            self._calls.end_callback()
            self._log("end", self._running)
            self._running = self._unannounced = self._newest = None

    def _place(self, work: Work, spot: Spot) -> None:
        if self._newest is not None and self._newest.work is work:
            self._newest.detail, self._newest = spot, None
        elif work.api != "delayed task":
            self._catch_up()
            self._log("move", work, self._stack(), spot)

    def _catch_up(self, is_print: bool = False) -> None:
        """Note all that has happened unannounced since the last event."""
        self._calls.flush(is_print)
        while self._from_threads:
            event = self._from_threads.popleft()
            self._log(event.kind, event.work, (), event.detail)
        while self._intervals:
            work, timer = self._intervals.pop()
            if timer.due is not None and work not in self._jobs:
                self._jobs[work] = timer
                spot = Spot(queues.queue_of(timer), timer.due - self._time_zero, timer.delay)
                self._log("rearm", work, (), spot)
        self._look_over_in_turn()

    def _look_over_in_turn(self) -> None:
        self._looks += LOOKS_PER_EVENT
        if 0 < len(self._jobs) + len(self._handles) + len(self._promises.pending) <= self._looks:
            self._look_over()

    def _look_over(self) -> None:
        self._looks = 0
        self._look_at_promises(list(self._promises.pending))
        if not self._is_dropping:
            cancelled = [work for work, handle in self._handles.items() if handle.cancelled()]
            for work in cancelled + queues.cancelled(self._jobs):
                self._jobs.pop(work, None)
                self._handles.pop(work, None)
                self._calls.flush()
                self._log("cancel", work, self._stack())

    def _look_at_promises(self, candidates: list[Any]) -> None:
        for facts in self._promises.settled(candidates):
            self._log("settle", None, (), facts)

    def _stack(self) -> Stack:
        return self.sources.stack(sys._getframe(1))

    def _log(
        self, kind: EventKind, work: Work | None, stack: Stack = (), detail: Any = None
    ) -> Event:
        return self._keep(Event(kind, self.now(), work, stack, detail))

    def _keep(self, event: Event) -> Event:
        if self._steps_left > 0:
            self.events.append(event)
            self._steps_left -= 1 if event.is_step else COST_OF_A_SILENT_EVENT
        else:
            self.limit_reached = self.limit_reached or "steps"
        return event

    def _stop_if_capped(self) -> None:
        is_unwinding = self._is_dropping and not self.scheduler.loop.is_closed()
        if self.limit_reached and not is_unwinding:
            raise Capped

    def _on_collection(self, phase: str, _: object) -> None:
        """Most of what there is to collect is the journal, so the time is not the program's."""
        if threading.get_ident() != self._thread:
            return
        if phase == "start":
            self.stopwatch.pause()
        else:
            self.stopwatch.resume()

    def _unseen(self) -> AbstractContextManager[None]:
        return self.stopwatch if threading.get_ident() == self._thread else nullcontext()
