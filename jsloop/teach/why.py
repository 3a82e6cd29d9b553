"""The sentence for each step, drawn from the state of the scheduler at that step."""

from __future__ import annotations

import itertools
from collections import Counter

from jsloop.core.clock import MILLISECOND
from jsloop.teach.journal import CHECKPOINT, Busy, Stack, Work
from jsloop.teach.scene import RUNNABLE_TASKS, TASK_QUEUES, TIMER_APIS, Entry, Scene, noun_for
from jsloop.teach.wording import capitalised, code, counted, duration, listed, shortened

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
_OUTSIDE = ("outside", "add_reader", "add_writer")


def name(work: Work) -> str:
    return "the script" if work.name.endswith((".py", "<stdin>")) else code(work.name)


def described(entry: Entry) -> str:
    """A waiting callback by its kind and its name: "the timer `tock`"."""
    queue = "microtasks" if entry.spot.queue == "promise" else entry.spot.queue
    return f"the {noun_for(entry.work, queue)} {code(entry.work.name)}"


def scheduled(scene: Scene, entry: Entry) -> str:
    work, queue = entry.work, entry.spot.queue
    if work.api == "await":
        if queue == "promise":
            return f"{_Name(work)} pauses at `await` until the promise settles."
        return (
            f"{_Name(work)} pauses at `await`: the promise is already {entry.spot.outcome}, "
            f"but going on still takes a turn in {_joining(scene, queue)}."
        )
    if work.api == "task":
        return f"The asyncio task {code(work.name)} is ready, and joins {_joining(scene, queue)}."
    if queue == "promise":
        return f"{_Name(work)} is attached to a promise that is still pending, so it waits."
    if queue == "timers":
        return _timer_set(scene, entry)
    if entry.spot.outcome:
        return (
            f"The promise is already {entry.spot.outcome}, so {name(work)} "
            f"joins {_joining(scene, queue)}."
        )
    if queue == "frame":
        later = ", not the one being drawn" if scene.phase == "frame" else ""
        return f"{_Name(work)} waits for the next frame{later}."
    if queue == "idle":
        return f"{_Name(work)} waits until the loop has nothing else to do."
    if queue == "outside":
        waiter = "" if work.api.endswith(work.name) else f", and {name(work)} waits for it"
        return f"{code(work.api)} starts its work outside the loop{waiter}."
    if work.api in TIMER_APIS:
        return f"The timer {name(work)} has no delay, so it joins {_joining(scene, queue)}."
    if work.api == "yield_":
        return f"`yield_` gives up the loop, and takes its place {_joining(scene, queue)}."
    return f"{_Name(work)} joins {_joining(scene, queue)}."


def moved(scene: Scene, entry: Entry, came_from: str) -> str:
    work, spot = entry.work, entry.spot
    if spot.queue == "timers":
        return f"The timer {name(work)} starts its {entry.delay:g} ms again."
    joins = _joining(scene, spot.queue)
    if spot.outcome:
        if work.api == "await":
            return f"The promise that {name(work)} awaits is {spot.outcome}, so it joins {joins}."
        return f"A promise is {spot.outcome}, so {name(work)} joins {joins}."
    if work.api == "reaction":
        return f"A promise is resolved with another, so a step to follow that one joins {joins}."
    if came_from in ("timers", "due"):
        return f"The delay of {name(work)} is over, so it joins {joins}."
    if came_from == "outside":
        return f"The work of {code(work.api)} is done, so {name(work)} joins {joins}."
    if came_from == "idle":
        return f"The loop was not idle in time, so {name(work)} joins {joins}."
    if came_from in TASK_QUEUES:
        return f"Its priority has changed, so {name(work)} moves to {_queue_name(spot.queue)}."
    if work.api == "call_soon_threadsafe":
        return f"Another thread adds {name(work)} to {joins}."
    if "message" in work.api:
        return f"A message for {name(work)} arrives, and joins {joins}."
    return f"{_Name(work)} joins {joins}."


def rearmed(entry: Entry) -> str:
    return f"The interval {name(entry.work)} is set again, for another {entry.delay:g} ms."


