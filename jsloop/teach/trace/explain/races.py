"""Orders that a real engine leaves to chance. A program must not rely on them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from jsloop.kernel import MILLISECOND
from jsloop.teach.trace.explain.scene import TIMER_APIS, Entry, Scene

JITTER = 1.5 * MILLISECOND  # Node counts whole milliseconds, and a callback takes a little too
FRAME = 17 * MILLISECOND
RIVALS_TO_TRY = 20


def race_for(scene: Scene, entry: Entry) -> str:
    """A warning if a callback that is still waiting could have run before this one."""
    engine = "Node" if scene.mode == "node" else "a browser"
    for rival, reason in _rivals(scene, entry):
        return f"In {engine} this is a race: {rival} may run first, {reason}."
    return ""


def _rivals(scene: Scene, entry: Entry) -> Iterator[tuple[Entry, str]]:
    def among(*queues: str) -> Iterator[Entry]:
        return itertools.islice(scene.waiting_in(*queues), RIVALS_TO_TRY)

    timers = [each for each in among("due", "timers") if _is_timer(each)]
    if scene.mode == "node":
        by_speed = "depending on whether the timer is due when the loop looks at its timers"
        if entry.spot.queue == "check":
            yield from ((t, by_speed) for t in timers if _could_overtake(scene, t))
        elif _is_timer(entry) and not _was_surely_due(scene, entry):
            yield from ((each, by_speed) for each in among("check") if each.set_in[1] != "timers")
        if _is_timer(entry):
            by_rounding = "as the two come due within a millisecond or so of each other"
            yield from ((t, by_rounding) for t in timers if _are_close(entry, t))
    else:
        by_frame = "depending on when the next frame falls"
        if entry.spot.queue == "frame":
            yield from ((t, by_frame) for t in timers if _due(t) - entry.set_at < FRAME)
        elif _is_timer(entry):
            yield from ((f, by_frame) for f in among("frame") if _due(entry) - f.set_at < FRAME)

    by_io = "depending on how long the I/O takes"
    if _is_io(entry):
        yield from ((each, by_io) for each in among("outside", "poll") if _is_io(each))
        yield from ((t, by_io) for t in timers if _due(t) - scene.time < 5 * MILLISECOND)
    elif _is_timer(entry):
        yield from ((each, by_io) for each in among("outside") if _is_io(each))


def _is_timer(entry: Entry) -> bool:
    return entry.work.api in TIMER_APIS and entry.work.api != "call_later"


def _is_io(entry: Entry) -> bool:
    return entry.work.api.startswith("fs.") or entry.work.api == "promise"


def _due(timer: Entry) -> int:
    return timer.set_at if timer.due is None else timer.due


def _could_overtake(scene: Scene, timer: Entry) -> bool:
    """Whether a timers phase has gone by that only just missed this timer."""
    turn, phase = timer.set_in
    # A turn ends with its timers phase, so what is set from there on misses that one.
    phases_gone_by = scene.turn - turn - (phase in ("timers", "asyncio"))
    return phases_gone_by > 0 and _due(timer) - scene.time <= JITTER


def _was_surely_due(scene: Scene, timer: Entry) -> bool:
    return scene.blocked - timer.blocked_before >= 0.9 * (_due(timer) - timer.set_at)


def _are_close(timer: Entry, rival: Entry) -> bool:
    """Equal delays share a list, and a timer set earlier with a shorter one is surely first."""
    is_older = timer.number < rival.number
    if timer.delay == rival.delay or (is_older and (timer.delay or 0) < (rival.delay or 0)):
        return False
    return abs(_due(rival) - _due(timer)) <= JITTER
