"""`monitor_event_loop_delay`: how long the loop keeps input waiting, and which code is to blame.

A heartbeat on the loop measures the stalls. A watchdog thread looks at the stacks, and
only while a beat is overdue. Neither adds anything to the program's own callbacks.
"""

import dataclasses
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from operator import attrgetter
from typing import Any, Self

from jsloop.host import peek
from jsloop.kernel import (
    MILLISECOND,
    SECOND,
    Delay,
    Scheduler,
    nanoseconds,
    require_callable,
)
from jsloop.measure.blame import LongTask, StallSamples
from jsloop.measure.delays import Delays
from jsloop.measure.gil import GilWatch
from jsloop.measure.heartbeat import Beat, Heartbeat
from jsloop.program import OwnThread

LOOK_INTERVAL = 2 * MILLISECOND
MOST_LONG_TASKS = 1000
TASKS_IN_REPORT = 10

_FIGURES = (
    "elapsed", "p50", "p95", "p99", "mean", "longest_stall", "utilization", "dropped_frames",
)  # fmt: skip


def monitor_event_loop_delay(
    resolution: Delay = 5,
    long_task: Delay = 50,
    on_long_task: Callable[[LongTask], object] | None = None,
) -> DelayMonitor:
    """A monitor of the running loop, ours or not. Use it in `with`, or call `enable()`.

    It checks the loop every `resolution` ms, and names the code of stalls from `long_task` ms up.
    """
    if min(nanoseconds(resolution), nanoseconds(long_task)) < MILLISECOND:
        raise ValueError(
            "resolution and long_task are in milliseconds, and must be 1 or more, "
            f"not {resolution!r} and {long_task!r}"
        )
    if on_long_task is not None:
        require_callable("monitor_event_loop_delay", on_long_task)
    return DelayMonitor(nanoseconds(resolution), nanoseconds(long_task), on_long_task)


class DelayMonitor(Delays):
    """Times are real milliseconds. `long_tasks` has the latest thousand, oldest first."""

    def __init__(
        self, resolution: int, threshold: int, on_long_task: Callable[[LongTask], object] | None
    ) -> None:
        super().__init__()
        self._resolution = resolution
        self._threshold = threshold
        self._on_long_task = on_long_task
        self._context = copy_context()
        self._sampler: _Sampler | None = None

    def enable(self) -> Self:
        """Start measuring, or go on where `disable` left off."""
        if self._sampler is None or not self._sampler.is_alive():
            scheduler = self._scheduler = peek()
            heartbeat = Heartbeat(scheduler, self._resolution, self.add)
            self._sampler = _Sampler(scheduler, heartbeat, self._resolution, self._threshold)
            self._sampler.start()
            scheduler.closers.append(self.disable)
        return self

    def disable(self) -> None:
        if self._sampler is not None:
            self._sampler.stop()
            self._sampler = None
            if self.disable in self._scheduler.closers:
                self._scheduler.closers.remove(self.disable)

    def reset(self) -> None:
        super().reset()
        self.long_tasks: list[LongTask] = []

    def add(self, beat: Beat) -> None:
        origin = beat.start - self._elapsed
        super().add(beat)
        assert self._sampler is not None
        for task in self._sampler.long_tasks(beat, origin):
            self._note(task)

    def to_dict(self) -> dict[str, Any]:
        """The figures and the long tasks, ready for `json.dumps`."""
        tasks = [
            {**dataclasses.asdict(task), "stack": [place._asdict() for place in task.stack]}
            for task in self.long_tasks
        ]
        return {**{name: getattr(self, name) for name in _FIGURES}, "long_tasks": tasks}

    def __enter__(self) -> Self:
        return self.enable()

    def __exit__(self, *_: object) -> None:
        self.disable()

    async def __aenter__(self) -> Self:
        return self.enable()

    async def __aexit__(self, *_: object) -> None:
        self.disable()

    def __str__(self) -> str:
        lines = [
            f"Event loop over {self.elapsed / 1000:.1f} s: "
            f"{self.utilization:.0%} busy, {self.dropped_frames} frames dropped",
            f"Delay: p50 {self.p50:.1f} ms, p95 {self.p95:.1f} ms, p99 {self.p99:.1f} ms, "
            f"longest stall {self.longest_stall:.1f} ms",
            f"Long tasks: {len(self.long_tasks) or 'none'}",
        ]
        longest = sorted(self.long_tasks, key=attrgetter("duration"), reverse=True)
        for task in longest[:TASKS_IN_REPORT]:
            lines += [f"  {task}", f"    {task.source}"] if task.source else [f"  {task}"]
        if len(longest) > TASKS_IN_REPORT:
            lines.append(f"  and {len(longest) - TASKS_IN_REPORT} shorter ones")
        return "\n".join(lines)

    def _note(self, task: LongTask) -> None:
        self.long_tasks.append(task)
        del self.long_tasks[:-MOST_LONG_TASKS]
        if (listener := self._on_long_task) is not None:
            scheduler = self._scheduler
            scheduler.post(scheduler.listener("on_long_task", listener, (task,), self._context))


class _Sampler(OwnThread):
    def __init__(
        self, scheduler: Scheduler, heartbeat: Heartbeat, resolution: int, threshold: int
    ) -> None:
        super().__init__(name="jsloop-monitor", daemon=True)
        self._scheduler = scheduler
        self._loop = scheduler.loop
        scheduler.is_sampled = True
        self._loop_thread = threading.get_ident()
        self._heartbeat = heartbeat
        self._threshold = threshold
        self._must_nudge = scheduler.clock.is_virtual
        # Each wake-up takes the GIL from the loop, so short stalls are not looked into.
        self._patience = resolution + (0 if self._must_nudge else threshold // 4)
        self._samples: StallSamples | None = None
        self._gil = GilWatch()
        self._gil.note_wake_up()
        self._lock = threading.Lock()
        self._has_stopped = threading.Event()

    def run(self) -> None:
        wait = 0  # a stall may have kept this thread from starting
        self._gil.note_wake_up()
        while not (self._has_stopped.wait(wait / SECOND) or self._loop.is_closed()):
            with self._lock:
                start, now = self._heartbeat.last, time.perf_counter_ns()
                wait = start + self._patience - now
                if not self._loop.is_running():
                    self._heartbeat.was_suspended, wait = True, self._patience
                elif wait <= 0:
                    self._look(start, now)
                else:
                    self._gil.mark()
            wait = max(wait, LOOK_INTERVAL)

    def stop(self) -> None:
        self._has_stopped.set()
        self._scheduler.is_sampled = False
        self._heartbeat.stop()
        self.join()

    def long_tasks(self, beat: Beat, origin: int) -> list[LongTask]:
        """Those that were seen since the last beat."""
        if beat.stall < self._threshold:
            self._samples = None
            self._gil.note_wake_up()
            return []
        with self._lock:
            samples, self._samples = self._samples, None
            if samples is None or samples.start != beat.start:
                samples = StallSamples(beat.end - beat.stall, self._threshold, self._gil)
            return samples.long_tasks(beat.end, origin)

    def _look(self, start: int, now: int) -> None:
        samples = earlier = self._samples
        if samples is None or samples.start != start:
            samples = self._samples = StallSamples(start, self._threshold, self._gil)
        samples.look(self._scheduler, self._loop_thread, now)
        if self._must_nudge and samples is not earlier:
            self._heartbeat.nudge()  # after the look, since this lets go of the GIL
