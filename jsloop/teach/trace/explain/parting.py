"""Where two recordings of one program first part, and why."""

from itertools import zip_longest
from typing import NamedTuple

from jsloop.teach.trace.steps import Step
from jsloop.teach.trace.wording import code

MOST_CAUSES = 2


class Parting(NamedTuple):
    shared: str  # the last thing that both runs do
    ways: tuple[list[str], list[str]]  # for each run: what held it up, and what it does next


def parting_of(these: list[Step], those: list[Step]) -> Parting | None:
    runs = [[step for step in steps if _is_visible(step)] for steps in (these, those)]
    for count, (this, that) in enumerate(zip_longest(*runs)):
        if this is None or that is None or _gist(this) != _gist(that):
            before = [run[count - 1] if count else None for run in runs]
            ways = (_way(these, before[0], this), _way(those, before[1], that))
            return Parting(_shared(*before), ways)
    return None


def _is_visible(step: Step) -> bool:
    return step.kind in ("start", "print", "raise", "exit")


def _gist(step: Step) -> object:
    return step.kind, step.job, step.callback, step.place, step.kind != "start" and step.sentence


def _shared(this: Step | None, that: Step | None) -> str:
    """The same callback may have started in both runs for different reasons."""
    if this is None or that is None:
        return ""
    return this.sentence if this.sentence == that.sentence else f"{code(this.callback)} runs."


def _way(steps: list[Step], shared: Step | None, following: Step | None) -> list[str]:
    end = len(steps) if following is None else following.index
    stalls = [step for step in steps[:end] if step.kind == "stall"]
    waits = [step for step in steps[shared.index if shared else 0 : end] if step.kind == "wait"]
    causes = sorted([*stalls[-MOST_CAUSES:], *waits[-1:]], key=lambda step: step.index)
    return [step.sentence for step in (*causes, *steps[end : end + 1])]
