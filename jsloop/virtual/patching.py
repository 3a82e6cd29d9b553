"""`patch_time`: Python's own clocks follow the virtual one.

time-machine moves the wall clock. No library moves a `monotonic` that was bound before, as a
default argument or in an instance, so those references are found with the collector's help.
"""

from __future__ import annotations

import gc
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CellType, FunctionType, ModuleType
from typing import Any

from jsloop.kernel import SECOND

_COUNTERS = ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns")
# Their timeouts and durations are real ones.
_ON_REAL_TIME = (sys.stdlib_module_names - {"__main__"}) | {"jsloop", "_pytest", "pytest_timeout"}


def is_patched() -> bool:
    return isinstance(time.monotonic, _Counter)


@contextmanager
def patched_time(read: Callable[[], int]) -> Iterator[None]:
    """All clocks go on from what they show now, by the nanoseconds that `read` goes on."""
    import time_machine

    start = read()
    counters = [_Counter(name, lambda: read() - start) for name in _COUNTERS]
    epoch = time.time_ns() - start
    with time_machine.travel(0, tick=False) as traveller:
        vars(traveller)["time_ns"] = lambda: epoch + read()
        _replace([(each.real, each) for each in counters])
        try:
            yield
        finally:
            _replace([(each, each.real) for each in counters])
            for each in counters:
                each.elapsed = None


class _Counter:
    """No function, which would become a method of a class that keeps it."""

    def __init__(self, name: str, elapsed: Callable[[], int]) -> None:
        self.real = getattr(time, name)
        self.elapsed: Callable[[], int] | None = elapsed
        self._in_seconds = not name.endswith("_ns")
        self._start = getattr(time, f"{name}_ns" if self._in_seconds else name)()

    def __call__(self) -> Any:
        caller = sys._getframe(1)
        is_named = self.real.__name__ in caller.f_code.co_names  # and not passed as a callback
        if self.elapsed is None or (
            is_named and _is_on_real_time(caller.f_globals.get("__name__"))
        ):
            return self.real()
        now = self._start + self.elapsed()
        return now / SECOND if self._in_seconds else now

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"time:{self.real.__name__}",)


def _is_on_real_time(module: object) -> bool:
    return str(module).partition(".")[0] in _ON_REAL_TIME


def _replace(pairs: list[tuple[object, object]]) -> None:
    by_id = {id(old): new for old, new in pairs}
    holders = gc.get_referrers(*(old for old, _ in pairs))
    holders += gc.get_referrers(*(each for each in holders if type(each) in (dict, tuple)))
    for holder in holders:
        kind = type(holder)
        if kind is FunctionType:
            if any(id(each) in by_id for each in holder.__defaults__ or ()):
                holder.__defaults__ = tuple(by_id.get(id(it), it) for it in holder.__defaults__)
            for name, new in _replacements(holder.__kwdefaults__ or {}, by_id):
                holder.__kwdefaults__[name] = new
        elif kind is CellType:
            holder.cell_contents = by_id.get(id(holder.cell_contents), holder.cell_contents)
        elif holder is time or not _is_on_real_time(_home_of(holder)):
            base: Any = type if issubclass(kind, type) else object
            with suppress(AttributeError):  # it has no attributes of its own
                for name, new in _replacements(base.__getattribute__(holder, "__dict__"), by_id):
                    base.__setattr__(holder, name, new)


def _replacements(values: Any, by_id: dict[int, object]) -> list[tuple[str, object]]:
    return [(name, by_id[id(value)]) for name, value in values.items() if id(value) in by_id]


def _home_of(holder: Any) -> object:
    if type(holder) is ModuleType:
        return holder.__name__
    return holder.__module__ if issubclass(type(holder), type) else type(holder).__module__
