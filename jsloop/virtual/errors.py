"""What a virtual clock says instead of hanging."""

import asyncio
import heapq
import itertools
from collections.abc import Iterator

from jsloop.kernel import Job, Scheduler
from jsloop.program import Resource, describe_job, resources_of

MOST_LISTED = 8


class ClockError(RuntimeError):
    """A virtual clock was asked to run timers that never end, or was never asked at all."""


class EndlessError(ClockError):
    """A program that is being explored goes on and on."""


def runaway(scheduler: Scheduler, extent: str) -> ClockError:
    return ClockError(
        f"the clock gave up after {extent}, as something keeps scheduling itself. Clear it, "
        f"advance by a fixed time with tick(ms), or raise the limit. Pending:{_listed(scheduler)}"
    )


def never_advanced(scheduler: Scheduler) -> ClockError:
    return ClockError(
        "the program is waiting, and nobody advances the manual clock. Call "
        f"`await clock.tick(ms)` before you await a timer's result. Pending:{_listed(scheduler)}"
    )


def deadlocked(scheduler: Scheduler) -> ClockError:
    return ClockError(f"deadlock: nothing is left that could wake the program:{_listed(scheduler)}")


def endless(scheduler: Scheduler, limit: int) -> ClockError:
    return EndlessError(
        f"the program had not ended after {limit:,} callbacks. Only one that ends by itself "
        f"can be explored. Pending:{_listed(scheduler)}"
    )


def not_in_use(verb: str) -> ClockError:
    return ClockError(
        f"clock.{verb}() was called on a loop that does not use this clock. "
        "Pass it in: jsloop.run(main, clock=clock)."
    )


def _listed(scheduler: Scheduler) -> str:
    likeliest = itertools.islice(_likeliest_first(scheduler), MOST_LISTED)
    return "".join(f"\n  {resource}" for resource in dict.fromkeys(likeliest))


def _likeliest_first(scheduler: Scheduler) -> Iterator[Resource]:
    """What runs next is the likely cause, however many other timers there are."""
    due_times = scheduler.timers.due_times()
    timers = {timer: describe_job(timer) for timer in due_times}
    descriptions = set(timers.values())
    others = [
        resource
        for resource in resources_of(scheduler)
        if resource not in descriptions and not resource.kind.startswith("clock.")
    ]
    yield from others[: MOST_LISTED // 2]
    for timer in heapq.nsmallest(
        MOST_LISTED, filter(_is_telling, timers), key=due_times.__getitem__
    ):
        yield timers[timer]
    yield from others[MOST_LISTED // 2 :]


def _is_telling(timer: Job) -> bool:
    """The timer of an `asyncio.sleep` has no line of the user's. Its task, listed too, has."""
    return getattr(timer.callback, "__module__", None) != asyncio.futures.__name__
