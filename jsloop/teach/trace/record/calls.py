"""Following the user's code with `sys.settrace`: its calls, its slow lines and its loops.

What happens between two effects (printing, scheduling, a callback's end) is held back until
the second. If it turns out to be a long loop it is folded into one event, and tracing goes off
until the next effect, so that the loop runs at its own speed and takes its own time.
"""

import dis
import inspect
import sys
from collections import Counter
from types import FrameType
from typing import Any, NamedTuple, Protocol

from jsloop.kernel import MILLISECOND, SECOND, Place
from jsloop.teach.trace.record.busy import ClockPolling, LoopSampler
from jsloop.teach.trace.record.journal import Busy, EventKind, Stack
from jsloop.teach.trace.record.naming import summary
from jsloop.teach.trace.record.sources import COMPREHENSIONS, Sources, is_worth_a_step
from jsloop.teach.trace.record.stopwatch import Stopwatch

LINES_BEFORE_FOLDING = 200
# A crossing is written off generously, which would hide the time of a library's long call.
# Past this many, its calls are written off at about what they do cost.
LONG_LIBRARY_CALL = 5000
CROSSINGS_IN_A_LIBRARY_CALL = 1 / 6
REPEATS_OF_A_LOOP = 3
SLOW_LINE = 20 * MILLISECOND  # a shorter stall may be the machine's doing
SLOW_WAIT = MILLISECOND  # for a line that is there to take time

_RERAISE = dis.opmap["RERAISE"]
_PAUSABLE = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


class CallObserver(Protocol):
    def on_entry(self, frame: FrameType) -> None:
        """A function of the user's is being called."""

    def on_line(self) -> None:
        """The user's code is about to run a line, which is a safe place to stop it."""

    def on_return(self, frame: FrameType) -> None: ...

    def on_endless_loop(self) -> None:
        """Called from another thread, just before the loop is broken."""

    def note(self, kind: EventKind, time: int, stack: Stack, detail: object) -> None: ...

    def now(self) -> int: ...


class _Moment(NamedTuple):
    kind: str
    time: int  # on the loop's clock
    spent: int  # on the stopwatch, which a virtual clock does not follow
    stack: Stack
    error: str = ""

    def is_in(self, lines: set[Place]) -> bool:
        # A script is entered at its first line, which is no part of a loop that begins there.
        return self.kind != "resume" and bool(self.stack) and self.stack[-1] in lines


