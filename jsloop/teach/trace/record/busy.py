"""Busy loops: those that wait for the wall clock, and those that never end."""

import sys
import threading
from collections.abc import Callable
from time import monotonic

from jsloop.program import OwnThread
from jsloop.teach.trace.record.journal import Capped, Stack
from jsloop.teach.trace.record.sources import Sources
from jsloop.teach.trace.record.stopwatch import Stopwatch

SAMPLE_EVERY = 0.05  # seconds
HAS_THREADS = sys.platform not in ("emscripten", "wasi")


class ClockPolling:
    """Notices a loop that waits for the wall clock.

    Such a loop takes the same real time however much of that is the recorder's, so all of it
    has to count, back to the reading that the loop compares against.
    """

    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch
        self._line: object = None
        self._lag_at_start = 0
        self._lag_at_reading: int | None = None

    @property
    def is_polling(self) -> bool:
        return self._stopwatch.lag_limit is not None

    def read(self, line: object) -> None:
        lag = self._stopwatch.lag()
        if line == self._line:
            self._stopwatch.lag_limit = self._lag_at_start
        elif not self.is_polling:
            self._line = line
            self._lag_at_start = lag if self._lag_at_reading is None else self._lag_at_reading
        self._lag_at_reading = lag

    def interrupt(self, is_print: bool) -> None:
        self._stopwatch.lag_limit = None
        if not is_print:
            self._line = None


class LoopSampler:
    """Sees where a loop that runs untraced spends its time, and breaks one that goes on too long.

    Its thread sleeps at all other times, since each of its wakings would hold up the program.
    """

    def __init__(self, sources: Sources, on_endless: Callable[[], None]) -> None:
        self._sources = sources
        self._on_endless = on_endless
        self._watched = threading.get_ident()
        self._deadline: float | None = None
        self._sample: Stack = ()
        self._is_needed = threading.Event()
        self._is_closed = threading.Event()
        self._thread = OwnThread(target=self._watch, name="jsloop-trace", daemon=True)

    @property
    def is_watching(self) -> bool:
        return self._deadline is not None

    def begin(self, seconds_left: float) -> None:
        self._deadline, self._sample = monotonic() + seconds_left, ()
        self._is_needed.set()
        if self._thread.ident is None and HAS_THREADS:
            self._thread.start()

    def end(self) -> Stack:
        """Return where the loop was last seen, if it ran for long enough to be."""
        was_watching, self._deadline = self.is_watching, None
        return self._sample if was_watching else ()

    def close(self) -> None:
        self._is_closed.set()
        self._is_needed.set()
        if self._thread.ident is not None:
            self._thread.join()

    def _watch(self) -> None:
        while self._is_needed.wait() and not self._is_closed.wait(SAMPLE_EVERY):
            self._is_needed.clear()
            deadline = self._deadline
            if deadline is not None or self._is_closed.is_set():
                self._is_needed.set()
            if deadline is not None:
                self._sample = self._sources.stack(sys._current_frames().get(self._watched))
                is_endless = monotonic() > deadline and any(map(self._sources.loops, self._sample))
                if is_endless and self._deadline == deadline:
                    self._on_endless()
                    self._break_loop()

    def _break_loop(self) -> None:
        import ctypes

        thread = ctypes.c_ulong(self._watched)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Capped))
