"""The recorder: it keeps a journal of what a scheduler's hooks and the program's code tell.

Everything here happens with the stopwatch paused, so the program sees none of its cost.
"""

import gc
import itertools
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import FrameType
from typing import Any

from jsloop.host import stepped_task
from jsloop.kernel import (
    DELAYED_TASK,
    MILLISECOND,
    BasePromise,
    Hold,
    Hooks,
    Job,
    Reaction,
    Scheduler,
    Timeout,
    outcome_of,
)
from jsloop.program import Program
from jsloop.teach.trace.record import naming, promises
from jsloop.teach.trace.record.calls import CallTracer
from jsloop.teach.trace.record.journal import (
    ASYNCIO_APIS,
    Capped,
    Event,
    EventKind,
    Spot,
    Stack,
    Work,
)
from jsloop.teach.trace.record.output import watching_output
from jsloop.teach.trace.record.sources import Call, Sources
from jsloop.teach.trace.record.stopwatch import Stopwatch, StopwatchClock
from jsloop.teach.trace.record.tasks import Tasks

COST_OF_A_SILENT_EVENT = 0.1  # in steps: they take memory too, so they count towards the limit

# Where a callback is until a queue is seen to take it. The rest wait for something outside.
_FIRST_QUEUE = {
    "then": "promise",
    "catch": "promise",
    "await": "promise",
    "call_soon": "asyncio",
    "call_soon_threadsafe": "asyncio",
}
_NEVER_QUEUED = ("add_reader", "add_writer", "add_signal_handler", DELAYED_TASK)