def came_due(scene: Scene, entries: list[Entry]) -> str:
    first = entries[0].work
    subject = f"The timer {name(first)} is"
    if len(entries) > 1:
        subject = f"{capitalised(counted(len(entries), 'timer'))}, first {name(first)}, are"
    if scene.running is not None:
        return f"{subject} due, but nothing can interrupt {name(scene.running)}."
    if scene.count(*CHECKPOINT):
        return f"{subject} due, but {_queued(scene, *CHECKPOINT)} must run first."
    return f"{subject} due, and can run in the next timers phase."


def started(scene: Scene, work: Work, entry: Entry | None) -> str:
    """Why this callback runs now. `scene` no longer has it queued."""
    if scene.is_ending:
        return f"The program is ending, and {name(work)} runs as part of that."
    if entry is None:
        return _started_unqueued(scene, work)
    queue, first = entry.spot.queue, _ran_first(scene, entry)
    if queue in CHECKPOINT:
        return _started_in_checkpoint(scene, entry, first)
    if work.api in TIMER_APIS:
        return _started_timer(scene, entry, first)
    after = f", after {first}" if first else ""
    if queue == "check":
        timer = scene.first_in("due") or _prompt_timer(scene)
        waits = f"; {described(timer)} waits for the next timers phase" if timer else ""
        return f"The immediate {name(work)} runs in the check phase{after}{waits}."
    if queue == "frame":
        return f"A frame is due, so {name(work)} runs before it is painted{after}."
    if queue == "idle":
        return f"No task is queued and no timer is due, so the idle callback {name(work)} runs."
    if queue == "asyncio":
        verb = "goes on" if work.api == "task" else "runs"
        waited = f", so {first} ran first" if first else ""
        return f"{_Name(work)} {verb} from asyncio's queue, as a task and no microtask{waited}."
    if queue in TASK_QUEUES:
        return _started_task(scene, entry, after)
    return f"{capitalised(described(entry))} runs in the {queue} phase{after}."


def ended(scene: Scene, work: Work) -> str:
    if scene.count("ticks") and (
        scene.running_from != "microtasks" or not scene.count("microtasks")
    ):
        following = f"next, {_queued(scene, 'ticks')} from the tick queue, which goes first"
    elif scene.count("microtasks"):
        following = f"next, {_queued(scene, 'microtasks')}, before any task can run"
        if scene.count("ticks"):
            following = "the ticks wait until the microtask queue is empty"
    else:
        following = "no microtask is queued, so the loop moves on"
    return f"{_Name(work)} leaves the call stack empty; {following}."


def called(stack: Stack) -> str:
    return f"{code(stack[-1].function)} is called, and goes on top of the call stack."


def returned(stack: Stack) -> str:
    return f"{code(stack[-1].function)} returns, and leaves the call stack."


def raised(stack: Stack, error: str) -> str:
    return f"{code(error)} is raised out of {code(stack[-1].function)}."


def printed(scene: Scene, stack: Stack, text: str) -> str:
    who = "Another thread" if scene.running is None else _Name(scene.running)
    if stack and not stack[-1].function.startswith("lambda") and len(stack) > 1:
        who = code(stack[-1].function)
    if who.startswith(("`lambda", "`print`")):
        who = f"The {noun_for(scene.running, scene.running_from)}" if scene.running else who
    line = shortened(text.strip().partition("\n")[0])
    return f"{who} prints {code(line) if line else 'an empty line'}."


def was_busy(scene: Scene, busy: Busy) -> str:
    if busy.duration < MILLISECOND and busy.is_loop:
        return "This code repeats many times, which is folded into one step."
    what = "This loop" if busy.is_loop else "This line"
    waiting = scene.first_in(*CHECKPOINT, *RUNNABLE_TASKS, "timers", "frame")
    victim = f", not even {described(waiting)}" if waiting else ""
    return (
        f"{what} holds the thread for {duration(busy.duration)}, and nothing else can run{victim}."
    )


def cancelled(entry: Entry) -> str:
    if entry.work.api == "await":
        return f"The task {name(entry.work)} is cancelled, and no longer waits for its promise."
    return f"{capitalised(described(entry))} is cancelled, and leaves its queue."


