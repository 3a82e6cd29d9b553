"""One timed run of one strategy, while requests, input and an animation probe the loop."""

import gc
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from jsloop.host import Promise, peek, request_animation_frame, set_immediate
from jsloop.kernel import MILLISECOND
from jsloop.measure.delays import Delays
from jsloop.measure.heartbeat import TIMER_SLACK, Beat, Heartbeat
from jsloop.measure.requests import Requests
from jsloop.platform.globals import display

INPUT_INTERVAL = MILLISECOND


class Trial(NamedTuple):
    """Times are in milliseconds; those of the timeline count from the start of the work."""

    total: float
    p50_latency: float  # of a request
    p95_latency: float
    longest_stall: float
    p99_delay: float
    dropped_frames: int
    stalls: list[tuple[float, float]]  # start and duration
    frames: list[float]


async def run_trial(work: Callable[[], Awaitable[Any]]) -> tuple[Trial, Any]:
    """Measure `await work()`, and give its result too."""
    gc.collect()
    async with Requests() as requests:
        # Start after a frame, so that every trial meets the frames at the same points.
        await Promise(request_animation_frame)
        probes = _Probes()
        try:
            await Promise(set_immediate)
            requests.start()
            result = await work()
            total = probes.elapsed()
        finally:
            probes.heartbeat.stop()
            probes.is_animating = False
        await requests.finish()
    await Promise(request_animation_frame)  # the frame that counts those dropped before it
    return probes.trial(total, sorted(requests.latencies)), result


class _Probes:
    def __init__(self) -> None:
        self.is_animating = True
        self._start = time.perf_counter_ns()
        self._delays = Delays()
        self._stalls: list[tuple[float, float]] = []
        self._frames: list[float] = []
        self._dropped_before = display.dropped_frames
        self.heartbeat = Heartbeat(peek(), INPUT_INTERVAL, self._on_input)
        request_animation_frame(self._on_frame)

    def elapsed(self) -> float:
        return (time.perf_counter_ns() - self._start) / MILLISECOND

    def trial(self, total: float, latencies: list[float]) -> Trial:
        delays, dropped = self._delays, display.dropped_frames - self._dropped_before
        p50, p95 = (latencies[math.ceil(share * len(latencies)) - 1] for share in (0.5, 0.95))
        return Trial(
            total, p50, p95, delays.longest_stall, delays.p99, dropped, self._stalls, self._frames
        )

    def _on_input(self, beat: Beat) -> None:
        self._delays.add(beat)
        if beat.stall > TIMER_SLACK:
            start = beat.end - beat.stall - self._start
            self._stalls.append((start / MILLISECOND, beat.stall / MILLISECOND))

    def _on_frame(self) -> None:
        if self.is_animating:
            self._frames.append(self.elapsed())
            request_animation_frame(self._on_frame)
