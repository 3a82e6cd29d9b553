"""Time. Inside jsloop it is whole nanoseconds, so that equal deadlines really are equal."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from datetime import timedelta
from importlib.machinery import BuiltinImporter
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeAlias, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

    from jsloop.kernel.holds import Hold
    from jsloop.kernel.scheduler import Scheduler

T = TypeVar("T")

MILLISECOND = 1_000_000
SECOND = 1_000_000_000
NEVER = 1 << 100
LONGEST_DELAY_MS = 10**15  # thirty thousand years: what an infinite delay becomes

Delay: TypeAlias = float | timedelta | None

# A copy of the module, whose functions are none of those that a test freezes or patches.
_time: Any = BuiltinImporter.create_module(BuiltinImporter.find_spec("time"))  # type: ignore[arg-type]
BuiltinImporter.exec_module(_time)
monotonic: Callable[[], float] = _time.perf_counter
monotonic_ns: Callable[[], int] = _time.perf_counter_ns


class Clock:
    """The real clock. A virtual one replaces `now` and skips the waits."""

    is_virtual = False
    seed: int | None = None

    def __init__(self) -> None:
        self.now: Callable[[], int] = monotonic_ns

    def attach(self, scheduler: Scheduler) -> None:
        """Start serving a scheduler."""

    def detach(self) -> None:
        """Be free to serve another scheduler, while this one's loop stands still."""

    def require_free(self) -> None:
        """Raise if it cannot serve a new loop."""

    def read(self) -> int:
        """The time, asked for by the program, which may be spinning until it changes."""
        return self.now()

    def note_busy_turn(self) -> None:
        """A batch has ended with more to do at once. Only a virtual clock is told."""

    def owes_results(self) -> bool:
        """Whether a virtual clock has results of real work to hand over."""
        return False

    def count_turn(self) -> None:
        """A turn has ended with more to do at once, while it owes results."""

    def when_done(self, future: Future[Any], callback: Callable[[Any], object], hold: Hold) -> None:
        """Call `callback(future)`, on any thread. A virtual clock chooses when."""
        future.add_done_callback(callback)

    def after_a_while(self, start: Callable[[], object]) -> None:
        """Start work that a thread would get to in its own time. A seed chooses when."""
        start()

    def await_in_turn(self, work: Awaitable[T], hold: Hold) -> Awaitable[T]:
        """Wait for an answer from the network. A seed chooses when it comes."""
        return work

    def skip_wait(self) -> bool:
        """Nothing can run now. Return whether that changed without waiting."""
        return False


def milliseconds(delay: object) -> float:
    """A user's delay as a finite number of milliseconds, zero or more."""
    if type(delay) is not float and type(delay) is not int:
        delay = _as_number(delay)
    if delay > LONGEST_DELAY_MS:
        return LONGEST_DELAY_MS
    return delay if delay > 0 else 0  # NaN lands here too


def nanoseconds(delay: object) -> int:
    """However short, a delay is some time, or waiting for a float deadline would never end."""
    duration = milliseconds(delay)
    return round(duration * MILLISECOND) or int(duration > 0)


def _as_number(delay: object) -> float:
    if delay is None:
        return 0
    if isinstance(delay, timedelta):
        return delay / timedelta(milliseconds=1)
    if isinstance(delay, SupportsFloat):
        return float(delay)
    hint = ""
    if callable(delay):
        hint = " The callback comes first, then the delay."
    elif isinstance(delay, str):
        hint = " Convert text with float()."
    raise TypeError(
        "the delay must be a number of milliseconds or a timedelta, "
        f"not {type(delay).__name__}.{hint}"
    )
