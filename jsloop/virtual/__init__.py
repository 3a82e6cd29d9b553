"""Virtual time: the same scheduler, on a clock that moves only when nothing can run."""

from jsloop.virtual.clock import VirtualClock
from jsloop.virtual.errors import ClockError

__all__ = ["ClockError", "VirtualClock"]
