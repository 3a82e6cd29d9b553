"""A recording in Chrome's Trace Event format, which Perfetto and chrome://tracing open."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from jsloop.teach.trace.steps import Step

if TYPE_CHECKING:
    from jsloop.teach.trace.recording import Recording

# Microseconds. Steps that share a time, as all do on a virtual clock, are set this far apart.
LEAST_GAP = 1


def chrome_trace(recording: Recording) -> str:
    events = [{"pid": 1, "tid": 1, **event} for event in _events(recording)]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})


def _events(recording: Recording) -> Iterator[dict[str, Any]]:
    yield {"ph": "M", "name": "process_name", "args": {"name": recording.title}}
    yield {"ph": "M", "name": "thread_name", "args": {"name": f"event loop ({recording.mode})"}}
    times: list[float] = []
    for step in recording.steps:
        times.append(round(max(step.time * 1000, times[-1] + LEAST_GAP if times else 0), 3))
    yield from _slices(recording.steps, times)

    for step in recording.steps:
        if step.kind in ("print", "raise", "busy", "cancel", "exit"):
            details = _details(step) | (_ending(recording) if step.kind == "exit" else {})
            mark = {"ph": "i", "s": "t", "ts": times[step.index], "args": details}
            yield {"name": step.sentence, "cat": step.kind, **mark}
    for number, each in enumerate(recording.marks):
        timing = {"cat": "user timing", "name": each.name, "ts": round(each.start * 1000, 3)}
        if each.end is None:
            if each.start == recording.steps[each.step].time:  # so it stays inside its callback
                timing["ts"] = times[each.step]
            yield {**timing, "ph": "i", "s": "t"}
        else:
            for edge, time in zip("be", sorted((each.start, each.end)), strict=True):
                yield {**timing, "ph": edge, "id": number, "ts": round(time * 1000, 3)}
    last = len(times) - 1
    for number, stay in enumerate(recording.stays):
        span = {"cat": "queues", "name": stay.queue, "id": number}
        until = last if stay.until is None else min(stay.until, last)
        yield {
            **span,
            "ph": "b",
            "ts": times[min(stay.since, last)],
            "args": {"callback": stay.callback},
        }
        yield {**span, "ph": "e", "ts": times[until]}


def _slices(steps: list[Step], times: list[float]) -> Iterator[dict[str, Any]]:
    """A slice for each callback, and inside it one for each of the user's calls."""
    opened: list[tuple[str, Step]] = []
    for step in steps:
        names = [place.function for place in step.stack]
        if names and step.task and step.task != names[0]:  # its function goes inside it
            names.insert(0, step.task)
        if step.kind in ("start", "end", "exit"):
            kept = 0
        elif not opened or not names:
            continue
        else:
            kept = 1
            while kept < min(len(names), len(opened)) and opened[kept][0] == names[kept]:
                kept += 1
        while len(opened) > kept:
            name, began = opened.pop()
            start = times[began.index]
            yield {
                "ph": "X", "name": name, "cat": began.queue or began.phase, "ts": start,
                "dur": round(times[step.index] - start, 3), "args": _details(began),
            }  # fmt: skip
        if step.kind == "start":
            opened.append((step.callback, step))
        elif opened:
            opened += ((name, step) for name in names[kept:])


def _ending(recording: Recording) -> dict[str, object]:
    never_ran = [stay.callback for stay in recording.never_ran]
    return {"error": recording.error_text, "never ran": never_ran}


def _details(step: Step) -> dict[str, object]:
    details = {"step": step.index + 1, "why": step.sentence, "race": step.race, "phase": step.phase}
    details["task"] = step.task
    details["source"] = str(step.place or "")
    return {key: value for key, value in details.items() if value}
