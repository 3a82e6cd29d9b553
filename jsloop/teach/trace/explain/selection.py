"""Which of a journal's callbacks a recording shows, and under which names."""

from jsloop.teach.trace.explain.narration import SKIP
from jsloop.teach.trace.record.journal import CHECKPOINT, Event, Spot, Work
from jsloop.teach.trace.record.tasks import names_for
from jsloop.teach.trace.wording import code


def worth_showing(events: list[Event]) -> set[Work]:
    """The user's callbacks, every tick and microtask, and what else leads to the user's code."""
    shown: dict[Work, None] = {}
    named: set[Work] = set()
    is_ending, last_kind = False, ""
    for event in events:
        work = event.work
        is_ending = event.kind == "stop" or (is_ending and not (work and work.api == "main"))
        if work is None:
            continue
        if event.kind == "call" and event.stack and work not in named:
            named.add(work)
            if work.task:
                work.task.function = work.task.function or event.stack[0].function
            elif work.is_plumbing or work.api == "MutationObserver":  # one job for all observers
                work.name = event.stack[0].function
        elif event.kind == "end" and work.api == "MutationObserver" and last_kind == "start":
            work.name, work.is_function = "mutation records", False
            work.note = "the observers' records are due, but none is left, so no callback is called"
        last_kind = event.kind
        is_users = event.kind == "call" or not (work.is_plumbing or work.api == "script")
        is_in_checkpoint = isinstance(event.detail, Spot) and event.detail.queue in CHECKPOINT
        is_effect = event.kind in ("print", "busy", "raise", "mark")
        if is_effect or ((is_users or is_in_checkpoint) and not is_ending):
            shown[work] = None
    names = names_for(work.task for work in shown if work.task)
    for work in shown:
        if work.task:
            work.name = names[work.task]
    return set(shown)


def take_handler(work: Work, spot: Spot) -> None:
    """From here on a `then` goes by the name of what it will really do."""
    if spot.handler is None:
        return
    if spot.handler.name is not None:
        work.name, work.arguments = spot.handler.name, spot.handler.arguments
        return
    outcome = "value" if spot.outcome == "fulfilled" else "rejection"
    work.note = f"{code(work.name)} is not called for a {outcome}, so the {outcome} passes on"
    work.name, work.arguments, work.is_function = SKIP + work.name, None, False