def waited(scene: Scene, until: int, reason: str) -> str:
    how = "virtual time skips" if scene.is_virtual else "the loop sleeps for"
    if until - scene.time < MILLISECOND // 10:
        return f"Nothing is ready to run, so the loop waits {reason}."
    return f"Nothing is ready to run, so {how} {duration(until - scene.time)}, {reason}."


def finished(scene: Scene) -> str:
    unreferenced = scene.first_in("timers", "due", "check")
    if unreferenced:
        return f"The program ends: {described(unreferenced)} is unref'd, so it does not wait."
    if (stuck := scene.first_in("promise")) is not None:
        return (
            f"The program ends: {name(stuck.work)} still waits for a promise, "
            "but a pending promise keeps nothing alive."
        )
    return "Every queue is empty and nothing is waiting, so the program ends."


def stopped(scene: Scene, cause: str) -> str:
    """The end of a program that an error or an exit has cut short."""
    dropped = _never_ran(_pending(scene))
    return f"{cause} ends the program{f', so {dropped} never ran' if dropped else ''}."


def blocked(scene: Scene, cause: str) -> str:
    """The end of a program that was stopped in the middle of a callback that went on and on."""
    culprit = name(scene.running) if scene.running else "the program"
    return f"{cause}: {culprit} does not give the loop back{_starving(_pending(scene))}."


