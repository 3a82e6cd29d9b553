"""The sentence for a recording's last step: why the program ended, or why it would not."""

from collections import Counter
from dataclasses import replace

from jsloop.kernel import RejectionError
from jsloop.program import exit_code_of
from jsloop.teach.trace.explain.scene import RUNNABLE_TASKS, Entry, Scene
from jsloop.teach.trace.record.journal import CHECKPOINT
from jsloop.teach.trace.record.naming import summary
from jsloop.teach.trace.steps import Stay
from jsloop.teach.trace.wording import code, counted, listed

MOST_NAMED = 8  # in a sentence; each form of a recording lists the rest


def finished(scene: Scene) -> str:
    if scene.is_excerpt:
        waiting = _left_over(scene)
        return (
            f"The recording ends{f' before {_named(scene, waiting)} can run' if waiting else ''}."
        )
    if (left := scene.first_in("timers", "due", "check")) is not None:
        return f"The program ends: {left} is still waiting, but does not keep it alive."
    if (stuck := scene.first_in("promise")) is not None:
        return (
            f"The program ends: {stuck.work} still waits for a promise, "
            "but a pending promise keeps nothing alive."
        )
    return "Every queue is empty and nothing is waiting, so the program ends."


def cut_short(scene: Scene, error: BaseException) -> str:
    if isinstance(error, SystemExit):
        cause = f"An exit with code {exit_code_of(error)}"
    elif is_rejection(error):
        reason = error.reason if isinstance(error, RejectionError) else error
        cause = f"Nothing handles a promise's rejection with {code(summary(reason))}, and that"
    else:
        cause = f"The uncaught {code(summary(error))}"
    dropped = _named(scene, _left_over(scene))
    if scene.is_excerpt:
        return f"{cause} ends the recording{f' before {dropped} can run' if dropped else ''}."
    return f"{cause} ends the program{f', so {dropped} never ran' if dropped else ''}."


def is_rejection(error: BaseException | None) -> bool:
    return any("Unhandled promise rejection" in note for note in getattr(error, "__notes__", ()))


def never_ran(scene: Scene) -> list[Stay]:
    """Every callback that is still queued or waiting."""
    return [
        replace(each.stay, callback=_part_left(scene, each) + each.stay.callback)
        for each in _left_over(scene)
    ]


def _left_over(scene: Scene) -> list[Entry]:
    waiting = scene.waiting_in("promise", "outside")
    return [*_pending(scene), *(each for each in waiting if each.work.api != "promise")]


def blocked(scene: Scene, cause: str) -> str:
    """The program was stopped in the middle of a callback that went on and on."""
    culprit = scene.running or "the program"
    return f"{cause}: {culprit} does not give the loop back{_starving(scene, _pending(scene))}."


def starved(scene: Scene, cause: str) -> str:
    """The program was stopped between callbacks, and perhaps some of them kept it going."""
    latest = list(scene.recent)[len(scene.recent) // 2 :]
    if len(latest) < 3:
        return f"{cause} before the program had ended."
    (culprit, noun), _ = Counter(latest).most_common(1)[0]
    old = [each for each in _pending(scene) if each.runs_before <= scene.ran.total() - len(latest)]
    if all(each in ("tick", "microtask") for _, each in latest):
        return (
            f"{cause}: {code(culprit)} keeps the {noun} queue from emptying, and the loop "
            f"cannot move on until it is empty{_starving(scene, old)}."
        )
    runnable = [each for each in old if each.spot.queue not in ("timers", "frame")]
    victims = _starving(scene, runnable)
    return f"{cause}: the {noun} {code(culprit)} runs again and again{victims}."


def _pending(scene: Scene) -> list[Entry]:
    return list(scene.waiting_in(*CHECKPOINT, *RUNNABLE_TASKS, "timers", "frame", "idle"))


def _part_left(scene: Scene, entry: Entry) -> str:
    if entry.work in scene.has_run:
        return "the next run of "
    return "the rest of " if entry.work.is_pause else ""


def _starving(scene: Scene, entries: list[Entry]) -> str:
    return f", which starves {_named(scene, entries)}" if entries else ""


def _named(scene: Scene, entries: list[Entry]) -> str:
    def name(entry: Entry) -> str:
        part = _part_left(scene, entry)
        return f"{part}{entry.work if part or len(entries) > 2 else entry}"

    names = Counter(map(name, entries))
    if len(names) > MOST_NAMED:
        return counted(len(entries), "callback")
    return listed(
        [each if count == 1 else f"{each} ({count:,} times)" for each, count in names.items()]
    )
