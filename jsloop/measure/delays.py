"""How long input would have waited for the loop, weighted by time.

Input that arrives during a stall waits for the rest of it. So a stall of 100 ms stands for
100 ms of arrivals, with delays that fall evenly from 100 ms to none. Counting it as one sample
among those of an idle loop would hide it from every percentile.
"""

from collections import Counter

from jsloop.kernel import MILLISECOND
from jsloop.measure.heartbeat import Beat

PRECISION = 8  # bits that are kept of a stall's length, so that memory is bounded


class Delays:
    """Figures are in milliseconds."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget everything so far."""
        self._stalls: Counter[int] = Counter()
        self._elapsed = self._busy = self._longest = self._waited = 0
        self.dropped_frames = 0

    def add(self, beat: Beat) -> None:
        start, end, stall, busy, dropped_frames = beat
        self._elapsed += end - start
        self._busy += busy
        self._waited += stall * stall // 2
        self._longest = max(self._longest, stall)
        coarseness = max(0, stall.bit_length() - PRECISION)
        self._stalls[stall >> coarseness << coarseness] += 1
        self.dropped_frames += dropped_frames

    def percentile(self, percent: float) -> float:
        """The delay that input exceeded for no more than `100 - percent` percent of the time."""
        if not 0 <= percent <= 100:
            raise ValueError(f"a percentile is between 0 and 100, not {percent!r}")
        if percent == 100:
            return self.longest_stall
        allowed = self._elapsed * (100 - percent) / 100
        # Delays above d last for sum(stall - d) over the stalls that are longer than d.
        count, length, delay = 0, 0, 0.0
        for stall, times in sorted(self._stalls.items(), reverse=True):
            if stall <= delay:
                break
            count, length = count + times, length + stall * times
            delay = max(0, (length - allowed) / count)
        return delay / MILLISECOND

    @property
    def p50(self) -> float:
        return self.percentile(50)

    @property
    def p95(self) -> float:
        return self.percentile(95)

    @property
    def p99(self) -> float:
        return self.percentile(99)

    @property
    def mean(self) -> float:
        return self._waited / (self._elapsed or 1) / MILLISECOND

    @property
    def longest_stall(self) -> float:
        return self._longest / MILLISECOND

    @property
    def elapsed(self) -> float:
        return self._elapsed / MILLISECOND

    @property
    def utilization(self) -> float:
        """The share of the time, from 0 to 1, in which the loop was running code or blocked."""
        return self._busy / (self._elapsed or 1)

    max = longest_stall  # Node's name for it