def starved(scene: Scene, cause: str, is_in_one_callback: bool) -> str:
    """The end of a program that was stopped from outside, and what kept it going."""
    if is_in_one_callback:
        return blocked(scene, cause)
    latest = list(scene.recent)[len(scene.recent) // 2 :]
    if len(latest) < 3:
        return f"{cause} before the program had ended."
    (culprit, noun), _ = Counter(latest).most_common(1)[0]
    old = [each for each in _pending(scene) if each.runs_before <= scene.ran.total() - len(latest)]
    if all(each in ("tick", "microtask") for _, each in latest):
        return (
            f"{cause}: {code(culprit)} keeps the {noun} queue from emptying, and the loop "
            f"cannot move on until it is empty{_starving(old)}."
        )
    runnable = [each for each in old if each.spot.queue not in ("timers", "frame")]
    return f"{cause}: the {noun} {code(culprit)} runs again and again{_starving(runnable)}."


def _pending(scene: Scene) -> list[Entry]:
    return list(scene.waiting_in(*CHECKPOINT, *RUNNABLE_TASKS, "timers", "frame", "idle"))


def _starving(entries: list[Entry]) -> str:
    return f", which starves {_never_ran(entries)}" if entries else ""


def _Name(work: Work) -> str:  # noqa: N802 - it is `name`, as it starts a sentence
    return capitalised(name(work))


def _queue_name(queue: str) -> str:
    return _QUEUES.get(queue) or f"ahead of the other {queue.removesuffix(' yield')} tasks"


def _joining(scene: Scene, queue: str) -> str:
    ahead = scene.count(queue) - 1
    return _queue_name(queue) + (f", behind {counted(ahead, 'other')}" if ahead else "")


def _queued(scene: Scene, *queues: str) -> str:
    counts = ((scene.count(queue), queue.removesuffix("s")) for queue in queues)
    return listed([counted(count, noun) for count, noun in counts if count])


def _never_ran(entries: list[Entry]) -> str:
    more = [f"{len(entries) - 2:,} more"] if len(entries) > 2 else []
    return listed([*map(described, entries[:2]), *more])


def _timer_set(scene: Scene, entry: Entry) -> str:
    work, delay = entry.work, entry.delay or 0
    if work.api == "post_task":
        return f"{_Name(work)} waits {delay:g} ms before it joins its task queue."
    assert entry.due is not None
    wait = entry.due - scene.time
    note = ""
    if work.api != "call_later" and scene.mode == "node" and delay == 1:
        note = " (Node's shortest delay, even for 0)"
    elif work.api != "call_later" and delay < 4 and wait > (delay + 0.5) * MILLISECOND:
        delay, note = 4, " (the browser's shortest delay for deeply nested timers)"
    return f"A timer is set for {name(work)}, which waits at least {delay:g} ms{note}."


def _prompt_timer(scene: Scene) -> Entry | None:
    """A timer with no delay to speak of, which a reader may expect to run at once."""
    timers = itertools.islice(scene.waiting_in("timers"), 20)
    return next((each for each in timers if each.ready is not None), None)


def _ran_first(scene: Scene, entry: Entry) -> str:
    """What has run since this callback was ready, or nothing."""
    if entry.ready is None:
        return ""
    _, running, ran, _ = entry.ready
    parts = [f"the rest of {name(running)}"] if running else []
    counts = ((count - ran.get(noun, 0), noun) for noun, count in scene.ran.items())
    return listed(parts + [counted(count, noun) for count, noun in counts if count])


def _started_unqueued(scene: Scene, work: Work) -> str:
    if work.api == "script":
        return "The script runs with no event loop around it."
    if work.api == "main":
        return f"{_Name(work)} starts, and no callback can run until it ends or awaits."
    if work.api == "add_signal_handler":
        return f"A signal has arrived, so {name(work)} runs."
    if work.api in _OUTSIDE:
        return f"{_Name(work)} is called by the loop itself, for I/O or one of its own events."
    if work.api.endswith(" listener"):
        event = code(work.api.removesuffix(" listener"))
        return f"The event {event} came from outside, so {name(work)} runs on an empty call stack."
    return f"{_Name(work)} runs for {code(work.api)}, in the {scene.phase} phase."


def _started_in_checkpoint(scene: Scene, entry: Entry, first: str) -> str:
    work, queue = entry.work, entry.spot.queue
    if queue == "ticks":
        subject = f"The tick {name(work)} runs"
        if entry.set_by == "microtasks":
            return f"{subject} only now, because a tick waits for the microtask queue to empty."
        rival = scene.first_in("microtasks")
        rule = "ticks go before microtasks" if rival else "ticks go before any task"
    else:
        subject = f"The microtask {name(work)} runs"
        if work.api == "await":
            subject = f"{_Name(work)} resumes from its `await` as a microtask"
        elif work.note:
            subject = f"In a microtask of its own, {work.note}"
        rival, rule = None, "microtasks go before any task"
    rival = (
        rival or scene.first_in(*RUNNABLE_TASKS) or _prompt_timer(scene) or scene.first_in("frame")
    )
    when = "as soon as the call stack is empty"
    if entry.ready is not None and sum(entry.ready.ran.values()) < scene.ran.total():
        when = f"in its turn, after {first}"
    ahead = f"; {rule}, so {described(rival)} waits" if rival else ""
    return f"{subject}{ahead}." if work.note else f"{subject} {when}{ahead}."


def _started_timer(scene: Scene, entry: Entry, first: str) -> str:
    timer, delay = f"The timer {name(entry.work)}", entry.delay or 0
    if not first:
        return f"{timer} runs: its {delay:g} ms have passed, and nothing was ahead of it."
    assert entry.ready is not None
    if delay <= 1:
        return f"{timer} had no delay to speak of, but it is a task, so {first} had to run first."
    lateness = scene.time - (entry.due or scene.time)
    late = f", so it is {duration(lateness)} late" if lateness >= 2 * MILLISECOND else ""
    return f"{timer} was due after {delay:g} ms, but {first} had to run first{late}."


def _started_task(scene: Scene, entry: Entry, after: str) -> str:
    work, queue = entry.work, entry.spot.queue
    priority = queue.removesuffix(" yield")
    if work.api == "yield_":
        return f"`yield_` gets the loop back{after}: it goes ahead of other {priority} tasks."
    lower = scene.first_in(*TASK_QUEUES[TASK_QUEUES.index(queue) + 1 :])
    if lower is not None:
        return (
            f"{_Name(work)} runs{after}: it is {priority}, which outranks "
            f"the {lower.spot.queue.removesuffix(' yield')} task {name(lower.work)}."
        )
    if priority == "background":
        return (
            f"{_Name(work)} is a background task, so it runs only when no other is queued{after}."
        )
    return f"{capitalised(described(entry))} runs as the oldest {priority} task{after}."
