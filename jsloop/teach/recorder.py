"""The recorder: it watches a program's scheduler and code, and keeps a journal of events.

Everything here happens with the stopwatch paused, so the program sees none of its cost.
"""

from __future__ import annotations

import gc
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context
from types import FrameType
from typing import Any

from jsloop.core.callbacks import Callback
from jsloop.core.origins import Place, Scheduled
from jsloop.core.scheduler import Scheduler
from jsloop.program import Program
from jsloop.teach import naming, promises, queues
from jsloop.teach.calls import CallTracer
from jsloop.teach.journal import Capped, Event, EventKind, Spot, Stack, Work
from jsloop.teach.output import watching_output
from jsloop.teach.sources import Sources
from jsloop.teach.stopwatch import Stopwatch

# Cancellations and settlements have no hook, so pending things are looked over: at every event
# while there are few, and otherwise often enough to cost this many looks an event.
LOOKS_PER_EVENT = 64

# Where a callback is until a queue is seen to take it. The rest wait for something outside.
_FIRST_QUEUE = {
    "then": "promise",
    "catch": "promise",
    "await": "promise",
    "call_soon": "asyncio",
    "call_soon_threadsafe": "asyncio",
}
_UNQUEUED = ("listener", "add_reader", "add_writer", "add_signal_handler")
_ASYNCIOS = ("call_soon", "call_soon_threadsafe", "call_later", "add_reader", "add_writer")


class Watched(Scheduled):
    """Stands in for a callback's context, to tell the recorder when it starts and ends."""

    __slots__ = ("recorder", "work")

    def __init__(self, recorder: Recorder, work: Work, context: Context) -> None:
        self.recorder, self.work, self.api, self.context = recorder, work, work.api, context

    @property
    def place(self) -> Place:
        return self.work.place or Place("<unknown>", 0, self.work.name)

    def run(self, callback: Callback, *args: Any) -> Any:
        return self.recorder.run(self.work, self._call, callback, args)

    def _call(self, callback: Callback, args: tuple[Any, ...]) -> Any:
        result = self.context.run(callback, *args)
        if result is None or self.api in _ASYNCIOS:
            return result
        return self.recorder.scheduler.start_if_async(result, self)


