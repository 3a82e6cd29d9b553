"""The sentence for a recording's last step: why the program ended, or why it would not."""

from __future__ import annotations

from collections import Counter

from jsloop.kernel import RejectionError
from jsloop.program import exit_code_of
from jsloop.teach.trace.explain.scene import RUNNABLE_TASKS, Entry, Scene
from jsloop.teach.trace.record.journal import CHECKPOINT
from jsloop.teach.trace.record.naming import summary
from jsloop.teach.trace.wording import code, listed


def finished(scene: Scene) -> str:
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
    elif any("Unhandled promise rejection" in note for note in getattr(error, "__notes__", ())):
        reason = error.reason if isinstance(error, RejectionError) else error
        cause = f"Nothing handles a promise's rejection with {code(summary(reason))}, and that"
    else:
        cause = f"The uncaught {code(summary(error))}"
    dropped = _named(_pending(scene))
    return f"{cause} ends the program{f', so {dropped} never ran' if dropped else ''}."


def blocked(scene: Scene, cause: str) -> str:
    """The program was stopped in the middle of a callback that went on and on."""
    culprit = scene.running or "the program"
    return f"{cause}: {culprit} does not give the loop back{_starving(_pending(scene))}."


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
            f"cannot move on until it is empty{_starving(old)}."
        )
    runnable = [each for each in old if each.spot.queue not in ("timers", "frame")]
    return f"{cause}: the {noun} {code(culprit)} runs again and again{_starving(runnable)}."


def _pending(scene: Scene) -> list[Entry]:
    return list(scene.waiting_in(*CHECKPOINT, *RUNNABLE_TASKS, "timers", "frame", "idle"))


def _starving(entries: list[Entry]) -> str:
    return f", which starves {_named(entries)}" if entries else ""


def _named(entries: list[Entry]) -> str:
    more = [f"{len(entries) - 2:,} more"] if len(entries) > 2 else []
    return listed([*map(str, entries[:2]), *more])
