"""A job is a callback that waits for its turn. All that the loop runs is one."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextvars import Context
from operator import attrgetter
from types import CodeType, CoroutineType
from typing import Any

from jsloop.kernel.callbacks import Callback
from jsloop.kernel.origins import Place, note_origin, place_at

IS_COMPILED = not __file__.endswith(".py")

_run_in = Context.run
_is_referenced = attrgetter("referenced")


class Job:
    """`api` is the name of the function that made it."""

    __slots__ = (
        "api", "args", "callback", "context", "has_started", "is_cancelled", "order", "origin",
        "referenced", "scheduler", "task",
    )  # fmt: skip

    def __init__(self, api: str, callback: Callback | None, args: tuple[Any, ...]) -> None:
        self.prepare(api, callback, args)

    def prepare(self, api: str, callback: Callback | None, args: tuple[Any, ...]) -> None:
        """Subclasses call this, which compiles to much less than a call of `__init__`."""
        self.api = api
        self.callback = callback
        self.args = args
        self.has_started = self.is_cancelled = False
        self.referenced = True  # whether it keeps the program alive
        self.order = 0  # its place among the browser's tasks
        # `Checkpoint.schedule` fills in the rest. A job that skips it is not shown to the hooks.
        self.scheduler: Any = None
        self.context: Context | None = None  # None stands for an empty one, which saves an object
        self.origin: tuple[CodeType, int] | None = None
        self.task: Any = None  # the asyncio task that it belongs to, if there are hooks to tell

    def run(self) -> None:
        self.has_started = True
        self.invoke(self.callback, self.args)

    def fail(self, error: BaseException) -> None:
        """`run` has raised."""
        note_origin(error, self.api, self.place)
        self.scheduler.process.report(error, self.context)

    def cancel(self) -> None:
        self.discard()

    def discard(self) -> None:
        """What cancelling means for any job: its queue will pass it over."""
        if not self.is_cancelled:
            self.is_cancelled = True
            self.callback = self.context = None
            self.args = ()
            if self.scheduler is not None and self.scheduler.hooks is not None:
                self.scheduler.hooks.job_cancelled(self)

    def invoke(self, callback: Any, args: tuple[Any, ...]) -> Any:
        """Call a function in this job's context. An async one starts, and gives its promise."""
        context = self.context
        if context is None:
            context = self.context = Context()
        result = _run_in(context, callback, *args) if args else _run_in(context, callback)
        if type(result) is CoroutineType:
            return self.scheduler.host.start_coroutine(result, context, self)
        return result

    def get_context(self) -> Context:
        if self.context is None:
            self.context = Context()
        return self.context

    def subject(self) -> Job:
        """The job that the user knows this one as."""
        return self

    @property
    def is_pending(self) -> bool:
        return not (self.has_started or self.is_cancelled)

    @property
    def place(self) -> Place | None:
        """The line that scheduled it, if that was noted."""
        return None if self.origin is None else place_at(*self.origin)


class JobQueue:
    """First in, first out. The hooks know it by its name."""

    __slots__ = ("jobs", "name", "pop", "push")

    def __init__(self, name: str) -> None:
        self.name = name
        self.jobs: deque[Job] = deque()
        self.push = self.jobs.append  # kept, as compiled code would look them up for each job
        self.pop = self.jobs.popleft

    def has_referenced(self) -> bool:
        """Whether any of its jobs, of which there is one at least, keeps the program alive."""
        first: Job = self.jobs[0]
        return first.referenced or any(map(_is_referenced, self.jobs))

    def __iter__(self) -> Iterator[Job]:
        return iter(self.jobs)
