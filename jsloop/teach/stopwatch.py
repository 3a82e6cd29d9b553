"""The time that a program would have taken had nobody been recording it.

The loop runs on this time, so the recorder's slowness never makes a timer come due.
"""

from __future__ import annotations

import functools
import sys
from time import perf_counter_ns

# Getting in and out of the recorder cannot be timed from inside. It is written off at this many
# times the cost of a traced call, which errs on the side of too little time having passed.
TOLL_IN_CALLS = 6


class Stopwatch:
    def __init__(self) -> None:
        self._toll = TOLL_IN_CALLS * _cost_of_traced_call()
        self._base = self._resumed = self._latest = perf_counter_ns()
        self.pauses = 0
        self.crossings = 0  # times that the recorder was entered since the last pause
        # While the program polls the wall clock, our time may lag it by no more than this.
        self.lag_limit: int | None = None

    def now(self) -> int:
        if not self.pauses:
            real = perf_counter_ns()
            elapsed = real - self._resumed
            time = self._base + max(elapsed - self._toll * self.crossings, elapsed // 32)
            if self.lag_limit is not None:
                time = max(time, real - self.lag_limit)
            if time > self._latest:
                self._latest = time
        return self._latest

    def lag(self) -> int:
        return perf_counter_ns() - self.now()

    def pause(self) -> None:
        self.now()
        self.pauses += 1

    def resume(self, *_: object) -> None:
        if self.pauses == 1:
            self._base = self._latest
            self.crossings = 2
            self._resumed = perf_counter_ns()
        self.pauses -= 1

    __enter__ = pause
    __exit__ = resume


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
