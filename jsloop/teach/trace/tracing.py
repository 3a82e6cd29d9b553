"""`trace`: run a program as `run` would, and return a recording of what happened and why."""

import functools
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import decode_source
from types import CodeType
from typing import Any

from jsloop.host import Backend, outside_any_loop
from jsloop.kernel import Clock, ModeName, Scheduler, name_of, unwrap
from jsloop.program import Program
from jsloop.program.launch import Launch
from jsloop.program.script import Script
from jsloop.teach.trace.assembly import assemble
from jsloop.teach.trace.record.recorder import Recorder
from jsloop.teach.trace.recording import Recording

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
    is_module: bool = False,
    mode: ModeName | None = None,
    backend: Backend | None = None,
    clock: Clock | None = None,
    max_steps: int = MAX_STEPS,
    max_block: float = MAX_BLOCK,
    echo: bool = True,
) -> Recording:
    """As `trace`, for a file, or a module by its name, that is run as `jsloop run` would run it."""
    recorder = Recorder(max_steps, max_block, echo)
    script = Script(os.fspath(path), is_module)
    compiled = script.compile()
    text = decode_source(script.source) if isinstance(script.source, bytes) else script.source
    recorder.sources.add(compiled.co_filename, text)
    run = functools.partial(Launch(recorder.attach, mode, backend, clock).run, script, compiled)
    title = script.path if is_module else os.path.basename(compiled.co_filename)
    with outside_any_loop(), script.as_main(args):
        return _record(recorder, title, run)


class LoopTrace:
    """What `trace_loop` gives."""

    def __init__(self, recorder: Recorder, title: str) -> None:
        self._recorder, self._title = recorder, title
        self._error: BaseException | None = None
        self._has_ended = False

    @functools.cached_property
    def recording(self) -> Recording:
        """Made when it is first asked for, since explaining a run takes time."""
        if not self._has_ended:
            raise RuntimeError("there is no recording until the `with` block has ended")
        return assemble(self._recorder, self._title, None, self._error)


@contextmanager
def trace_loop(
    scheduler: Scheduler, title: str, *, max_steps: int = MAX_STEPS, echo: bool = True
) -> Iterator[LoopTrace]:
    """Record a loop that the block runs itself, on the clock that the loop has.

    After about `max_steps` steps the recording stops, and the code goes on.
    """
    recorder = Recorder(max_steps, math.inf, echo)
    result, before = LoopTrace(recorder, title), (scheduler.hooks, scheduler.notes_origins)
    recorder.watch(scheduler, scheduler.clock.now())
    try:
        with recorder.recording(sys._getframe(2)):
            yield result
    except BaseException as error:
        result._error = error
        raise
    finally:
        scheduler.hooks, scheduler.notes_origins = before
        result._has_ended = True


def _record(recorder: Recorder, title: str, run: Callable[[], Any]) -> Recording:
    result = error = None
    try:
        with recorder.recording(sys._getframe()):
            result = run()
    except BaseException as raised:
        if recorder.program is None:  # no loop could be made, so there is nothing to show
            raise
        error = raised
    return assemble(recorder, title, result, error)
