"""The sentences for what happens between one callback's start and the next."""

from jsloop.kernel import MILLISECOND
from jsloop.teach.trace.explain.scene import (
    RUNNABLE_TASKS,
    TASK_QUEUES,
    TIMER_APIS,
    Entry,
    Scene,
    noun_for,
)
from jsloop.teach.trace.record.journal import CHECKPOINT, Busy, Stack, Work
from jsloop.teach.trace.wording import (
    as_seen,
    capitalised,
    code,
    counted,
    duration,
    listed,
    shortened,
)

SKIP = "skip "  # before the name of a handler that is not called
_QUEUES = {
    "ticks": "the tick queue",
    "microtasks": "the microtask queue",
    "poll": "the poll queue",
    "check": "the immediates",
    "close": "the close callbacks",
    "asyncio": "asyncio's queue",
    "user-visible": "the task queue",
    "user-blocking": "the user-blocking tasks",
    "background": "the background tasks",
}
_DISTURBANCES = {
    "stall": "The machine stalls for {}, as a busy one can.",
    "late wake-up": "The loop wakes {} late, as it can on a busy machine.",
    "slow work": "Work starts outside the loop, and this time it will take {}.",
    "early frame": "The first frame comes at once, as it can on a page at rest.",
    "late frame": "A frame is due, but this time the next task goes first.",
}


def scheduled(scene: Scene, entry: Entry) -> str:
    work, spot = entry.work, entry.spot
    if spot.queue == "promise":
        if work.api == "await":
            return f"{work.subject} pauses at `await` until the promise settles."
        return f"{work.subject} is attached to a promise that is still pending, so it waits."
    if spot.queue == "timers":
        return _timer_set(scene, entry)
    if spot.queue == "frame":
        later = ", not the one being drawn" if scene.phase == "frame" else ""
        return f"{work.subject} waits for the next frame{later}."
    if spot.queue == "idle":
        return f"{work.subject} waits until the loop has nothing else to do."
    if spot.queue == "outside":
        if work.api == "promise":
            return f"{work.subject} goes on outside the loop, and gives a pending promise at once."
        waiter = "" if work.api.endswith(work.name) else f", and {work} waits for it"
        return f"{code(work.api)} starts its work outside the loop{waiter}."
    joins = _joining(scene, spot.queue)
    if work.api == "await":
        return (
            f"{work.subject} pauses at `await`: the promise is already {spot.outcome}, "
            f"but going on still takes a turn in {joins}."
        )
    if work.api == "task" and work.is_pause:
        return f"{work.subject} pauses at `await`, and joins {joins}."
    if work.api == "task":
        return f"The asyncio task {work} is ready to run, and joins {joins}."
    if spot.outcome:
        return f"The promise is already {spot.outcome}, so {_reaction(entry)} joins {joins}."
    if work.api in TIMER_APIS:
        return f"The timer {work} has no delay, so it joins {joins}."
    if work.api == "yield_":
        return f"`yield_` gives up the loop, and joins {joins}."
    return f"{work.subject} joins {joins}."


def moved(scene: Scene, entry: Entry, came_from: str) -> str:
    work, spot = entry.work, entry.spot
    if spot.queue == "timers":
        return f"The timer {work} starts its {_delay(entry)} again."
    joins = _joining(scene, spot.queue)
    if spot.outcome:
        promise = f"The promise from {code(spot.promise)}" if spot.promise else "A promise"
        waiter = f"{work}, which awaits it," if work.api == "await" else _reaction(entry)
        return f"{promise} is {spot.outcome}, so {waiter} joins {joins}."
    if work.api == "reaction":
        return f"A promise is resolved with another, so a step to follow that one joins {joins}."
    if came_from in ("timers", "due"):
        return f"The delay of {work} is over, so it joins {joins}."
    if came_from == "outside":
        return f"The work of {code(work.api)} is done, so {work} joins {joins}."
    if came_from == "idle":
        return f"The loop was not idle in time, so {work} joins {joins}."
    if came_from in TASK_QUEUES:
        return f"Its priority has changed, so {work} moves to {queue_name(spot.queue)}."
    if work.api == "call_soon_threadsafe":
        return f"Another thread adds {work} to {joins}."
    if work.api.endswith(" listener"):
        event = code(work.api.removesuffix(" listener"))
        return f"The {event} event is on its way to {work}, and joins {joins}."
    return f"{work.subject} joins {joins}."


def rearmed(entry: Entry) -> str:
    return f"The interval {entry.work} is set again, for another {_delay(entry)}."


def came_due(scene: Scene, entries: list[Entry]) -> str:
    first = entries[0].work
    subject = f"The timer {first} is"
    if len(entries) > 1:
        subject = f"{capitalised(counted(len(entries), 'timer'))}, first {first}, are"
    if scene.running is not None:
        return f"{subject} due, but nothing can interrupt {scene.running}."
    if scene.count(*CHECKPOINT):
        return f"{subject} due, but {_queued(scene, *CHECKPOINT)} must run first."
    return f"{subject} due, and can run in the next timers phase."


