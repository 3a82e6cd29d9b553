"""What happened on a test's loop that the test itself did not see."""

import asyncio
import traceback
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import jsloop
from jsloop.host import host_of
from jsloop.kernel import Scheduler, hide_our_frames
from jsloop.program import Liveness, pending_timers

TURNS_TO_REPORT = 3  # for a rejection in a test's last line
MOST_NAMED = 20


class LoopObserver:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._loop = scheduler.loop
        self._errors: list[BaseException] = []
        self._others_tasks: set[asyncio.Task[Any]] | None = None  # None outside a test's body
        self._timers_before: Counter[str] = Counter()
        self._timers_at_close: Counter[str] = Counter()
        self._liveness = Liveness(scheduler)
        host_of(scheduler).on_idle = self._on_idle
        self._loop.set_exception_handler(self._on_error)
        scheduler.closers.append(self._on_close)

    def watch_test(self, runner: asyncio.Runner) -> Generator[None, Any, Any]:
        """Yields while the test runs. A `with` would chain its errors to the cancellation."""
        __tracebackhide__ = True
        self._raise_errors()  # a fixture's
        self._timers_before = self._timers()
        self._others_tasks = asyncio.all_tasks(self._loop)
        try:
            result = yield
            self._others_tasks = None
            runner.run(self._let_rejections_be_reported())
        except BaseException as failure:
            self._cancel_the_test()
            if isinstance(failure, jsloop.ClockError) and _stopped_the_loop(failure):
                failure.with_traceback(None)  # no line of the test's is in it
            elif isinstance(failure, KeyboardInterrupt) or not self._errors:
                raise
            if not isinstance(failure, asyncio.CancelledError):
                self._errors.append(failure)
            elif isinstance(self._errors[0], jsloop.UnsettledError):
                # The traceback of the cancellation leads to the await.
                hide_our_frames(self._errors[0].with_traceback(failure.__traceback__))
        finally:
            self._others_tasks = None
        self._raise_errors()
        return result

    @contextmanager
    def watching_a_teardown(self) -> Iterator[None]:
        __tracebackhide__ = True
        clock: Any = self._scheduler.clock
        is_manual = clock.is_virtual and not clock.auto
        if is_manual:  # nobody is left to advance it for clean-up code that sleeps
            clock.auto = True
        try:
            yield
        finally:
            if is_manual:
                clock.auto = False
        self._raise_errors()

    def take_leftovers(self) -> list[str]:
        """The timers that the test set, and that neither it nor its fixtures have cleared."""
        pending = self._timers_at_close if self._loop.is_closed() else self._timers()
        left = pending - self._timers_before
        lines = [name if count == 1 else f"{name} ({count} times)" for name, count in left.items()]
        if len(lines) > MOST_NAMED:
            lines[MOST_NAMED:] = [f"and {len(lines) - MOST_NAMED} more"]
        return lines

    def _timers(self) -> Counter[str]:
        return Counter(map(str, pending_timers(self._scheduler)))

    def _on_close(self) -> None:
        self._timers_at_close = self._timers()

    def _on_idle(self) -> None:
        if self._others_tasks is not None and not self._liveness.is_alive(awaits_promise=True):
            problem = "the test awaits a promise, and nothing is left to settle it"
            self._errors.append(jsloop.UnsettledError(problem))
            self._cancel_the_test()

    def _on_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if error is None or loop.is_closed():
            loop.default_exception_handler(context)
        elif not any(error is known for known in self._errors):
            error.add_note(f"jsloop: {context['message']}")
            self._errors.append(error)
            # The test may be waiting for what that callback should have done.
            loop.call_soon_threadsafe(self._cancel_the_test)

    def _cancel_the_test(self) -> None:
        if self._others_tasks is not None:
            for task in asyncio.all_tasks(self._loop) - self._others_tasks:
                task.cancel()
            self._others_tasks = None

    async def _let_rejections_be_reported(self) -> None:
        for _ in range(TURNS_TO_REPORT + self._scheduler.tasks.count):
            await asyncio.sleep(0)

    def _raise_errors(self) -> None:
        errors, self._errors = self._errors, []
        __tracebackhide__ = True
        if len(errors) > 1:
            raise BaseExceptionGroup("errors on the test's event loop", errors)
        if errors:
            raise errors[0]


def _stopped_the_loop(error: BaseException) -> bool:
    return traceback.extract_tb(error.__traceback__)[-1].name == "run_forever"