class Recorder(Hooks):
    """At a limit it ends the program, if it was given one. Otherwise it only stops recording."""

    scheduler: Scheduler

    def __init__(self, max_steps: int, max_block: float, echo: bool) -> None:
        if not (max_steps >= 1 and max_block > 0):
            raise ValueError(f"the limits must be positive, not {max_steps=} and {max_block=}")
        self.max_steps, self.max_block = max_steps, max_block
        self.events: list[Event] = []
        self.sources = Sources()
        self.promises = promises.Promises(self.sources)
        self.stopwatch = Stopwatch()
        self.program: Program | None = None
        self.limit_reached = ""  # "steps" or "block"
        self._steps_left: float = max_steps
        # True at ever longer intervals, so that it keeps step with no loop.
        self._tries_to_stop = (not skip for gap in itertools.count(1) for skip in range(gap))
        self._echo = echo
        self._calls = CallTracer(self, self.sources, self.stopwatch, max_block)
        self._tasks = Tasks(self.sources)
        self._from_threads: deque[Event] = deque()
        self._works: dict[Job, Work] = {}  # until they have run, or for good if they may again
        self._queued: dict[Work, str] = {}
        self._newest: Event | None = None  # a "schedule" whose queue is yet to be seen
        self._writing: Event | None = None  # a "print" that may have more pieces
        self._intervals: list[Timeout] = []  # that have run, and may be set again
        self._running: Work | None = None
        self._unannounced: FrameType | None = None
        self._time_zero = 0
        self._has_loop = self._is_dropping = self._needs_main = False

    @contextmanager
    def recording(self, outermost: FrameType) -> Iterator[None]:
        """Record a block of code in the frame `outermost`, which is itself on no stack."""
        self._thread = threading.get_ident()
        self.sources.outermost = outermost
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
            if self.program is not None:  # a script starts a loop of its own
                self.scheduler.hooks = None
                if self._running is not None and self._running.api == "main":
                    self._running.api = "script"
            self._end()
            self.program, self._needs_main = program, True
            if not program.scheduler.is_virtual:
                program.scheduler.use_clock(StopwatchClock(self.stopwatch))
            self.watch(program.scheduler, program.scheduler.time_origin)

    def watch(self, scheduler: Scheduler, since: int) -> None:
        self.scheduler, self._has_loop = scheduler, True
        self._time_zero = since - (self.events[-1].time if self.events else 0)
        self._is_dropping = False
        self._works.clear()
        scheduler.hooks, scheduler.notes_origins = self, True

    def now(self) -> int:
        return self.scheduler.clock.now() - self._time_zero if self._has_loop else 0

    # What the scheduler tells.

    def job_scheduled(self, job: Job) -> None:
        with self._unseen():
            is_here = threading.get_ident() == self._thread
            call = self._call_under_way() if is_here else None
            work = naming.describe(job, promises.first_handler(job), call, self.sources)
            naming.add_arguments(work, job.args)
            spot = Spot(_FIRST_QUEUE.get(work.api if job.api == "finally_" else job.api, "outside"))
            if stepped_task(job.callback) is not None:
                work.task = self._tasks.facts_of(job.task)
            if self._needs_main and work.task:
                work, self._needs_main = Work("main", "main", task=work.task), False
                self._tasks.facts_of(job.task).is_main = True
            elif not is_here:
                self._from_threads.append(Event("move", 0, work, (), spot))
            elif job.api not in _NEVER_QUEUED:
                if isinstance(job, Reaction):
                    self.promises.note_link(job, call)
                self._catch_up()
                pausing = naming.pausing_stack(job, self.sources)
                stack = self._stack() + pausing
                work.place, work.is_pause = stack[-1] if stack else None, bool(pausing)
                self._newest = self._log("schedule", work, stack, spot)
            self._works[job] = work

    def job_queued(self, job: Job, queue: str, due: int | None) -> None:
        with self.stopwatch:
            work = self._works.get(job) or self._note_own(job)
            newest = self._newest and self._newest.work
            if job.api == DELAYED_TASK and newest and newest.api == "post_task":
                work = newest  # it waits for as long as that timer does
            if isinstance(job, Timeout) and not self._running and self._queued.get(work) == queue:
                return  # an interval's next run, which `job_started` is about to note
            self._queued[work] = queue
            spot = Spot(queue)
            if isinstance(job, Reaction) and job.api != "follow":
                spot = Spot(
                    queue,
                    outcome=outcome_of(job.source)[0],
                    promise=self.promises.label_of(job.source),
                    handler=promises.chosen_handler(job, self.sources),
                )
            elif due is not None:
                due -= self._time_zero
                left = round(max(0, due - self.now()) / MILLISECOND, 1)
                spot = Spot(queue, due, job.delay if isinstance(job, Timeout) else left)
            self._place(work, spot)

    def job_started(self, job: Job) -> None:
        with self.stopwatch:
            work = self._works.get(job) or self._note_unqueued(job)
            self._queued.pop(work, None)
            if work is not self._running:
                self._start(work, naming.resuming_stack(job, self.sources))
            if isinstance(job, Timeout) and job.repeats:  # a browser sets it again before it runs
                self._note_if_set_again(job)

    def job_ended(self, job: Job) -> None:
        with self.stopwatch:
            work = self._works.get(job)
            if work is self._running:
                self._end()
            if work and work.task:
                self._tasks.facts_of(job.task)
            if isinstance(job, Timeout):
                self._intervals += [job] * job.repeats
            elif job.api not in _NEVER_QUEUED:
                self._works.pop(job, None)
        self._stop_if_capped()

    def job_cancelled(self, job: Job) -> None:
        if job in self._works and not self._is_dropping:
            with self.stopwatch:
                self._catch_up()
                self._log("cancel", self._works[job], self._stack())

    def promise_created(self, promise: BasePromise, api: str, task: object) -> None:
        with self.stopwatch:
            if facts := self.promises.add(promise, api, self._call_under_way()):
                self._calls.flush()
                self._log("promise", None, self._stack(), facts)

    def promise_settled(self, promise: BasePromise, task: object) -> None:
        with self.stopwatch:
            if facts := self.promises.settle(promise):
                self._calls.flush()
                self._log("settle", None, (), facts)

    def marked(self, name: str, start: int, end: int | None) -> None:
        if threading.get_ident() == self._thread:
            with self.stopwatch:
                self._catch_up()
                times = start - self._time_zero, None if end is None else end - self._time_zero
                self._log("mark", self._running, self._stack(), (name, *times))

    def work_started(self, hold: Hold) -> None:
        with self.stopwatch:
            self._log("depart", None, (), id(hold))

    def work_ended(self, hold: Hold) -> None:
        with self.stopwatch:
            self._log("arrive", None, (), id(hold))

    def held_up(self, kind: str, duration: int) -> None:
        with self.stopwatch:
            # A timer that is being set counts from the end of the stall, so it is told after it.
            is_setting = bool(self.events) and self.events[-1] is self._newest
            unfinished = [self.events.pop()] if is_setting else []
            self._catch_up()
            self._log("stall", None, self._stack(), (kind, duration))
            for event in unfinished:
                event.time = self.now()
                self.events.append(event)

    def turn_started(self) -> None:
        self.turn_ended()

    def turn_ended(self) -> None:
        with self.stopwatch:
            self._end()
            if self._intervals:
                self._catch_up()

    def work_dropped(self) -> None:
        if not self._is_dropping:
            with self.stopwatch:
                self._catch_up()
                self._is_dropping = True
                self._log("stop", None)

    def _note_own(self, job: Job) -> Work:
        work = self._works[job] = promises.describe_own(job)
        if isinstance(job, Reaction):
            cause = self._running.place if self._running else None
            work.place = next(reversed(self._stack()), cause)
            self.promises.note_link(job, self._call_under_way())
        elif job.api == "unhandled_rejection":
            reason = outcome_of(job.args[0][0])[1]
            work.place = next(reversed(self.promises.origin_of(reason)), None)
        return work

    def _note_unqueued(self, job: Job) -> Work:
        """A listener, a painter or a protocol's method, which the loop calls directly."""
        work, name = self._running, naming.callback_name(job.callback, self.sources)
        # An event for no listener, or for several, is named after the first that is called.
        is_dispatch = name == "dispatch_event"
        if job.api == "protocol" or job.api in ASYNCIO_APIS:
            work = Work("outside", name, is_plumbing=True)
        elif job.api == "main":  # it has failed
            work = Work("process failure", "error report", is_plumbing=True)
        elif (
            job.api.endswith(" listener")
            and work
            and work.is_plumbing
            and work.api not in ASYNCIO_APIS
        ):
            # It is what the running job was queued for, and gives that its name.
            work.api, work.name, work.is_plumbing = job.api, name, is_dispatch
        elif work and work.is_plumbing and job.api == f"process {work.api}":  # a browser's task
            work.name, work.is_plumbing = name, False
        else:
            work = Work(job.api, name, is_plumbing=is_dispatch)
        self._works[job] = work
        return work

    def _call_under_way(self) -> Call | None:
        return self.sources.call_under_way(sys._getframe())

    # What the user's code tells.

    def on_entry(self, frame: FrameType) -> None:
        if self._running is None:
            is_in_loop = self._has_loop and self.scheduler.loop.is_running()
            self._start(
                Work("outside" if is_in_loop else "script", self.sources.name(frame.f_code))
            )
            self._unannounced = frame

    def on_line(self) -> None:
        self._newest = self._writing = None
        self.promises.end_call()
        # A program may catch everything, so try line after line until one is outside its `try`.
        if self.limit_reached and next(self._tries_to_stop):
            self._stop_if_capped()

    def on_return(self, frame: FrameType) -> None:
        if frame is self._unannounced:
            self._end()

    def on_endless_loop(self) -> None:
        self.limit_reached = self.limit_reached or "block"

    def note(self, kind: EventKind, time: int, stack: Stack, detail: object) -> None:
        self._keep(Event(kind, time, self._running, stack, detail))

    def _on_print(self, stream: str, text: str) -> None:
        if threading.get_ident() != self._thread:
            self._from_threads.append(Event("print", 0, None, (), (stream, text)))
            return
        if self.limit_reached and self.program is None:
            return
        last = self._writing if self.events and self.events[-1] is self._writing else None
        if last and last.detail[0] == stream and not last.detail[1].endswith("\n"):
            last.detail = (stream, last.detail[1] + text)  # `print` writes in pieces
        else:
            self._catch_up(is_print=True)
            self._writing = self._log("print", self._running, self._stack(), (stream, text))

    # Keeping the journal.

    def _start(self, work: Work, stack: Stack = ()) -> None:
        self._end()
        self._catch_up()
        self._running, self._newest = work, None
        self._log("start", work, stack)

    def _end(self) -> None:
        if self._running is not None:
            self._catch_up()
            self._calls.end_callback()
            self._log("end", self._running)
            self._running = self._unannounced = self._newest = None

    def _place(self, work: Work, spot: Spot) -> None:
        if self._newest is not None and self._newest.work is work:
            self._newest.detail, self._newest = spot, None
        elif work.api != DELAYED_TASK:
            self._catch_up()
            self._log("move", work, self._stack(), spot)

    def _catch_up(self, is_print: bool = False) -> None:
        """Note all that has happened unannounced since the last event."""
        self._calls.flush(is_print)
        while self._from_threads:
            event = self._from_threads.popleft()
            self._log(event.kind, event.work, (), event.detail)
        while self._intervals:
            self._note_if_set_again(self._intervals.pop())

    def _note_if_set_again(self, interval: Timeout) -> None:
        work = self._works.get(interval)
        if work and interval.due is not None and work not in self._queued:
            spot = Spot("timers", interval.due - self._time_zero, interval.delay)
            if interval.next is None:  # in the browser a timer with no delay is a task at once
                spot = Spot("user-visible")
            self._queued[work] = spot.queue
            self._log("rearm", work, (), spot)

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
        if not self.limit_reached:
            return
        if self.program is None:
            self.scheduler.hooks = None
            self._calls.stop()
        elif not self._is_dropping or self.scheduler.loop.is_closed():  # not during its clean-up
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
