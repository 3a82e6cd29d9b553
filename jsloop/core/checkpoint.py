"""Running one callback, and the checkpoint that follows it: ticks, microtasks, rejections."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context, ContextVar, copy_context
from types import CoroutineType
from typing import Any, ClassVar, Protocol, TypeAlias

from jsloop.core.callbacks import Callback
from jsloop.core.errors import STOPS
from jsloop.core.origins import RunContext, Watcher, note_origin
from jsloop.core.process import ProcessEvents

Call: TypeAlias = tuple[Callback, tuple[Any, ...], RunContext]

# What `scheduler.yield_()` inherits. It follows awaits and microtasks, but no new task.
inherited_priority: ContextVar[Any] = ContextVar("jsloop.priority", default=None)


class Reaction(Protocol):
    """A microtask that is its own job, which saves a promise one object per link."""

    def _react(self) -> None: ...


class Rejection(Protocol):
    """A promise whose rejection may have to be reported."""

    def _lacks_handler(self) -> bool: ...

    def _report(self) -> None: ...

    def _report_handled(self) -> None: ...


class Job:
    """A callback waiting in a task queue. Cancelling it takes the callback away."""

    __slots__ = ("api", "args", "callback", "context", "order", "referenced")

    api: str
    args: tuple[Any, ...]
    callback: Callback | None
    context: RunContext | None  # None stands for an empty context
    order: int
    referenced: bool

    def run(self, scheduler: Checkpoint) -> None:
        """Run the callback, unless it was cancelled, and then its checkpoint."""
        callback = self.callback
        if callback is not None:
            self.callback = None
            scheduler.call(callback, self.args, self.context)
            if scheduler.microtasks or scheduler.ticks:
                scheduler.checkpoint()

    def cancel(self) -> None:
        self.callback = self.context = None
        self.args = ()


class Checkpoint:
    """The half of the scheduler that runs callbacks; the other half chooses them."""

    # Promises are built on this module, so they supply the way to start an async callback.
    start_coroutine: ClassVar[Callable[[Any, Coroutine[Any, Any, Any], RunContext], object]]

    process: ProcessEvents
    report_rejections: Callable[[list[Rejection]], None]

    def __init__(self) -> None:
        self.ticks: deque[Call] = deque()
        self.microtasks: deque[Call | Reaction] = deque()
        self.unhandled: list[Rejection] = []
        self.handled_late: list[Rejection] = []
        self.watch: Watcher | None = None  # sees JavaScript's callbacks as they are scheduled
        self.watch_asyncio: Watcher | None = None  # sees awaits and asyncio's callbacks

    def capture(self, api: str, callback: object, priority: object = None) -> RunContext:
        """The context for a task that is being scheduled now."""
        context = copy_context()
        if context.get(inherited_priority) is not priority:
            context.run(inherited_priority.set, priority)
        return context if self.watch is None else self.watch(api, callback, context)

    def job(self, api: str, callback: Callback, *args: Any, context: RunContext | None) -> Job:
        job = Job()
        job.api = api
        job.callback = callback
        job.args = args
        job.context = context
        job.referenced = True
        return job

    def call(self, callback: Callback, args: tuple[Any, ...], context: RunContext | None) -> None:
        """Run a callback: an async one starts, and an error is reported."""
        if context is None:
            context = Context()
        try:
            result = context.run(callback, *args) if args else context.run(callback)
            if result is not None and type(result) is CoroutineType:
                self.start_coroutine(result, context)
        except BaseException as error:
            self.fail(error, context)

    def run_batch(self, queue: deque[Job]) -> None:
        """Run the tasks that are queued now. Those that they add wait for the next turn."""
        count = len(queue)
        while count:  # quicker than a `range` for the usual batch of one
            count -= 1
            queue.popleft().run(self)

    def checkpoint(self) -> None:
        """Run all ticks, then all microtasks, until both are empty; then report rejections."""
        while True:
            if self.ticks:
                self.drain(self.ticks)
            if self.microtasks:
                self.drain(self.microtasks)
            if self.ticks:
                continue
            if not (self.unhandled or self.handled_late):
                return
            handled, self.handled_late = self.handled_late, []
            unhandled, self.unhandled = self.unhandled, []
            for rejection in handled:
                rejection._report_handled()
            self.report_rejections(unhandled)

    def drain(self, queue: deque[Any]) -> None:
        # The hottest loop in jsloop, so it spells out `call` and does not pay for calling it.
        while True:  # Python 3.11 does not optimise a `while queue:` in a function's first calls
            if not queue:
                return
            job = queue.popleft()
            if type(job) is not tuple:
                job._react()
                continue
            callback, args, context = job
            try:
                result = context.run(callback, *args) if args else context.run(callback)
                if result is not None and type(result) is CoroutineType:
                    self.start_coroutine(result, context)
            except BaseException as error:
                self.fail(error, context)

    def start_if_async(self, result: object, context: RunContext) -> object:
        """What a callback returned; or, if it was an `async def`, its promise once started."""
        return self.start_coroutine(result, context) if type(result) is CoroutineType else result

    def fail(self, error: BaseException, context: RunContext | None = None) -> None:
        """Report what a callback raised, unless that ends the program."""
        if isinstance(error, STOPS):
            raise error
        note_origin(error, context)
        self.process.report(error)

    def review(self, rejections: list[Rejection], promise: Rejection) -> None:
        """Have the end of the next checkpoint look at a rejected promise."""
        rejections.append(promise)
        # An empty microtask, so that "is a checkpoint due?" need only ask the two queues.
        if not self.microtasks:
            self.microtasks.append(_NOTHING)


class _Nothing:
    def _react(self) -> None:
        pass


_NOTHING = _Nothing()
