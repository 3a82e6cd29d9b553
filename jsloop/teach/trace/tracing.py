"""`trace`: run a program as `run` would, and return a recording of what happened and why."""

from __future__ import annotations

import functools
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import decode_source
from types import CodeType
from typing import Any

from jsloop.host import Backend, outside_any_loop
from jsloop.kernel import STOPS, Clock, ModeName, Place, UnsettledError, name_of, unwrap
from jsloop.program import Program, exit_code_of
from jsloop.program.launch import Launch
from jsloop.program.script import Script
from jsloop.teach.trace.explain import endings
from jsloop.teach.trace.explain.replay import Replay
from jsloop.teach.trace.explain.scene import Scene
from jsloop.teach.trace.record.recorder import Recorder
from jsloop.teach.trace.recording import Recording
from jsloop.teach.trace.steps import Ending

MAX_STEPS = 100_000
MAX_BLOCK = 10  # seconds


def trace(
    main: Any,
    *args: Any,
    mode: ModeName = "node",
    backend: Backend | None = None,
    clock: Clock | None = None,
    max_steps: int = MAX_STEPS,
    max_block: float = MAX_BLOCK,
    echo: bool = True,
) -> Recording:
    """Run `main(*args)` on a loop of its own, even in a notebook, and record it.

    The program is ended after about `max_steps` steps, or once a loop of its code has run for
    `max_block` seconds. If it fails, the error is in the recording and is not raised.
    """
    recorder = Recorder(max_steps, max_block, echo)
    with outside_any_loop():
        program = Program(main, args, mode=mode, backend=backend, clock=clock)
        own = getattr(main, "cr_code", None) or getattr(unwrap(main), "__code__", None)
        if isinstance(own, CodeType):
            recorder.sources.add(own.co_filename)

        def run() -> Any:
            recorder.attach(program)
            return program.run()

        return _record(recorder, name_of(main), run)


def trace_script(
    path: str | os.PathLike[str],
    args: Sequence[str] = (),
    *,
    mode: ModeName | None = None,
    backend: Backend | None = None,
    clock: Clock | None = None,
    max_steps: int = MAX_STEPS,
    max_block: float = MAX_BLOCK,
    echo: bool = True,
) -> Recording:
    """As `trace`, for a file that is run as `jsloop run` would run it."""
    recorder = Recorder(max_steps, max_block, echo)
    script = Script(os.fspath(path))
    compiled = script.compile()
    text = decode_source(script.source) if isinstance(script.source, bytes) else script.source
    recorder.sources.add(compiled.co_filename, text)
    run = functools.partial(Launch(recorder.attach, mode, backend, clock).run, script, compiled)
    with outside_any_loop(), _as_main(script, args):
        return _record(recorder, os.path.basename(compiled.co_filename), run)


def _record(recorder: Recorder, title: str, run: Callable[[], Any]) -> Recording:
    result = error = None
    try:
        with recorder.recording():
            result = run()
    except BaseException as raised:
        error = raised

    program = recorder.program
    if program is not None and program.failure is error:
        exit_code = program.exit_code
    else:
        exit_code = exit_code_of(error) if isinstance(error, STOPS) else int(error is not None)
    ending: Ending = "failed" if error is not None and exit_code else "finished"
    if recorder.limit_reached:
        ending, error, exit_code = "capped", None, 1
    elif isinstance(error, KeyboardInterrupt):
        ending = "interrupted"

    mode = program.scheduler.mode.name if program else "node"
    is_virtual = program is not None and program.scheduler.clock.is_virtual
    replay = Replay(recorder.events, Scene(mode, is_virtual))
    _add_last_step(replay, recorder, error)
    files = {step.place.file for step in replay.steps if step.place}
    texts = recorder.sources.texts
    sources = {file: text for i, (file, text) in enumerate(texts.items()) if not i or file in files}
    return Recording(
        title, mode, is_virtual, sources, replay.steps, replay.stays,
        list(replay.promises.values()), replay.printed, ending, error, exit_code, result,
    )  # fmt: skip


def _add_last_step(replay: Replay, recorder: Recorder, error: BaseException | None) -> None:
    scene = replay.scene
    if recorder.limit_reached == "block" or not isinstance(error, UnsettledError | None):
        replay.forget_last_end()
    stack = replay.steps[-1].stack if replay.steps and scene.running else ()
    explain = endings.blocked if replay.is_stuck_in_one_callback() else endings.starved
    if recorder.limit_reached == "steps":
        sentence = explain(scene, f"Stopped at the limit of {recorder.max_steps:,} steps")
    elif recorder.limit_reached:
        sentence = endings.blocked(scene, f"Stopped after {recorder.max_block:g} s in one loop")
    elif isinstance(error, KeyboardInterrupt):
        sentence = explain(scene, "Stopped by Ctrl-C")
    elif error is None or isinstance(error, UnsettledError):
        sentence = endings.finished(scene)
    else:
        sentence = endings.cut_short(scene, error)
        stack = tuple(
            Place(frame.f_code.co_filename, line, recorder.sources.name(frame.f_code))
            for frame, line in traceback.walk_tb(error.__traceback__)
            if recorder.sources.is_users(frame)
        )
    scene.phase = "exit"
    replay.add("exit", sentence, stack)


@contextmanager
def _as_main(script: Script, args: Sequence[str]) -> Iterator[None]:
    main, argv, path = sys.modules["__main__"], sys.argv, sys.path.copy()
    script.become_main(args)
    try:
        yield
    finally:
        sys.modules["__main__"], sys.argv, sys.path[:] = main, argv, path