def ended(scene: Scene, work: Work, moves_on: bool = True) -> str:
    ticks, microtasks = scene.count("ticks"), scene.count("microtasks")
    if ticks and microtasks and scene.running_from == "microtasks":
        following = "ticks wait until the microtask queue is empty"
    elif ticks:
        following = f"the tick queue goes first, and holds {_queued(scene, 'ticks')}"
    elif microtasks:
        following = f"{_queued(scene, 'microtasks')} must run before any task can"
    else:
        following = "no microtask is queued" + (", so the loop moves on" if moves_on else "")
    if work.note:
        return f"That microtask is done; {following}."
    return f"{work.subject} leaves the call stack empty; {following}."


def called(stack: Stack) -> str:
    return f"{code(stack[-1].function)} is called, and goes on top of the call stack."


def returned(stack: Stack) -> str:
    return f"{code(stack[-1].function)} returns, and leaves the call stack."


def raised(stack: Stack, error: str) -> str:
    return f"{code(error)} is raised out of {code(stack[-1].function)}."


def printer(scene: Scene, stack: Stack, stream: str) -> str:
    work = scene.running
    if len(stack) > 1:
        return code(stack[-1].function)
    if work is None:
        return "Something outside the callbacks"
    if stream == "stderr" and not stack:  # such as the report of an error that it raised
        return "The loop or a library"
    if work.name.startswith(("lambda", "print")):
        return f"The {noun_for(work, scene.running_from)}"
    return work.subject


def printed(who: str, text: str, is_line_open: bool) -> str:
    lines = [as_seen(line).strip() for line in text.strip().split("\n")]
    if not lines[0]:
        if not text.endswith("\n"):
            return f"{who} prints nothing that can be seen."
        return f"{who} {'ends the line' if is_line_open else 'prints an empty line'}."
    more = f", and {counted(len(lines) - 1, 'more line')}" if len(lines) > 1 else ""
    unfinished = "" if text.endswith("\n") else ", with no line break"
    return f"{who} prints {code(shortened(lines[0]))}{more or unfinished}."


def marked(name: str, start: int, end: int | None) -> str:
    if end is None:
        return f"The mark {code(name)} is set at {duration(start)}."
    return f"The measure {code(name)} lasts {duration(end - start)}, from {duration(start)}."


def was_busy(scene: Scene, busy: Busy) -> str:
    if busy.duration < MILLISECOND and busy.what in ("loop", "recursion"):
        return f"This {busy.what} goes round many times, which is folded into one step."
    waiting = scene.first_in(*CHECKPOINT, *RUNNABLE_TASKS, "timers", "frame")
    others = f"nothing else can run, not even {waiting}" if waiting else "nothing else can run"
    return f"This {busy.what} holds the thread for {duration(busy.duration)}, and {others}."


def held_up(kind: str, length: int) -> str:
    return _DISTURBANCES[kind].format(duration(length))


def cleared(scene: Scene, interval: Work) -> str:
    return f"The interval {interval} is cleared, and {_never(scene, interval)}."


def cancelled(scene: Scene, entry: Entry) -> str:
    if entry.work.api == "await":
        return f"The task {entry.work} is cancelled, and no longer waits for its promise."
    return f"{capitalised(str(entry))} is cancelled, and {_never(scene, entry.work)}."


def waited(scene: Scene, until: int, reason: str) -> str:
    if until - scene.time < MILLISECOND // 10:
        return f"Nothing is ready to run, so the loop waits {reason}."
    how = "virtual time skips" if scene.is_virtual else "the loop sleeps for"
    return f"Nothing is ready to run, so {how} {duration(until - scene.time)}, {reason}."


def _never(scene: Scene, work: Work) -> str:
    return "will not run again" if work in scene.has_run else "will never run"


def _reaction(entry: Entry) -> str:
    handler = entry.spot.handler
    if handler is None or handler.name is not None:
        return str(entry.work)
    return f"a step that skips {code(entry.work.name.removeprefix(SKIP))}"


def queue_name(queue: str) -> str:
    if queue.endswith(" yield"):
        return f"the front of the {queue.removesuffix(' yield')} tasks"
    return _QUEUES.get(queue, f"the {queue} queue")


def _joining(scene: Scene, queue: str) -> str:
    ahead = scene.count(queue) - 1
    if queue == "close" and ahead:
        return "the close callbacks, of which each phase runs the newest first"
    return queue_name(queue) + (f", behind {counted(ahead, 'other')}" if ahead else "")


def _queued(scene: Scene, *queues: str) -> str:
    counts = ((scene.count(queue), queue.removesuffix("s")) for queue in queues)
    return listed([counted(count, noun) for count, noun in counts if count])


def _delay(entry: Entry) -> str:
    return duration((entry.delay or 0) * MILLISECOND)


def _timer_set(scene: Scene, entry: Entry) -> str:
    work, delay, note = entry.work, _delay(entry), ""
    if work.api == "post_task":
        return f"{work.subject} waits {delay} before it joins its task queue."
    assert entry.due is not None and entry.delay is not None
    if work.api != "call_later" and scene.mode == "node" and entry.delay == 1:
        note = " (Node's shortest delay, even for 0)"
    elif entry.due - scene.time > (entry.delay + 0.5) * MILLISECOND and entry.delay < 4:
        delay, note = "4 ms", " (the browser's shortest delay for deeply nested timers)"
    return f"A timer is set for {work}, which waits at least {delay}{note}."
