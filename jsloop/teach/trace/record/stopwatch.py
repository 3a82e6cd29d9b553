"""The time that a program would have taken had nobody been recording it.

The loop runs on this time, so the recorder's slowness never makes a timer come due.
"""

import functools
import sys
from time import perf_counter_ns
from typing import NamedTuple

from jsloop.kernel import Clock

# Getting in and out of the recorder cannot be timed from inside. Each crossing is written off
# at this many times the cost of a traced call, which is more than it takes...
OVERHEAD_IN_CALLS = 12
# ...and of a stretch that is all overhead, the program's own share is about one part in this many.
OWN_SHARE = 32
MOMENT = 300_000  # nanoseconds


class Stopwatch:
    def __init__(self) -> None:
        self._overhead = OVERHEAD_IN_CALLS * _cost_of_traced_call()
        self._base = self._resumed = self._latest = self._usage_time = perf_counter_ns()
        self._usage = _usage()
        self.pauses = 0
        self.crossings: float = 0  # times that the recorder was entered since the last pause
        # While the program polls the wall clock, our time may lag it by no more than this.
        self.lag_limit: int | None = None

    def now(self) -> int:
        if not self.pauses:
            real = perf_counter_ns()
            elapsed = real - self._resumed
            if elapsed > MOMENT and self._was_only_preempted():
                self._resumed, elapsed = real, 0
            written_off = int(self._overhead * self.crossings)
            time = self._base + max(elapsed - written_off, elapsed // OWN_SHARE)
            if self.lag_limit is not None:
                time = max(time, real - self.lag_limit)
            if time > self._latest:
                self._latest = time
        return self._latest

    def lag(self) -> int:
        return perf_counter_ns() - self.now()

    def pause(self) -> None:
        if not self.pauses:
            self.now()
        self.pauses += 1

    def resume(self, *_: object) -> None:
        if self.pauses == 1:
            if self._resumed - self._usage_time > MOMENT // 3 or self._usage is None:
                self._usage, self._usage_time = _usage(), perf_counter_ns()
            self._base = self._latest
            self.crossings = 2
            self._resumed = perf_counter_ns()
        self.pauses -= 1

    __enter__ = pause
    __exit__ = resume

    def _was_only_preempted(self) -> bool:
        """Whether this thread has neither worked nor slept, but has had to make way for others.

        On a busy machine that happens far more often to a recorded program, as it runs for longer.
        """
        before, self._usage = self._usage, None
        after = before and _usage()
        if before is None or after is None:
            return False
        is_preempted = after.preemptions > before.preemptions and after.sleeps == before.sleeps
        return is_preempted and after.cpu - before.cpu < 2 * MOMENT


class StopwatchClock(Clock):
    def __init__(self, stopwatch: Stopwatch) -> None:
        self.now = stopwatch.now


class _Usage(NamedTuple):
    cpu: int
    sleeps: int
    preemptions: int


def _usage() -> _Usage | None:
    if sys.platform != "linux":  # the others do not count these by thread
        return None
    import resource
    from time import thread_time_ns

    usage = resource.getrusage(resource.RUSAGE_THREAD)
    return _Usage(thread_time_ns(), usage.ru_nvcsw, usage.ru_nivcsw)


@functools.cache
def _cost_of_traced_call() -> int:
    def nothing(*_: object) -> None:
        pass

    def sample() -> int:
        began = perf_counter_ns()
        for _ in range(20):
            nothing()
        return (perf_counter_ns() - began) // 20

    previous = sys.gettrace()
    sys.settrace(nothing)
    try:
        return min(sample() for _ in range(10))
    finally:
        sys.settrace(previous)
