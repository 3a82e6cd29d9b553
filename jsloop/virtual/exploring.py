"""`explore`: run a program under many seeds, and see each way in which it can end."""

import copy
import functools
import inspect
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import Any

from jsloop.host import Backend, outside_any_loop
from jsloop.kernel import ModeName, hide_our_frames, not_callable
from jsloop.program import Program, exit_code_of
from jsloop.program.launch import Launch
from jsloop.program.script import Script
from jsloop.virtual.clock import VirtualClock
from jsloop.virtual.errors import EndlessError
from jsloop.virtual.outcomes import Exploration, Outcome

RUNS = 200
MOST_CALLBACKS = 1_000_000  # in one run
SEEDS_APART = 1_000_000

Start = Callable[[VirtualClock, Callable[[Program], None]], Any]


def explore(
    main: Callable[..., Any],
    *args: Any,
    runs: int = RUNS,
    seed: int | None = None,
    mode: ModeName = "node",
    backend: Backend | None = None,
) -> Exploration:
    """Run `main(*args)` as `run` would, `runs` times, each under a seed of its own.

    Another `seed` gives another sample. `main` has to make its own state afresh.
    """
    if inspect.iscoroutine(main) or not callable(main):
        raise not_callable("explore", main)

    def start(clock: VirtualClock, prepare: Callable[[Program], None]) -> Any:
        program = Program(main, args, mode=mode, backend=backend, clock=clock)
        prepare(program)
        return program.run()

    return _explore(functools.partial(_observe, start), runs, seed)


def explore_script(
    path: str | os.PathLike[str],
    args: Sequence[str] = (),
    *,
    runs: int = RUNS,
    seed: int | None = None,
    mode: ModeName | None = None,
    backend: Backend | None = None,
) -> Exploration:
    """As `explore`, for a file. All runs share this process, and so the modules that it imports."""
    return _explore(functools.partial(run_script, path, args, mode, backend), runs, seed)


def run_script(
    path: str | os.PathLike[str],
    args: Sequence[str],
    mode: ModeName | None,
    backend: Backend | None,
    seed: int,
) -> Outcome:
    script = Script(os.fspath(path))
    code = script.compile()

    def start(clock: VirtualClock, prepare: Callable[[Program], None]) -> None:
        launch = Launch(prepare, mode, backend, clock)
        launch.run(script, code)
        raise SystemExit(launch.exit_code)

    with script.as_main(args):
        return _observe(start, seed)


def seeds_for(runs: int, seed: int | None) -> Iterator[int]:
    """The first run is always the undisturbed one."""
    for name, value, least in (("runs", runs, 1), ("seed", seed or 0, 0)):
        if type(value) is not int or value < least:
            raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return (number and (seed or 0) * SEEDS_APART + number for number in range(runs))


def _explore(run: Callable[[int], Outcome], runs: int, seed: int | None) -> Exploration:
    exploration = Exploration()
    with outside_any_loop():
        for each in seeds_for(runs, seed):
            exploration.add(outcome := run(each))
            if isinstance(outcome.error, EndlessError):
                break  # each such run takes seconds
    return exploration


def _observe(start: Start, seed: int) -> Outcome:
    """One run. An error that the loop only logs counts too, as nobody would see it."""
    clock, errors, programs = VirtualClock(seed=seed), list[BaseException](), list[Program]()

    def on_error(loop: object, details: dict[str, Any]) -> None:
        errors.append(details.get("exception") or RuntimeError(details["message"]))

    def prepare(program: Program) -> None:
        programs.append(program)
        program.loop.set_exception_handler(on_error)
        program.scheduler.pace.most_jobs = MOST_CALLBACKS

    result, output = None, _stream()
    try:
        with redirect_stdout(output), redirect_stderr(_stream()):
            result = start(clock, prepare)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) or not programs:  # then the mistake is the caller's
            raise
        if not isinstance(error, SystemExit) or exit_code_of(error):
            errors.insert(len(errors) * isinstance(error, SystemExit), error)
    with suppress(Exception):  # a later run may change it, but not all can be copied
        result = copy.deepcopy(result)
    first = hide_our_frames(errors[0]) if errors else None
    text = output.buffer.getvalue().decode(errors="replace")
    return Outcome(text, result, first, seed, 1, clock.disturbances)


class _Buffer(io.BytesIO):
    def close(self) -> None:
        """A program may close its output, which is yet to be read."""


def _stream() -> Any:
    return io.TextIOWrapper(_Buffer(), "utf-8", "backslashreplace", "\n", write_through=True)