class _WatchedReaction:
    def __init__(self, recorder: Recorder, work: Work, reaction: Any) -> None:
        self._recorder, self._work, self._reaction = recorder, work, reaction

    def _react(self) -> None:
        self._recorder.run(self._work, self._run)

    def _run(self) -> None:
        self._reaction._react()
        with self._recorder.stopwatch:
            self._recorder.look_at_promises([self._reaction])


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
        self._steps_left = max_steps
        self._echo = echo
        self._calls = CallTracer(self, self.sources, self.stopwatch, max_block)
        self._promises = promises.Promises(self.sources)
        self._from_threads: deque[Event] = deque()
        self._jobs: dict[Work, Any] = {}  # the handles of what is queued and can be cancelled
        self._awaits: dict[int, Work] = {}  # by the id of their task
        self._newest: Event | None = None  # a "schedule" whose queue is yet to be seen
        self._intervals: list[tuple[Work, Any]] = []
        self._running: Work | None = None
        self._enclosing: Work | None = None  # a job that calls listeners, with checkpoints between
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
                with self.stopwatch:
                    self._end()
                    self._catch_up()
                    self._calls.stop()
                gc.callbacks.remove(self._on_collection)
                self.sources.outermost = None

    def attach(self, program: Program) -> None:
        """Record this program, which has yet to run."""
        if threading.get_ident() != self._thread:
            return
        with self.stopwatch:
            self._end()
            self.program, self.scheduler = program, program.scheduler
            scheduler = program.scheduler
            if not scheduler.clock.is_virtual:
                scheduler.clock.now = scheduler.timers.now = self.stopwatch.now
                scheduler.time_origin = self.stopwatch.now()
            self._time_zero = scheduler.time_origin - (self.events[-1].time if self.events else 0)
            self._is_dropping, self._needs_main, self._turn = False, True, 0
            self._jobs.clear()
            scheduler.watch = scheduler.watch_asyncio = self._on_scheduled
            queues.listen_to(scheduler, self)

    def now(self) -> int:
        return self.scheduler.clock.now() - self._time_zero if self.program else 0

    def run(self, work: Work, function: Callback, *args: Any) -> Any:
        """Call `function(*args)` as the run of a scheduled callback."""
        if work is self._running:
            return function(*args)
        enclosing, job = self._enclosing, None
        try:
            with self.stopwatch:
                job = self._jobs.pop(work, None)
                self._start(work)
                self._enclosing = work
            result = function(*args)
        finally:
            with self.stopwatch:
                self._end()
                self._enclosing = enclosing
                if getattr(job, "repeats", False):
                    self._intervals.append((work, job))
        self._stop_if_capped()
        return result

    def look_at_promises(self, candidates: Any) -> None:
        for facts in self._promises.settled(candidates):
            self._log("settle", None, (), facts)

    # What the scheduler's queues tell.

    def on_microtask(self, job: Any, queue: str) -> Any:
        if type(job) is tuple:
            callback, args, context = job
            if not isinstance(context, Watched):
                context = Watched(self, Work(queue, "internal", is_plumbing=True), context)
            self._place(context.work, Spot(queue))
            return callback, args, context
        context = promises.context_of(job)
        if isinstance(context, Watched):
            work = context.work
            promises.name_handler(work, job, self.sources)
        else:
            work = promises.describe_reaction(job)
            work.parent = self._running
            work.place = self._stack()[-1] if self._stack() else None
        self.look_at_promises([promises.source_of(job)])
        self._place(work, Spot(queue, outcome=promises.outcome_of(job)))
        return _WatchedReaction(self, work, job)

    def on_queued(self, job: Any, queue: str, due: int | None = None) -> None:
        context = queues.context_of(job)
        if not isinstance(context, Watched):
            work = Work(job.api, job.api, parent=self._running, is_plumbing=True)
            context = job.context = Watched(self, work, context or Context())
        work = context.work
        if work.api == "delayed task" and self._newest and self._newest.work:
            if self._newest.work.api == "post_task":
                work = self._newest.work  # it waits for as long as its alarm does
        self._jobs[work] = job
        spot = Spot(queue)
        if due is not None:
            due -= self._time_zero
            spot = Spot(queue, due, getattr(job, "delay", round((due - self.now()) / 1e6, 1)))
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

    # What the user's code tells.

    def on_entry(self, frame: FrameType) -> None:
        if self._running is None:
            self._start_unannounced(self.sources.name(frame.f_code))
            self._unannounced = frame

    def on_line(self) -> None:
        self._newest = None
        self._stop_if_capped()

    def on_return(self, frame: FrameType) -> None:
        if frame is self._unannounced:
            self._end()

    def on_api_return(self, frame: FrameType, result: object) -> None:
        stack = self._stack()
        facts = self._promises.discover(frame, result, stack[-1]) if stack else None
        if facts is not None:
            self._calls.flush()
            self._log("promise", None, (), facts)
            self.look_at_promises([result])
        self._look_over_in_turn()

    def on_endless_loop(self) -> None:
        self.limit_reached = self.limit_reached or "block"

    def note(self, kind: EventKind, time: int, stack: Stack, detail: object) -> None:
        self._keep(Event(kind, time, self._running, stack, detail))

    def _on_scheduled(self, api: str, callback: Any, context: Context) -> Watched:
        with self._unseen():
            work = self._describe(api, callback)
            spot = Spot(_FIRST_QUEUE.get(api, "outside"))
            if threading.get_ident() != self._thread:
                self._from_threads.append(Event("move", 0, work, (), spot))
            elif not api.endswith(_UNQUEUED) and work.api not in ("main", "delayed task"):
                self._catch_up()
                stack = self._stack() + self._paused_stack(callback)
                work.place, work.parent = stack[-1] if stack else None, self._running
                self._note_wake(work, callback)
                self._newest = self._log("schedule", work, stack, spot)
            return Watched(self, work, context)

    def _describe(self, api: str, callback: Any) -> Work:
        if self._needs_main:
            self._needs_main = False
            return Work("main", "main")
        if (task := naming.task_of(callback)) is not None:
            frame = naming.paused_frame(task, self.sources)
            name = self.sources.name(frame.f_code) if frame else "asyncio task"
            return Work("await" if api == "await" else "task", name, is_plumbing=frame is None)
        if (name := naming.users_name(callback, self.sources)) is not None:
            return Work(api, name)
        via = naming.api_called(sys._getframe(), self.sources)
        if via is None or via.rpartition(".")[2] == api.rpartition(".")[2]:
            name = naming.callback_name(callback, self.sources)
            return Work(api, name, is_plumbing=via is None and api not in ("then", "thenable"))
        is_wait = api == "call_later" and via.startswith("asyncio.")
        is_plumbing = api == "delayed task" or (api in _ASYNCIOS and not is_wait)
        return Work(api, via.removeprefix("Promise."), is_plumbing=is_plumbing)

    def _paused_stack(self, callback: Any) -> Stack:
        task = naming.task_of(callback)
        is_pausing = task is not None and task is naming.current_task()
        frame = naming.paused_frame(task, self.sources) if task and is_pausing else None
        return self.sources.stack(frame)

    def _note_wake(self, work: Work, callback: Any) -> None:
        """A task that asyncio wakes no longer waits for a promise: it has been cancelled."""
        if work.api == "await":
            self._awaits[id(callback.__self__)] = work
        elif work.api == "task" and (waiting := self._awaits.pop(id(callback.__self__), None)):
            self._log("cancel", waiting)

    def _on_print(self, stream: str, text: str) -> None:
        if threading.get_ident() != self._thread:
            self._from_threads.append(Event("print", 0, None, (), (stream, text)))
            return
        last = self.events[-1] if self.events else None
        if (
            last
            and last.kind == "print"
            and last.work is self._running
            and last.detail[0] == stream
        ):
            if not last.detail[1].endswith("\n") and last.stack == self._stack():
                last.detail = (stream, last.detail[1] + text)  # `print` writes in pieces
                return
        self._catch_up(is_print=True)
        if self._running is None and self._enclosing is not None:
            self._start_unannounced("print")
        self._log("print", self._running, self._stack(), (stream, text))

    def _on_collection(self, phase: str, _: object) -> None:
        """Most of what there is to collect is the journal, so the time is not the program's."""
        if threading.get_ident() == self._thread:
            self.stopwatch.pause() if phase == "start" else self.stopwatch.resume()

    def _start(self, work: Work) -> None:
        self._end()
        self._catch_up()
        self._running, self._newest = work, None
        self._log("start", work, (), self._turn)

    def _start_unannounced(self, name: str) -> None:
        """The user's code runs and no hook said so: a protocol, a listener, the script itself."""
        if self.program is None or not self.scheduler.loop.is_running():
            api = "script"
        elif self._enclosing is not None:
            api = self._enclosing.api
        else:
            api = "exit listener" if self._is_dropping else "outside"
        self._start(Work(api, name, parent=self._enclosing))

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
        if self._looks >= len(self._jobs) + len(self._promises.pending):
            self._look_over()

    def _look_over(self) -> None:
        self._looks = 0
        self.look_at_promises(list(self._promises.pending))
        if not self._is_dropping:
            for work in [work for work, job in self._jobs.items() if queues.is_cancelled(job)]:
                del self._jobs[work]
                self._calls.flush()
                self._log("cancel", work, self._stack())

    def _stack(self) -> Stack:
        return self.sources.stack(sys._getframe(1))

    def _log(
        self, kind: EventKind, work: Work | None, stack: Stack = (), detail: Any = None
    ) -> Event:
        return self._keep(Event(kind, self.now(), work, stack, detail))

    def _keep(self, event: Event) -> Event:
        if self._steps_left > 0:
            self.events.append(event)
            self._steps_left -= event.kind not in ("promise", "settle", "stop")
        elif not self._is_dropping:
            self.limit_reached = self.limit_reached or "steps"
        return event

    def _stop_if_capped(self) -> None:
        if self.limit_reached and not self._is_dropping:
            raise Capped

    def _unseen(self) -> AbstractContextManager[None]:
        return self.stopwatch if threading.get_ident() == self._thread else nullcontext()
