"""Why a callback runs when it does, from the state of the scheduler at that moment."""

import itertools

from jsloop.kernel import MILLISECOND
from jsloop.teach.trace.explain.scene import RUNNABLE_TASKS, TASK_QUEUES, TIMER_APIS, Entry, Scene
from jsloop.teach.trace.record.journal import CHECKPOINT, Work
from jsloop.teach.trace.wording import capitalised, code, counted, duration, listed

_UNQUEUED = {
    "script": "The script runs, with no event loop around it.",
    "main": "{Name} starts, and no callback can run until it ends or awaits.",
    "add_signal_handler": "A signal has arrived, so {name} runs.",
    "on_paint": "The frame's callbacks are done, so {name} paints it.",
    "process unhandled_rejection": (
        "The microtasks are done and a rejected promise still has no handler, so {name} is told."
    ),
    "process failure": "Nothing caught that error, so it is reported.",
    "process rejection_handled": "A rejection has been handled late, so {name} is told.",
    "process uncaught_exception": "Nothing caught the error, so {name} is told at once.",
    "process before_exit": "Nothing is left to run, so {name} gets a chance to schedule more.",
    "process exit": "The program is ending, so {name} runs; no timer that it sets ever will.",
}


def started(scene: Scene, work: Work, entry: Entry | None) -> str:
    """`entry` is the place that the callback has just left, if it was queued."""
    if entry is None:
        return _unqueued(scene, work)
    queue, first = entry.spot.queue, _ran_first(scene, entry)
    if queue in CHECKPOINT:
        return _in_checkpoint(scene, entry, first)
    older = scene.first_in(queue) if queue in TASK_QUEUES else None
    if older is not None and older.stay.since < entry.stay.since:
        return (
            f"{capitalised(str(entry))} goes ahead of {older}: after three tasks in a row that "
            "had a delay, the browser runs one that had none."
        )
    if work.api in TIMER_APIS:
        return _timer(scene, entry, first)
    after = f", after {first}" if first else ""
    if queue == "check":
        timer = scene.first_in("due") or _prompt_timer(scene)
        waits = f"; {timer} waits for the next timers phase" if timer else ""
        return f"The immediate {work} runs in the check phase{after}{waits}."
    if queue == "frame":
        return f"A frame is due, so {work} runs before it is painted."
    if queue == "idle":
        return f"No task is queued and no timer is due, so the idle callback {work} runs."
    if queue == "asyncio":
        waited = f", so {first} ran first" if first else ""
        return f"{work.subject} runs from asyncio's queue, whose callbacks count as tasks{waited}."
    if queue in TASK_QUEUES:
        return _task(scene, entry, after)
    return f"{capitalised(str(entry))} runs in the {queue} phase{after}."


def _unqueued(scene: Scene, work: Work) -> str:
    if work.api in _UNQUEUED:
        return _UNQUEUED[work.api].format(name=work, Name=work.subject)
    if scene.is_ending:
        return f"The program is ending, and {work} runs as part of its clean-up."
    if work.api.endswith(" listener"):
        event = code(work.api.removesuffix(" listener"))
        return f"The loop hands the {event} event to {work}, on an empty call stack."
    if scene.is_excerpt:
        return f"{work.subject} runs, for I/O or because it was scheduled before the recording."
    return f"The loop has found I/O to be ready, so it calls {work}."


def _in_checkpoint(scene: Scene, entry: Entry, first: str) -> str:
    work, rival, rule = entry.work, None, "microtasks go before any task"
    subject = f"The microtask {work} runs"
    if entry.spot.queue == "ticks":
        subject, rival = f"The tick {work} runs", scene.first_in("microtasks")
        if entry.set_by == "microtasks":
            return f"{subject} only now, because a tick waits for the microtask queue to empty."
        rule = "ticks go before microtasks" if rival else "ticks go before any task"
    elif work.api == "await":
        subject = f"{work.subject} resumes from its `await` in a microtask,"
    rival = (
        rival or scene.first_in(*RUNNABLE_TASKS) or _prompt_timer(scene) or scene.first_in("frame")
    )
    ahead = f"; {rule}, so {rival} waits" if rival else ""
    if work.note:
        return f"In a microtask of its own, {work.note}{ahead}."
    if entry.ready is not None and sum(entry.ready.ran.values()) < scene.ran.total():
        return f"{subject} after {first}{ahead}."
    return f"{subject} as soon as the call stack is empty{ahead}."


def _timer(scene: Scene, entry: Entry, first: str) -> str:
    timer, delay = f"The timer {entry.work}", entry.delay or 0
    wait = duration(delay * MILLISECOND)
    if not first:
        return f"{timer} runs: its {wait} are up, and nothing is ahead of it."
    lateness = scene.time - (scene.time if entry.due is None else entry.due)
    late = f", which makes it {duration(lateness)} late" if lateness >= 2 * MILLISECOND else ""
    if delay <= 1:
        return f"{timer} had next to no delay, but it is a task, so {first} had to run first{late}."
    return f"{timer} was due after {wait}, but {first} had to run first{late}."


def _task(scene: Scene, entry: Entry, after: str) -> str:
    work, queue = entry.work, entry.spot.queue
    priority = queue.removesuffix(" yield")
    if work.api == "yield_":
        return f"`yield_` gets the loop back{after}: it goes ahead of other {priority} tasks."
    if work.api == "unhandled_rejection":
        return f"The browser reports a rejection that nothing handles in a task of its own{after}."
    lower = scene.first_in(*TASK_QUEUES[TASK_QUEUES.index(queue) + 1 :])
    if lower is not None:
        outranked = f"the {lower.spot.queue.removesuffix(' yield')} task {lower.work}"
        return f"{work.subject} runs{after}: it is {priority}, which outranks {outranked}."
    if priority == "background":
        return f"{work.subject} runs{after}: a background task waits until no other is queued."
    return f"{capitalised(str(entry))} runs as the oldest {priority} task{after}."


def _prompt_timer(scene: Scene) -> Entry | None:
    """A timer with next to no delay, which a reader may expect to run at once."""
    timers = itertools.islice(scene.waiting_in("timers"), 20)
    return next((each for each in timers if each.ready is not None), None)


def _ran_first(scene: Scene, entry: Entry) -> str:
    """What has run since this callback was ready, or nothing."""
    if entry.ready is None:
        return ""
    running, ran = entry.ready
    parts = [f"the rest of {running}"] if running else []
    counts = ((count - ran.get(noun, 0), noun) for noun, count in scene.ran.items())
    return listed(parts + [counted(count, noun) for count, noun in counts if count])
