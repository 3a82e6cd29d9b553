"""Why one line of a recording comes next, and why a later one cannot come yet.

Both are told from the queues as they stand at that moment, which is when the learner's guess parts
from the run. The sentence of the moment at which the later line does come would not be true there.
"""

import os
from bisect import bisect
from collections import defaultdict
from typing import NamedTuple

from jsloop.kernel import MILLISECOND
from jsloop.teach.trace.explain.narration import queue_name
from jsloop.teach.trace.explain.scene import TASK_QUEUES, TIMER_APIS
from jsloop.teach.trace.record.journal import CHECKPOINT
from jsloop.teach.trace.recording import Recording
from jsloop.teach.trace.steps import Printed, Stay, Step
from jsloop.teach.trace.wording import capitalised, code, duration

MOST_CALLERS = 3

_PHASES = ("timers", "poll", "check", "close")
_NOUNS = {
    "set_immediate": "the immediate",
    "next_tick": "the tick",
    "request_animation_frame": "the frame callback",
    "request_idle_callback": "the idle callback",
    "await": "the rest of",
    "task": "the asyncio task",
    "post_task": "the task",
    "yield_": "the task of",
    "reaction": "the promise's own step",
    **dict.fromkeys(TIMER_APIS, "the timer"),
}


class Moment(NamedTuple):
    """Just before a line is printed."""

    step: Step  # the start of the line's callback, or the line's own step if that has printed
    start: Step
    task: Step  # the last task to start since the line before, or else the same as `start`


class Feedback:
    def __init__(self, recording: Recording) -> None:
        self._steps = recording.steps
        self._starts = [0, *(step.index for step in self._steps if step.kind == "start")]
        self._stays: defaultdict[int, list[Stay]] = defaultdict(list)
        for stay in recording.stays:
            self._stays[stay.job].append(stay)

    def moment_of(self, line: Printed, previous: Printed | None) -> Moment:
        start = self._start_before(line.step.index)
        since = -1 if previous is None else previous.step.index
        if since >= start.index:
            return Moment(line.step, start, start)
        between = reversed(self._steps[since + 1 : start.index + 1])
        tasks = (each for each in between if each.kind == "start" and each.queue not in CHECKPOINT)
        task = next(tasks, start)
        return Moment(start, start, task if task.queue else start)

    def why(self, line: Printed, now: Moment) -> str:
        if now.step is not now.start:
            return f"The running code goes on, uninterrupted, to {where(line.step)}."
        if now.task is not now.start:
            return (
                f"{self._why_it_starts(now.task)} Its microtasks follow at once, "
                f"and one of them reaches {where(line.step)}."
            )
        return f"{self._why_it_starts(now.start)} It reaches {where(line.step)}."

    def why_not(self, line: Printed, now: Moment) -> str:
        """`line` is printed later in the same recording."""
        start = self._start_before(line.step.index)
        if start is now.start:
            return f"The same code has yet to get to {where(line.step)}."
        if not (stays := self._stays[start.job]):  # a listener, which no queue holds
            return f"The loop has yet to hand {code(start.callback)} its event{_meanwhile(now)}."
        name, stay = _name(stays[0]), _stay_at(stays, now)
        if stay is not None and stay.queue != "promise":
            return self._why_it_waits(stay, now)
        if stay is None:
            waits = _not_scheduled(stays[0])
        elif stay.api == "await":
            waits = f"{code(stay.callback)} is paused at an `await` whose promise is still pending."
        else:
            waits = f"{capitalised(name)} waits for a promise that is still pending."
        return f"{waits} {self._first_obstacle(start, now)}".rstrip()

    def _why_it_starts(self, start: Step) -> str:
        stays = self._stays[start.job]
        if not stays or start.queue in ("", "frame", "idle"):
            return start.sentence
        name = _name(stays[0])
        if start.queue in CHECKPOINT:
            return f"The call stack is empty, and {name} is first {_place_in(start.queue)}."
        if stays[0].api in TIMER_APIS:
            turn = "has waited its time, and is next"
        elif start.queue in _PHASES:
            turn = f"is next in the {start.queue} phase"
        else:
            turn = f"is next {_place_in(start.queue)}"
        return f"The call stack is empty, no microtask is left, and {name} {turn}."

    def _first_obstacle(self, start: Step, now: Moment) -> str:
        """Follow what leads to a callback back to the first thing that exists at this moment."""
        while stays := self._stays[start.job]:
            stay = _stay_at(stays, now)
            if stay is not None and stay.queue != "promise":
                return f"First {_name(stay)} has to run. {self._why_it_waits(stay, now, 'that')}"
            change = stays[0] if stay is None else stays[stays.index(stay) + 1]
            cause = self._cause_of(change)
            if cause is now.start:
                return "It depends on the code that runs now, which has to end first."
            if cause is None or not now.start.index < cause.index < start.index:
                break
            start = cause
        return ""

    def _cause_of(self, change: Stay) -> Step | None:
        """The start of the callback that put another into a queue, if the recording shows it."""
        start = self._start_before(change.since)
        if self._steps[change.since].callback:
            return start
        # A posted task settles its promise once it has returned.
        is_posted = any(each.api in ("post_task", "yield_") for each in self._stays[start.job])
        return start if is_posted and self._steps[change.since - 1].kind == "end" else None

    def _why_it_waits(self, stay: Stay, now: Moment, pronoun: str = "") -> str:
        if stay.queue not in CHECKPOINT and stay.since < now.task.index < now.start.index:
            now = Moment(now.task, now.task, now.task)  # that is the choice which it lost
        name, queue, ahead = capitalised(pronoun or _name(stay)), stay.queue, now.start.queue
        running = code(now.start.callback)
        if _is_running(now):
            return f"{name} {_state(stay)}, and nothing can interrupt the code that is running."
        if queue == "outside":
            return f"{name} waits for work outside the loop, whose result has not come in yet."
        left = 0 if stay.due is None or queue != "timers" else stay.due - now.step.time
        if left > 1 and ahead not in CHECKPOINT:  # a shorter wait is seldom the real reason
            return f"{name} is not due for another {duration(left * MILLISECOND)}."
        if queue == ahead == "frame":
            later = ", and a frame never runs what it requests itself"
            is_nested = self._steps[stay.since].phase == "frame"
            return f"{name} was requested after {running}{later * is_nested}."
        if queue == ahead or {queue, ahead} == {"timers", "due"}:
            if queue in ("timers", "due"):
                return f"{name} comes due after {running}, or was set after it with the same delay."
            return f"{name} {_state(stay)}, behind {running}."
        return f"{name} {_state(stay)}, and {_rule(queue, now.start)}."

    def _start_before(self, index: int) -> Step:
        return self._steps[self._starts[bisect(self._starts, index) - 1]]


