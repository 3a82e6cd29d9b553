"""Making a recording of what a recorder has kept, and of how the run ended."""

import traceback
from typing import Any

from jsloop.kernel import STOPS, Place, RejectionError, UnsettledError, hide_our_frames
from jsloop.program import exit_code_of
from jsloop.teach.trace.explain import endings
from jsloop.teach.trace.explain.replay import Replay
from jsloop.teach.trace.explain.scene import Scene
from jsloop.teach.trace.record.journal import Stack
from jsloop.teach.trace.record.recorder import Recorder
from jsloop.teach.trace.recording import Recording
from jsloop.teach.trace.steps import Ending
from jsloop.teach.trace.wording import short_names


def assemble(recorder: Recorder, title: str, result: Any, error: BaseException | None) -> Recording:
    program, scheduler = recorder.program, recorder.scheduler
    if program is not None and program.failure is error:
        exit_code = program.exit_code
    else:
        exit_code = exit_code_of(error) if isinstance(error, STOPS) else int(error is not None)
    ending: Ending = "failed" if error is not None and exit_code else "finished"
    if recorder.limit_reached and program is not None:
        ending, error, exit_code = "capped", None, 1
    elif isinstance(error, KeyboardInterrupt):
        ending = "interrupted"
    elif recorder.limit_reached and error is None:
        ending = "capped"

    scene = Scene(scheduler.mode.name, scheduler.is_virtual, is_excerpt=program is None)
    replay = Replay(recorder.events, scene)
    _add_last_step(replay, recorder, error)
    # Past its limit an excerpt does not know what ran.
    is_cut_short = (error or ending != "finished") and not (
        scene.is_excerpt and recorder.limit_reached
    )
    never_ran = endings.never_ran(scene) if is_cut_short else []
    sources = _sources(replay, recorder)
    return Recording(
        title, scene.mode, scene.is_virtual, sources, replay.steps, replay.stays,
        list(replay.promises.values()), replay.printed, ending, error, exit_code, result,
        replay.writes, replay.marks, never_ran, _error_text(error, sources),
    )  # fmt: skip


def _add_last_step(replay: Replay, recorder: Recorder, error: BaseException | None) -> None:
    scene, at = replay.scene, None
    if not isinstance(error, UnsettledError | None):
        replay.stay_on()
    if recorder.limit_reached == "block" or _ended_last_callback(error, replay, recorder):
        replay.forget_last_end()
    stack = replay.steps[-1].stack if replay.steps and scene.running else ()
    explain = endings.blocked if replay.is_stuck_in_one_callback() else endings.starved
    limit = f"the limit of {recorder.max_steps:,} steps"
    if recorder.limit_reached and scene.is_excerpt:
        sentence = f"The recording stops at {limit}, and the code goes on."
    elif recorder.limit_reached == "steps":
        sentence = explain(scene, f"Stopped at {limit}")
    elif recorder.limit_reached:
        sentence = endings.blocked(scene, f"Stopped after {recorder.max_block:g} s in one loop")
    elif isinstance(error, KeyboardInterrupt):
        sentence = explain(scene, "Stopped by Ctrl-C")
    elif error is None or isinstance(error, UnsettledError):
        sentence = endings.finished(scene)
        if error is not None and (stuck := scene.first_in("promise")):
            at = stuck.work.place
    else:
        sentence = endings.cut_short(scene, error)
        stack, at = _origin(error, recorder), scene.running.place if scene.running else None
    scene.phase = "exit"
    replay.add("exit", sentence, stack, at)


def _ended_last_callback(error: BaseException | None, replay: Replay, recorder: Recorder) -> bool:
    """Whether the error came in the middle of that callback, and not after it."""
    if isinstance(error, KeyboardInterrupt):
        running = {place.function for step in replay.steps[-2:] for place in step.stack}
        return any(place.function in running for place in _origin(error, recorder))
    return not (isinstance(error, UnsettledError | None) or endings.is_rejection(error))


def _origin(error: BaseException, recorder: Recorder) -> Stack:
    """Where an error was raised. One that never was comes from where it became a rejection."""
    if isinstance(error, BaseExceptionGroup) and (first := _origin(error.exceptions[0], recorder)):
        return first
    sources = recorder.sources
    raised = tuple(
        Place(frame.f_code.co_filename, line, sources.name(frame.f_code))
        for frame, line in traceback.walk_tb(error.__traceback__)
        if sources.is_users(frame)
    )
    reason = error.reason if isinstance(error, RejectionError) else error
    return raised or recorder.promises.origin_of(reason)


def _sources(replay: Replay, recorder: Recorder) -> dict[str, str]:
    """The first file, and each other that the recording points into."""
    places = {place for stack in {step.stack for step in replay.steps} for place in stack}
    for items in (replay.steps, replay.stays, replay.promises.values()):
        places.update(item.place for item in items if item.place)
    files, texts = {place.file for place in places}, recorder.sources.texts
    return {file: text for i, (file, text) in enumerate(texts.items()) if not i or file in files}


def _error_text(error: BaseException | None, sources: dict[str, str]) -> str:
    if error is None or isinstance(error, STOPS):
        return ""
    text = "".join(traceback.format_exception(hide_our_frames(error)))
    for file, name in short_names(sources).items():
        text = text.replace(file, name)
    return text.rstrip()