class CallTracer:
    def __init__(
        self, observer: CallObserver, sources: Sources, stopwatch: Stopwatch, max_block: float
    ) -> None:
        self._observer = observer
        self._sources = sources
        self._stopwatch = stopwatch
        self._max_block = max_block
        self._sampler = LoopSampler(sources, observer.on_endless_loop)
        self._moments: list[_Moment] = []
        self._last_line: _Moment | None = None
        self._is_started = self._is_raising = False
        self._error = ""
        self._poll = ClockPolling(stopwatch)
        self._local = self._on_users_event

    def start(self) -> None:
        self._previous, self._is_started = sys.gettrace(), True
        sys.settrace(self._on_call)

    def stop(self) -> None:
        if self._is_started:
            sys.settrace(self._previous)
            self._is_started = False
            self._sampler.close()

    def flush(self, is_print: bool = False) -> None:
        """An effect is about to be noted, so pass on what led up to it."""
        if self._moments or self._last_line:
            self._pass_on()
        self._poll.interrupt(is_print)
        # Off since a loop was folded, or since a trace function raised, as at the recursion limit.
        if self._is_started and sys.gettrace() is None:
            sys.settrace(self._on_call)
            for frame in self._sources.frames(sys._getframe()):
                if frame.f_trace is None and is_worth_a_step(frame.f_code):  # called meanwhile
                    stack = self._sources.stack(frame)
                    self._observer.note("call", self._observer.now(), stack, False)
                frame.f_trace = self._local

    def forget_line(self) -> None:
        """The time that the current line has taken is no fault of the user's."""
        self._last_line = None
        if self._moments:
            self._moments[-1] = self._moments[-1]._replace(kind="leave", stack=())

    def end_callback(self) -> None:
        self._last_line = None
        self._poll = ClockPolling(self._stopwatch)

    def _on_call(self, frame: FrameType, event: str, arg: object) -> Any:
        stopwatch, code = self._stopwatch, frame.f_code
        if stopwatch.pauses:
            return None
        if code.co_filename in self._sources.foreign or not self._sources.is_users(frame):
            is_long = stopwatch.crossings > LONG_LIBRARY_CALL
            stopwatch.crossings += CROSSINGS_IN_A_LIBRARY_CALL if is_long else 1
            return None
        stopwatch.crossings += 1
        with stopwatch:
            self._observer.on_entry(frame)
            if is_worth_a_step(code):
                self._hold("call" if frame.f_trace is None else "resume", frame)
            elif code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
                self._hold("resume", frame)  # the script itself, and not what it imports
        return self._local

    def _on_users_event(self, frame: FrameType, event: str, arg: Any) -> Any:
        if not self._is_started:  # a paused frame keeps its trace function
            return None
        with self._stopwatch:
            was_raising, self._is_raising = self._is_raising, False
            if event == "line":
                self._observer.on_line()
                if self._sources.reads_wall_clock(frame):
                    self._poll.read((frame.f_code, frame.f_lineno))
                self._hold("line", frame)
            elif event == "exception":
                self._is_raising = not isinstance(arg[1], StopIteration | StopAsyncIteration)
                self._error = summary(arg[1]) if isinstance(arg[1], Exception) else ""
            elif event == "return":
                self._hold_exit(frame, was_raising)
                self._observer.on_return(frame)
        return self._local

    def _hold_exit(self, frame: FrameType, was_raising: bool) -> None:
        code = frame.f_code
        if was_raising or code.co_code[frame.f_lasti] == _RERAISE:
            is_shown = self._error and code.co_name not in COMPREHENSIONS
            self._hold("raise" if is_shown else "leave", frame, self._error)
        elif is_worth_a_step(code) and not code.co_flags & _PAUSABLE:
            self._hold("return", frame)
        else:
            self._hold("leave", frame)

    def _hold(self, kind: str, frame: FrameType, error: str = "") -> None:
        moments, latest = self._moments, self._moment(kind, self._sources.stack(frame), error)
        moments.append(latest)
        is_full = len(moments) == LINES_BEFORE_FOLDING
        # A loop that sleeps reaches the limit long before it has run enough lines to be folded.
        if is_full or latest.spent - moments[0].spent > self._max_block * SECOND:
            if looping := self._repeated_lines(moments[len(moments) // 2 :]):
                first = next(each for each in moments if each.is_in(looping))
                self._sampler.begin(self._max_block - (latest.spent - first.spent) / SECOND)
                sys.settrace(None)
            elif is_full:
                self._pass_on()

    def _moment(self, kind: str, stack: Stack, error: str = "") -> _Moment:
        return _Moment(kind, self._observer.now(), self._stopwatch.now(), stack, error)

    def _pass_on(self) -> None:
        moments, self._moments = self._moments, []
        moments.append(self._moment("effect", ()))
        if self._sampler.is_watching or self._poll.is_polling:
            moments = self._folded(moments)
        line = self._last_line
        for moment in moments:
            if line is not None:
                self._note_if_busy(line, moment)
            if moment.kind in ("call", "resume"):
                self._observer.note("call", moment.time, moment.stack, moment.kind == "resume")
            elif moment.kind == "return":
                self._observer.note("return", moment.time, moment.stack, None)
            elif moment.kind == "raise":
                self._observer.note("raise", moment.time, moment.stack, moment.error)
            if moment.kind == "effect":  # the line that it came from goes on
                line = line and self._moment("line", line.stack)
            elif moment.kind in ("return", "raise", "leave"):
                line = moment._replace(kind="line", stack=moment.stack[:-1])
            else:
                line = moment
        self._last_line = line

    def _note_if_busy(self, line: _Moment, following: _Moment) -> None:
        passed, spent = following.time - line.time, following.spent - line.spent
        if line.kind == "loop":
            is_loop = any(map(self._sources.loops, line.stack))
            busy = Busy(passed or spent, "loop" if is_loop else "recursion")
        elif line.stack and max(passed, spent) >= SLOW_WAIT:
            text = self._sources.line(line.stack[-1])
            # A virtual clock does not pass, which keeps the machine's hiccups out of its steps.
            if passed < SLOW_LINE and not self._sources.waits(line.stack[-1]):
                return
            busy = Busy(
                passed or spent, "import" if text.startswith(("import ", "from ")) else "line"
            )
        else:
            return
        self._observer.note("busy", following.time, line.stack, busy)

    def _folded(self, moments: list[_Moment]) -> list[_Moment]:
        """The same moments, with all of a loop's replaced by one."""
        was_cut_short, last_seen = self._sampler.is_watching, self._sampler.end()
        looping = self._repeated_lines(moments[(len(moments) - 1) // 2 * was_cut_short :])
        inside = [i for i, each in enumerate(moments) if each.is_in(looping)]
        if not inside:
            return moments
        head = min((moments[i].stack for i in inside), key=lambda each: (len(each), each[-1].line))
        if last_seen and looping.isdisjoint(last_seen):
            head = last_seen  # that loop ended unseen, and the time went elsewhere
        loop = moments[inside[0]]._replace(kind="loop", stack=head)
        return [*moments[: inside[0]], loop, *moments[-1 if was_cut_short else inside[-1] + 1 :]]

    def _repeated_lines(self, moments: list[_Moment]) -> set[Place]:
        counts = Counter(each.stack[-1] for each in moments if each.kind == "line" and each.stack)
        return {place for place, count in counts.items() if count >= REPEATS_OF_A_LOOP}
