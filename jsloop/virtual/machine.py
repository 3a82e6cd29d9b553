"""What a real machine varies, drawn from a seed. It knows nothing of the order of callbacks.

Most draws are zero. A run has a few disturbances however long it is, since the chance of one
falls with each chance that has gone by. Seed 0 has none.
"""

from __future__ import annotations

import math
from random import Random
from typing import Literal, NamedTuple

from jsloop.kernel import MILLISECOND, SECOND

# A real machine can do worse than these, but then any timeout could fail.
LONGEST_STALL = 8 * MILLISECOND
LONGEST_LATENESS = 16 * MILLISECOND
LONGEST_WORK = 2 * SECOND

SHORTEST = MILLISECOND // 10
# The n-th chance is taken with a probability of `scale / (n + scale * spread)`.
SCALES = (1, 1, 2, 2, 4, 8)
SPREADS = (1, 2, 4, 8)
EASE_OF_SLOW_WORK = 3  # a program has far fewer pieces of real work than callbacks


class Disturbance(NamedTuple):
    kind: Literal["stall", "late wake-up", "slow work", "early frame", "late frame"]
    length: int


class Machine:
    def __init__(self, seed: int) -> None:
        if type(seed) is not int or seed < 0:
            raise ValueError(f"a seed must be a whole number, 0 or more, not {seed!r}")
        self._random = draws = Random(seed)
        self._scale = draws.choice(SCALES) if seed else 0
        self._loop_chances = self._work_chances = self._scale * draws.choice(SPREADS)
        self.frame_phase = draws.random() if seed else 0.0  # in frames
        self.disturbances: list[Disturbance] = []

    def stall(self, to_deadline: int) -> int:
        """How long the running callback takes at this point."""
        return self._hold_up("stall", LONGEST_STALL, to_deadline)

    def lateness(self, to_deadline: int) -> int:
        """How long the loop oversleeps."""
        return self._hold_up("late wake-up", LONGEST_LATENESS, to_deadline)

    def moves_frame(self, kind: Literal["early frame", "late frame"]) -> bool:
        """Whether a frame changes places with the next task."""
        return bool(self._takes_chance() and self._note(kind, 1))

    def duration(self) -> int:
        """How long a piece of real work takes."""
        self._work_chances += 1
        chance = min(0.5, EASE_OF_SLOW_WORK * self._scale / self._work_chances)
        if self._random.random() >= chance:
            return 0
        return self._note("slow work", self._up_to(LONGEST_WORK))

    def _hold_up(self, kind: Literal["stall", "late wake-up"], longest: int, gap: int) -> int:
        if not self._takes_chance():
            return 0
        is_aimed = 0 < gap < longest and self._random.random() < 0.5
        return self._note(kind, gap + 1 if is_aimed else self._up_to(longest, 5 * SHORTEST))

    def _takes_chance(self) -> bool:
        self._loop_chances += 1
        return self._random.random() * self._loop_chances < self._scale

    def _up_to(self, longest: int, shortest: int = SHORTEST) -> int:
        """Each order of magnitude is as likely. Whole microseconds are the same on any machine."""
        return 1000 * round(shortest * math.pow(longest / shortest, self._random.random()) / 1000)

    def _note(self, kind: str, length: int) -> int:
        self.disturbances.append(Disturbance(kind, length))  # type: ignore[arg-type]
        return length
