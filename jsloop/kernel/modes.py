"""One turn of each engine's loop. docs/architecture.md numbers the same phases."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from jsloop.kernel.browser_timers import BrowserTimers
from jsloop.kernel.clock import MILLISECOND
from jsloop.kernel.scheduler import Scheduler
from jsloop.kernel.timers import Timers

ModeName: TypeAlias = Literal["node", "browser"]

# Chromium lets user-blocking tasks hold up a frame, but for no longer than this.
LONGEST_FRAME_DELAY = 100 * MILLISECOND


def node_turn(scheduler: Scheduler) -> None:
    """From one poll for I/O, which is the host's, to the next."""
    if scheduler.arrivals.jobs:
        scheduler.run_batch(scheduler.arrivals)  # 1. poll: finished I/O and messages
    if scheduler.immediates.jobs:
        scheduler.run_batch(scheduler.immediates)  # 2. check
    if scheduler.closings.jobs:
        scheduler.closings.jobs.reverse()  # libuv keeps them on a stack
        scheduler.run_batch(scheduler.closings)  # 3. close
    if scheduler.tasks.count:
        scheduler.tasks.run_batch()  # 4. the browser's APIs, which Node lacks
    if scheduler.frames.requests:
        _render_if_due(scheduler)
    if scheduler.idle.requests:
        _use_idle_time(scheduler)
    scheduler.timers.run_due()  # 5. timers


def browser_turn(scheduler: Scheduler) -> None:
    if scheduler.pace is not None and scheduler.pace.hurries_frame():
        scheduler.frames.render()
    scheduler.timers.run_due()  # 1. due timers join the task queue
    scheduler.tasks.run_next()  # 2. one task
    if scheduler.frames.requests:
        _render_if_due(scheduler)  # 3. rendering
    if scheduler.idle.requests:
        _use_idle_time(scheduler)  # 4. idle time


def _render_if_due(scheduler: Scheduler) -> None:
    lateness = scheduler.clock.now() - scheduler.frames.due
    if lateness < (LONGEST_FRAME_DELAY if scheduler.tasks.has_user_blocking() else 0):
        return
    if scheduler.pace is None or not scheduler.pace.delays_frame():
        scheduler.frames.render()


def _use_idle_time(scheduler: Scheduler) -> None:
    if scheduler.has_tasks() or scheduler.host.is_busy():
        return
    if min(scheduler.timers.next_due(), scheduler.frames.due) > scheduler.clock.now():
        scheduler.idle.run_next()


class Mode(NamedTuple):
    name: ModeName
    turn: Callable[[Scheduler], None]
    timers: type[Timers]


MODES = {
    "node": Mode("node", node_turn, Timers),
    "browser": Mode("browser", browser_turn, BrowserTimers),
}


def find_mode(name: str) -> Mode:
    if name not in MODES:
        raise ValueError(f"mode must be 'node' or 'browser', not {name!r}")
    return MODES[name]
