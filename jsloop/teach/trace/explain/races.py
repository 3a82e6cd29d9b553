"""Orders that a real engine leaves to chance, found by exploring the skeleton of a run."""

from jsloop.kernel import ModeName
from jsloop.teach.trace.explain.scene import TIMER_APIS, noun_for
from jsloop.teach.trace.explain.skeleton import REAL_WORK, Rehearsal, Request, Skeleton, Task
from jsloop.teach.trace.record.journal import Event, Work
from jsloop.virtual.exploring import explore

MOST_TASKS = 500  # from the start of a run
MOST_RUNS = 100
TASKS_IN_ALL_RUNS = 10_000


def find_races(events: list[Event], shown: set[Work], mode: ModeName) -> dict[int, str]:
    """A warning for each start that a later callback could have come before, by the event's id."""
    skeleton = Skeleton(events, shown, MOST_TASKS)
    tasks = skeleton.tasks
    named = [task for task in tasks[1:] if _work_of(task) is not None]
    if len(named) < 2:
        return {}
    runs = max(2, min(MOST_RUNS, TASKS_IN_ALL_RUNS // len(tasks)))
    found = explore(lambda: Rehearsal(skeleton).order, runs=runs, mode=mode)
    # Sets of tasks, as bits: those that come before each task in some order, and in every one.
    sometimes, always = [0] * len(tasks), [-1] * len(tasks)
    for outcome in found.outcomes:
        before = 0
        for number in outcome.result or ():
            sometimes[number] |= before
            always[number] &= before
            before |= 1 << number
    races, engine = {}, "Node" if mode == "node" else "a browser"
    for position, task in enumerate(named):
        rivals = sometimes[task.number] & ~always[task.number]
        if task.start is not None and rivals >> task.number:
            for rival in (each for each in named[position + 1 :] if rivals >> each.number & 1):
                races[id(task.start)] = (
                    f"In {engine} this is a race: {_name(rival)} may run first, "
                    f"{_reason(task, rival)}."
                )
                break
    return races


def _work_of(task: Task) -> Work | None:
    """Its first callback that is shown, or one that the user asked for and that never ran."""
    if task.start is not None:
        return task.start.work
    work = task.request.work
    is_users = work is not None and (work.place or not work.is_plumbing)
    return work if is_users and not task.has_run else None


def _name(task: Task) -> str:
    work = _work_of(task)
    assert work is not None
    if work.is_plumbing and task.start is None and work.place:
        return f"the {noun_for(work, task.request.spot.queue)} from line {work.place.line}"
    if work is task.request.work and not work.task:
        return f"the {noun_for(work, task.request.spot.queue)} {work}"
    return str(work)


def _reason(task: Task, rival: Task) -> str:
    """What the two have waited for, since the last task that led to both."""
    requests: list[Request] = []
    pair = [task, rival]
    while pair[0] is not pair[1]:
        later = max(pair, key=lambda each: each.number)
        requests.append(later.request)
        if later.request.asked_by is None:
            return "depending on when it arrives from outside"
        pair[pair.index(later)] = later.request.asked_by
    queues = {request.spot.queue for request in requests}
    if REAL_WORK in queues:
        return "depending on how long the work outside the loop takes"
    if "frame" in queues:
        return "depending on when the next frame falls"
    if any(each.spot.delay or (each.work and each.work.api in TIMER_APIS) for each in requests):
        return "depending on whether a timer is due by then"
    return "as the machine may stall for a moment"
