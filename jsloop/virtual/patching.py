"""`patch_time`: Python's own clocks follow the virtual one.

time-machine moves the wall clock. No library moves a `monotonic` that was bound before, as a
default argument or in an instance, so every reference to it is replaced.
"""

import pkgutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

from jsloop.kernel import SECOND
from jsloop.virtual.references import replace_everywhere

_COUNTERS = ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
# Their timeouts and durations are real ones.
_ON_REAL_TIME = (sys.stdlib_module_names - {"__main__"}) | {"jsloop", "_pytest", "pytest_timeout"}


def is_patched() -> bool:
    return isinstance(time.monotonic, _Counter)


@contextmanager
def patched_time(read: Callable[[], int], block: Callable[[float], object]) -> Iterator[None]:
    """All clocks go on from what they show now, by the nanoseconds that `read` goes on.

    `block` is told the seconds of each `time.sleep`.
    """
    import time_machine

    start = read()
    fakes = [*(_Counter(name, lambda: read() - start) for name in _COUNTERS), _Sleep(block)]
    real = [each.real for each in fakes]
    epoch = time.time_ns() - start
    with time_machine.travel(0, tick=False) as traveller:
        vars(traveller)["time_ns"] = lambda: epoch + read()
        replace_everywhere(real, fakes, _keeps_its_own)
        try:
            yield
        finally:
            replace_everywhere(fakes, real, _keeps_its_own)
            for each in fakes:
                each.is_in_use = False


class _Fake:
    """No function, which would become a method of a class that keeps it."""

    def __init__(self, name: str) -> None:
        self.real = getattr(time, name)
        self.is_in_use = True

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"time:{self.real.__name__}",)

    def _is_real_for(self, caller: FrameType) -> bool:
        is_named = self.real.__name__ in caller.f_code.co_names  # and not passed as a callback
        module = caller.f_globals.get("__name__")
        return not self.is_in_use or (is_named and _is_on_real_time(module))


class _Counter(_Fake):
    def __init__(self, name: str, elapsed: Callable[[], int]) -> None:
        super().__init__(name)
        self._elapsed = elapsed
        self._in_seconds = not name.endswith("_ns")
        self._start = getattr(time, f"{name}_ns" if self._in_seconds else name)()

    def __call__(self) -> Any:
        if self._is_real_for(sys._getframe(1)):
            return self.real()
        now = self._start + self._elapsed()
        return now / SECOND if self._in_seconds else now


class _Sleep(_Fake):
    """It still sleeps, as its caller may be waiting for something real."""

    def __init__(self, block: Callable[[float], object]) -> None:
        super().__init__("sleep")
        self._block = block

    def __call__(self, seconds: float, /) -> None:
        self.real(seconds)
        if not self._is_real_for(sys._getframe(1)):
            self._block(seconds)


def _is_on_real_time(module: object) -> bool:
    return str(module).partition(".")[0] in _ON_REAL_TIME


def _keeps_its_own(holder: Any) -> bool:
    if type(holder) is ModuleType:
        return holder is not time and _is_on_real_time(holder.__name__)
    kind = type(holder)
    module = (holder if issubclass(kind, type) else kind).__module__
    return kind is not SimpleNamespace and _is_on_real_time(module)