def _stay_at(stays: list[Stay], now: Moment) -> Stay | None:
    return next((stay for stay in reversed(stays) if stay.since < now.step.index), None)


def _is_running(now: Moment) -> bool:
    return now.step is not now.start or (now.start.phase == "script" and not now.start.queue)


def _meanwhile(now: Moment) -> str:
    if _is_running(now):
        return ", and it cannot while other code is running"
    if now.start.queue in CHECKPOINT:
        return f", and it hands on none until {queue_name(now.start.queue)} is empty"
    return ""


def _not_scheduled(stay: Stay) -> str:
    at = f" on line {stay.place.line}" if stay.place else ""
    if stay.api == "await":
        return f"The `await`{at} has not been reached yet."
    if stay.api.endswith(" listener"):
        return f"The event that {code(stay.callback)} listens for has not come yet."
    return f"{capitalised(_name(stay))}{at} is not scheduled yet."


def _name(stay: Stay) -> str:
    return f"{_NOUNS.get(stay.api, 'the callback')} {code(stay.callback)}"


def _place_in(queue: str) -> str:
    return f"{'at' if queue.endswith(' yield') else 'in'} {queue_name(queue)}"


def _state(stay: Stay) -> str:
    waits_for = {
        "timers": "waits to run as a task of its own",
        "due": "is due, but runs as a task of its own",
        "outside": "waits for work outside the loop",
        "frame": "waits for the next frame",
        "idle": "waits for idle time",
        "check": "waits for the check phase",
        "poll": "waits for the poll phase",
        "close": "waits for the close phase",
    }
    return waits_for.get(stay.queue) or f"waits {_place_in(stay.queue)}"


def _rule(queue: str, ahead: Step) -> str:
    """Why a callback in `queue` comes after the one that starts at the step `ahead`."""
    if not ahead.queue:
        return f"{code(ahead.callback)} is called at once, with no wait in a queue"
    if queue == "ticks":
        return "a tick has to wait until the microtask queue is empty"
    if queue == "microtasks":
        return "ticks go before microtasks"
    if queue == "idle":
        return "the loop is not idle while anything else can run"
    if ahead.queue in CHECKPOINT:
        return f"the loop goes on only when {queue_name(ahead.queue)} is empty"
    if ahead.queue == "frame":
        return "nothing else comes between the callbacks of a frame that is due"
    if queue == "frame":
        return "the loop does not draw that before this task"
    if queue in TASK_QUEUES and ahead.queue in TASK_QUEUES:
        lower, higher = (each.removesuffix(" yield") for each in (queue, ahead.queue))
        if lower == higher:
            return "a task that has yielded goes ahead of the others of its priority"
        return f"{higher} tasks go before {lower} ones"
    if ahead.phase in _PHASES:
        return f"the loop gets to its {ahead.phase} phase first"
    return f"the loop turns to {queue_name(ahead.queue)} first"


def where(step: Step) -> str:
    """Such as "line 2 of main.py, in `inner`, called by `outer`"."""
    if step.place is None:
        return "no line of the program's own"
    place = f"line {step.place.line} of {os.path.basename(step.place.file)}"
    callers = [code(each.function) for each in step.stack[::-1] if each.function.isidentifier()]
    return f"{place}, in {', called by '.join(callers[:MOST_CALLERS])}" if callers else place
